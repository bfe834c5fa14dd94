//! What bindings allow, and what rules cover.

use keelson_object::{Value, value};

use super::*;
use crate::{ResourceAccess, Target};

/// Reads `VERBS GROUPS RESOURCES [NAMES]` or `VERBS PATHS`, with semicolons between rules.
fn rules(text: &'static str) -> Rules {
    let rules = text.split(';').map(|rule| {
        let words: Vec<_> = rule.split_whitespace().collect();
        bootstrap::rule(words[0], &words[1..])
    });
    Rule::of_role(&value!({"rules": rules.collect::<Value>()}))
}

fn user(name: &str, groups: &[&str]) -> UserInfo {
    UserInfo {
        name: name.into(),
        groups: groups.iter().map(|&group| group.into()).collect(),
        ..UserInfo::default()
    }
}

/// Reads `VERB GROUP RESOURCE[/SUBRESOURCE] [NAME]` or `VERB PATH`.
fn access<'a>(user: &'a UserInfo, namespace: &'a str, text: &'a str) -> Access<'a> {
    let words: Vec<_> = text.split(' ').collect();
    let [verb, group, resource, ..] = words[..] else {
        return Access { user, verb: words[0], target: Target::Path(words[1]) };
    };
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let (group, name) = (group.trim_start_matches("core"), words.get(3).unwrap_or(&""));
    Access::resource(
        user,
        verb,
        ResourceAccess { group, resource, subresource, namespace, name, ..ResourceAccess::default() },
    )
}

#[test]
fn matching() {
    for (rule, allowed, refused) in [
        ("get core pods", "get core pods a", "list core pods"),
        ("* core pods", "proxy core pods", "get apps pods"),
        ("get * pods", "get apps pods", "get core pods/log"),
        ("get core *", "get core pods/log", "get /pods"),
        ("get core pods/log", "get core pods/log", "get core pods"),
        ("get core */log", "get core nodes/log", "get core nodes/catalog"),
        ("get core pods/*", "get core pods/*", "get core pods/log"),
        ("get core pods a", "get core pods a", "get core pods"),
        ("get core pods *", "get core pods *", "get core pods a"),
        ("get /a", "get /a", "get /a/b"),
        ("get /a/*", "get /a/b/c", "get /a"),
        ("get *", "get /a", "get core pods"),
    ] {
        let allows = |text| rules(rule)[0].allows(&access(&UserInfo::default(), "", text));
        assert!(allows(allowed) && !allows(refused), "{rule}");
    }
}

#[test]
fn covering() {
    for (held, granted, missing) in [
        ("get core pods; list core pods,nodes; get * nodes", "get,list core pods,nodes", 0),
        ("get core pods; list core nodes", "get,list core pods,nodes", 2),
        ("read,write core pods", "* core pods", 1),
        ("get core */scale", "get core pods/scale,*/scale,pods", 1),
        ("get core pods", "get core pods a,b", 0),
        ("get core pods a,core", "get core pods", 1),
        ("get core pods a; get core pods b", "get core pods a,b,c", 1),
        ("get /a/*", "get /a/b,/a/*,/a*", 1),
        ("* * *", "get /a", 1),
    ] {
        let found = coverage::missing(&rules(held).iter().collect::<Vec<_>>(), &rules(granted));
        assert_eq!(found.len(), missing, "{held} against {granted}: {found:?}");
    }
}

#[test]
fn covering_gives_up_on_a_trillion_combinations() {
    let list = |prefix| (0..1000).map(|index| format!("{prefix}{index}").into()).collect::<Box<_>>();
    let huge = Rule {
        verbs: list("v"),
        groups: list("g"),
        resources: list("r"),
        names: list("n"),
        paths: [].into(),
    };
    assert_eq!(coverage::missing(&[], std::slice::from_ref(&huge)).len(), 20);
    let padded = Rule { verbs: ["*".into()].into_iter().chain(list("v")).collect(), ..huge.clone() };
    assert!(coverage::missing(&[&padded], &[huge])[0].contains("too many combinations"));
}

fn bind(rbac: &Rbac, namespace: &str, name: &str, role: (&str, &str), subjects: &[(&str, &str)]) {
    let subjects: Value = subjects.iter().map(|&(kind, name)| value!({"kind": kind, "name": name})).collect();
    let binding = value!({"metadata": {"name": name}, "roleRef": {"kind": role.0, "name": role.1}, "subjects": subjects});
    rbac.policy.write().set_binding(namespace, name, Some(Binding::read(namespace, &binding)));
}

