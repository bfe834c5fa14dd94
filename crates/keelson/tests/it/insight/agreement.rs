//! Under random roles and bindings, `why`, `who-can` and a SubjectAccessReview agree.

use fastrand::Rng;
use keelson_object::{Value, value};

use super::rights::{ask, bind, collection, create_namespaces, items, role};
use crate::harness::{Cluster, text};

const QUESTIONS: usize = 120;
const SUBJECTS: [&str; 8] = [
    "User ann",
    "User devs",
    "Group devs",
    "Group system:authenticated",
    "Group system:serviceaccounts:a",
    "ServiceAccount a/ann",
    "ServiceAccount b/ann",
    "User system:serviceaccount:b:ann",
];

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    let choices: Vec<_> = choices.split('|').collect();
    choices[random.usize(..choices.len())]
}

fn rule(random: &mut Rng, may_have_paths: bool) -> String {
    let lists: &[&str] = match may_have_paths && random.u8(..4) == 0 {
        true => &["/x|/x/*|/x/y,/z|*"],
        false => &["core|apps|core,apps|*", "pods|pods/log|*/log|jobs,pods|*", "||one|one,two"],
    };
    let words = ["get|list|get,delete|*"].iter().chain(lists).map(|choices| pick(random, choices));
    words.collect::<Vec<_>>().join(" ")
}

async fn populate(cluster: &Cluster, random: &mut Rng) {
    create_namespaces(cluster, &["a", "b"]).await;
    for scope in ["", "a/", "b/"] {
        for name in ["r1", "r2", "r3"] {
            let rules = [(); 2].map(|()| rule(random, scope.is_empty()));
            role(cluster, &format!("{scope}{name}"), &rules.join(";")).await;
        }
        for number in 0..if scope.is_empty() { 2 } else { 4 } {
            let kind = if scope.is_empty() { "ClusterRole" } else { pick(random, "Role|ClusterRole") };
            let role = format!("{kind} {}", pick(random, "r1|r2|r3|missing"));
            let subjects = [(); 2].map(|()| SUBJECTS[random.usize(..SUBJECTS.len())]);
            bind(cluster, &format!("{scope}b{number}"), &role, &subjects.join(",")).await;
        }
    }
}

/// A review's attributes, which are also the parameters of the questions.
fn request(random: &mut Rng) -> (&'static str, Vec<(&'static str, &'static str)>) {
    let (field, parts): (_, &[_]) = match random.u8(..5) {
        0 => ("nonResourceAttributes", &[("path", "/x|/x/y|/z")]),
        _ => (
            "resourceAttributes",
            &[
                ("group", "|apps"),
                ("resource", "pods|jobs"),
                ("subresource", "||log"),
                ("namespace", "|a|b"),
                ("name", "|one|two"),
            ],
        ),
    };
    let parts = [("verb", "get|list|delete")].iter().chain(parts);
    (field, parts.map(|(key, choices)| (*key, pick(random, choices))).collect())
}

fn stands_for(subject: &Value, user: &Value) -> bool {
    let (name, username) = (text(subject, "name"), text(user, "name"));
    match text(subject, "kind") {
        "Group" => items(user, "groups").contains(&name.into()),
        "User" => name == username,
        _ => username == format!("system:serviceaccount:{}:{name}", text(subject, "namespace")),
    }
}

fn bindings<'a>(grants: impl Iterator<Item = &'a Value>) -> std::collections::BTreeSet<String> {
    grants.map(|grant| grant.get("binding").unwrap().to_string()).collect()
}

#[tokio::test]
async fn why_and_who_can_agree_with_a_review() {
    let mut verdicts = [0, 0];
    for seed in 0..4 {
        let (cluster, random) = (Cluster::start(&[]).await, &mut Rng::with_seed(seed));
        populate(&cluster, random).await;
        for round in 0..QUESTIONS {
            let (field, parts) = request(random);
            let query = parts.iter().map(|(key, text)| format!("{key}={text}")).collect::<Vec<_>>().join("&");
            let user = pick(
                random,
                "ann|bob&userGroup=devs|system:serviceaccount:a:ann|system:serviceaccount:b:ann",
            );
            let context = format!("seed {seed}: {query} as {user}");
            let why = ask(&cluster, "", &format!("why?{query}&user={user}")).await.expect(200).json();
            let who = ask(&cluster, "", &format!("who-can?{query}")).await.expect(200).json();

            let user = why.get("user").unwrap();
            let mut spec = value!({"user": text(user, "name"), "groups": user.get("groups")});
            spec.ensure_map().insert(field, Value::Map(parts.into_iter().collect()));
            let review = value!({"spec": spec});
            let status = async || {
                let reviewed =
                    cluster.admin.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await;
                (
                    reviewed.at(["status", "allowed"]) == Some(&true.into()),
                    text(&reviewed, "status.reason").to_owned(),
                )
            };
            let (is_allowed, reason) = status().await;
            verdicts[usize::from(is_allowed)] += 1;

            let own =
                items(&who, "grants").iter().filter(|grant| stands_for(grant.get("subject").unwrap(), user));
            let (own, grants) = (bindings(own), items(&why, "grants"));
            assert_eq!(why.get("allowed"), Some(&is_allowed.into()), "{context}");
            assert_eq!((!own.is_empty(), &own), (is_allowed, &bindings(grants.iter())), "{context}");
            if let Some(first) = grants.first() {
                assert!(
                    reason.contains(&format!("Binding \"{}", text(first, "binding.name"))),
                    "{context}: {reason}"
                );
            } else if round % 10 == 0 {
                for object in items(&why, "suggestion") {
                    cluster.admin.create(&collection(object), object).await;
                }
                assert!(status().await.0, "{context}");
            }
        }
    }
    assert!(verdicts.iter().all(|count| *count > QUESTIONS / 2), "{verdicts:?}");
}