#[test]
fn bindings_follow_changes() {
    let rbac = Rbac::default();
    let (ann, robot) = (user("ann", &["dev"]), user("system:serviceaccount:a:robot", &[]));
    let reason = |user, namespace| rbac.decide(&access(user, namespace, "get core pods")).reason;

    bind(&rbac, "a", "b", ("Role", "r"), &[("User", "ann"), ("User", "ann"), ("ServiceAccount", "robot")]);
    rbac.policy.write().set_role("", "r", Some(rules("get core pods")));
    assert_eq!(reason(&ann, "a"), r#"RBAC: role.rbac.authorization.k8s.io "r" not found"#);
    rbac.policy.write().set_role("a", "r", Some(rules("get core pods")));
    assert_eq!(reason(&ann, "a"), r#"RBAC: allowed by RoleBinding "b/a" of Role "r" to User "ann""#);
    assert!(reason(&robot, "a").ends_with(r#"to ServiceAccount "robot/a""#));
    assert_eq!([reason(&ann, "z"), reason(&ann, "")], ["", ""]);

    bind(&rbac, "a", "b", ("Role", "r"), &[("Group", "ann"), ("User", "dev")]);
    assert_eq!([reason(&ann, "a"), reason(&robot, "a")], ["", ""]);
    bind(&rbac, "", "c", ("ClusterRole", "r"), &[("Group", "dev")]);
    assert_eq!(
        reason(&ann, "z"),
        r#"RBAC: allowed by ClusterRoleBinding "c" of ClusterRole "r" to Group "dev""#
    );

    let mut policy = rbac.policy.write();
    for (namespace, binding) in [("a", "b"), ("", "c")] {
        policy.set_binding(namespace, binding, None);
        policy.set_role(namespace, "r", None);
    }
    assert!(policy.is_empty());
}

#[test]
fn a_request_meets_only_its_own_bindings() {
    let rbac = Rbac::default();
    for index in 0..10_000 {
        let name = index.to_string();
        bind(&rbac, ["", "a"][index % 2], &name, ("ClusterRole", "r"), &[("User", &name)]);
    }
    assert_eq!(rbac.policy.read().bindings(&user("7", &["8"]), "a").count(), 1);
}

#[test]
fn many_bindings_do_not_multiply_a_role() {
    let rbac = Rbac::default();
    let role = keelson_object::value!({"rules": [{"verbs": ["get"], "nonResourceURLs": ["/"]}]});
    for name in ["r", "last"] {
        rbac.policy.write().set_role("", name, Some(Rule::of_role(&role)));
    }
    for index in 0..1000 {
        bind(&rbac, "", &index.to_string(), ("ClusterRole", "r"), &[("Group", "g")]);
    }
    bind(&rbac, "", "z", ("ClusterRole", "last"), &[("Group", "g")]);
    let mut held = Resolution::default();
    rbac.resolve(&user("ann", &["g"]), "", &mut held);
    assert_eq!(held.rules().count(), 32 + 2);
}

#[test]
fn the_default_policy() {
    let rbac = Rbac::default();
    for object in bootstrap_policy(&Default::default()) {
        let text = |path: &str| object.at(path.split('.')).and_then(Value::as_str).unwrap_or_default();
        let (namespace, name, mut policy) =
            (text("metadata.namespace"), text("metadata.name"), rbac.policy.write());
        if text("kind").ends_with("Binding") {
            let binding = Binding::read(namespace, &object);
            assert!(policy.role(&binding).is_some(), "{name}");
            policy.set_binding(namespace, name, Some(binding));
        } else {
            policy.set_role(namespace, name, Some(Rule::of_role(&object)));
        }
    }
    let jobs = "system:serviceaccount:kube-system:job-controller";
    for (name, group, namespace, allowed, refused) in [
        ("system:anonymous", "system:unauthenticated", "", "get /healthz", "get /api"),
        ("ann", "system:authenticated", "", "get /apis/apps", "list core pods"),
        ("system:kube-scheduler", "", "a", "create core pods/binding", "create core pods"),
        (
            "system:kube-scheduler",
            "",
            "kube-system",
            "get core configmaps extension-apiserver-authentication",
            "get core configmaps a",
        ),
        (jobs, "", "a", "create events.k8s.io events", "get core secrets a"),
    ] {
        let user = user(name, &[group]);
        assert!(rbac.allows(&access(&user, namespace, allowed)), "{name} {allowed}");
        assert!(!rbac.allows(&access(&user, namespace, refused)), "{name} {refused}");
    }
}
