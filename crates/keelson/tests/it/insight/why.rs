//! `why` and `who-can`: their answers, what they keep from a caller, and the commands.

use keelson_object::{Value, json, value, yaml};

use super::rights::{allow, ask, assert_lacks, bind, collection, create_namespaces, items, parse, role, run};
use crate::auth::eventually;
use crate::harness::{Cluster, Endpoint, Mock, Protocol, text};

const GET_PODS: &str = "verb=get&resource=pods&namespace=shop";
const ROBOT: &str = "system:serviceaccount:shop:robot";

async fn shop(flags: &[&str]) -> Cluster {
    let cluster = Cluster::start(flags).await;
    create_namespaces(&cluster, &["shop", "vault"]).await;
    cluster
}

async fn why(cluster: &Cluster, caller: &str, query: &str) -> Value {
    ask(cluster, caller, &format!("why?{query}")).await.expect(200).json()
}

fn is_allowed(answer: &Value) -> bool {
    answer.get("allowed").unwrap().as_bool().unwrap()
}

fn each<'a>(answer: &'a Value, list: &str, path: &str) -> Vec<&'a str> {
    items(answer, list).iter().map(|item| text(item, path)).collect()
}

#[tokio::test]
async fn a_grant_names_the_binding_the_subject_and_the_rule() {
    let cluster = shop(&[]).await;
    role(&cluster, "shop/reader", "list apps deployments; get,list core pods,pods/log").await;
    bind(&cluster, "shop/accounts", "Role reader", "User bob, Group system:serviceaccounts:shop").await;
    bind(&cluster, "shop/team", "Role reader", "Group devs, ServiceAccount robot").await;

    let answer = why(&cluster, "", &format!("{GET_PODS}&subresource=log&user={ROBOT}")).await;
    assert_eq!((is_allowed(&answer), text(&answer, "decidedBy")), (true, "RBAC"));
    let expected =
        "{binding: {kind: RoleBinding, namespace: shop, name: team}, role: {kind: Role, name: reader},
        subject: {kind: ServiceAccount, namespace: shop, name: robot},
        rule: {verbs: [get, list], apiGroups: [''], resources: [pods, pods/log]}}";
    assert_eq!(items(&answer, "grants")[0], parse(expected));
    assert_eq!(each(&answer, "grants", "subject.name"), ["robot", "system:serviceaccounts:shop"]);

    for (query, decided_by, subject) in [
        (format!("{GET_PODS}&user=ann&userGroup=ops&userGroup=devs"), "RBAC", "devs"),
        (format!("{GET_PODS}&userGroup=devs"), "RBAC", "devs"),
        ("verb=get&path=/apis/apps&user=ann".into(), "RBAC", "system:authenticated"),
        ("verb=get&path=/livez&user=system:anonymous".into(), "RBAC", "system:unauthenticated"),
        (format!("{GET_PODS}&user=ann&userGroup=system:masters"), "system:masters", "system:masters"),
    ] {
        let answer = why(&cluster, "", &query).await;
        assert_eq!(
            (text(&answer, "decidedBy"), each(&answer, "grants", "subject.name")),
            (decided_by, vec![subject])
        );
    }
}

#[tokio::test]
async fn each_mistake_is_a_near_miss() {
    let cluster = shop(&[]).await;
    let right = "get apps deployments";
    for (place, rules) in [
        ("shop/name", "get apps deployments db"),
        ("shop/group", "get extensions deployments"),
        ("shop/resource", "get apps Deployment"),
        ("shop/subresource", "get apps deployments/scale"),
        ("shop/verb", "get core pods; list apps deployments"),
        ("vault/namespace", right),
        ("shop/far", "list extensions deployments; get apps statefulsets; get batch *"),
        ("path", "get /debug/*"),
    ] {
        allow(&cluster, ROBOT, place, rules).await;
    }
    role(&cluster, "right", right).await;
    bind(&cluster, "shop/role", "Role right", "ServiceAccount shop/robot").await;
    bind(&cluster, "shop/subject.elsewhere", "ClusterRole right", "ServiceAccount vault/robot").await;
    bind(&cluster, "shop/subject.group", "ClusterRole right", "User system:serviceaccounts").await;
    bind(&cluster, "shop/subject.kind", "ClusterRole right", "User bob, User robot").await;
    bind(&cluster, "shop/stranger", "ClusterRole right", "ServiceAccount shop/other").await;

    let query = format!("verb=get&group=apps&resource=deployments&namespace=shop&name=web&user={ROBOT}");
    let answer = why(&cluster, "", &query).await;
    let expected =
        "role subject.elsewhere subject.group subject.kind name group resource subresource verb namespace";
    assert_eq!(each(&answer, "misses", "binding.name").join(" "), expected);
    for miss in items(&answer, "misses") {
        assert_eq!(text(miss, "binding.name").split('.').next(), Some(text(miss, "miss")));
    }
    assert!(!is_allowed(&answer) && answer.get("decidedBy").unwrap().is_null());

    let answer = why(&cluster, "", &format!("verb=get&path=/debug&user={ROBOT}")).await;
    assert_eq!(each(&answer, "misses", "miss"), ["path"]);
}

#[tokio::test]
async fn the_suggested_role_allows_the_request_and_no_more() {
    let cluster = shop(&[]).await;
    let maps = "/api/v1/namespaces/shop/configmaps";
    for (user, question, request, wider) in [
        ("ann", "get cm/a -n shop", format!("GET {maps}/a"), format!("GET {maps}/b")),
        ("ann", "get cm/c -n shop", format!("GET {maps}/c"), format!("GET {maps}")),
        ("Ünï/ç:%", "create cm/a -n shop", format!("POST {maps}"), format!("GET {maps}/a")),
        (ROBOT, "list pods -A", "GET /api/v1/pods".into(), "GET /api/v1/pods?watch=1".into()),
        ("true", "get ns/shop", "GET /api/v1/namespaces/shop".into(), "GET /api/v1/namespaces/vault".into()),
        ("ann", "get nodes/n -n shop", "GET /api/v1/nodes/n".into(), "GET /api/v1/nodes/m".into()),
        ("ann", "get /metrics", "GET /metrics".into(), "GET /metrics/slis".into()),
        (
            "ann",
            "get deploy web --subresource=scale",
            "GET /apis/apps/v1/namespaces/default/deployments/web/scale".into(),
            "GET /apis/apps/v1/namespaces/default/deployments/web".into(),
        ),
    ] {
        let is_refused = async |request: &str| {
            let (method, path) = request.split_once(' ').unwrap();
            cluster.admin.request(method, path).header("impersonate-user", user).send().await.code == 403
        };
        assert!(is_refused(&request).await);
        let (code, printed, _) = run(&cluster, &format!("why {question} --as {user} -o yaml")).await;
        let list = yaml::parse(printed.as_bytes()).unwrap();
        assert_eq!((code, items(&list, "items").len()), (1, 2));
        for object in items(&list, "items") {
            cluster.admin.create(&format!("{}?fieldValidation=Strict", collection(object)), object).await;
        }
        assert!(!is_refused(&request).await && is_refused(&wider).await, "{question}");
        assert_eq!(run(&cluster, &format!("why {question} --as {user}")).await.0, 0);
    }
}

#[tokio::test]
async fn an_aggregated_right_is_traced_to_its_source() {
    let cluster = shop(&["--controllers=*"]).await;
    bind(&cluster, "shop/owner", "ClusterRole admin", "User ann").await;
    let query = format!("{GET_PODS}&user=ann");
    eventually(async || is_allowed(&why(&cluster, "", &query).await)).await;
    let answer = why(&cluster, "", &query).await;
    assert_eq!(
        items(&answer, "grants")[0].get("aggregatedFrom"),
        Some(&value!(["system:aggregate-to-view"]))
    );
}

#[tokio::test]
async fn a_namespace_admin_sees_that_namespace_and_nothing_else() {
    let cluster = shop(&[]).await;
    bind(&cluster, "shop/owner", "ClusterRole system:aggregate-to-admin", "User owner").await;
    allow(&cluster, "ann", "shop/own", "get core pods").await;
    let questions = [
        format!("why?{GET_PODS}&user=ann"),
        "why?verb=list&resource=secrets&namespace=shop&user=ann".into(),
        format!("who-can?{GET_PODS}"),
    ];
    let answers = async || {
        let mut answers = Vec::new();
        for question in &questions {
            answers.push(ask(&cluster, "owner", question).await.expect(200).json());
        }
        answers
    };
    let before = answers().await;
    allow(&cluster, "ann", "hidden", "get core pods,secrets").await;
    allow(&cluster, "ann", "vault/hidden", "* core *").await;
    bind(&cluster, "hidden-dangling", "ClusterRole hidden-missing", "User ann").await;
    assert_eq!(answers().await, before);
    assert_eq!(each(&before[2], "grants", "binding.name"), ["own"]);
    assert_eq!(before[2].get("complete"), Some(&false.into()));

    // Their own binding to a ClusterRole is shown, but not that role's rule.
    role(&cluster, "shared", "get core pods,unseen; list core secrets unseen").await;
    bind(&cluster, "shop/shared", "ClusterRole shared", "User ann").await;
    let after = answers().await;
    assert_eq!(each(&after[0], "grants", "binding.name"), ["own", "shared"]);
    assert!(items(&after[1], "misses").is_empty());
    assert_lacks(&after.into(), &["hidden", "unseen"]);

    for question in [
        "why?verb=get&resource=pods&namespace=vault&user=ann",
        "why?verb=get&resource=pods&user=ann",
        "why?verb=get&path=/metrics&user=ann",
        "who-can?verb=get&resource=pods&namespace=vault",
        "who-can?verb=get&resource=pods&anyNamespace=true",
    ] {
        ask(&cluster, "owner", question).await.expect(403);
    }
}

#[tokio::test]
async fn a_plain_user_learns_only_their_own_verdict() {
    let cluster = shop(&[]).await;
    allow(&cluster, "ann", "shop/hidden", "get core pods").await;
    bind(&cluster, "shop/hidden-dangling", "Role hidden-missing", "User ann").await;
    for (query, expected) in [(GET_PODS, true), ("verb=list&resource=pods&namespace=shop", false)] {
        let answer = why(&cluster, "ann", query).await;
        assert_eq!((is_allowed(&answer), items(&answer, "suggestion").is_empty()), (expected, expected));
        assert_lacks(&answer, &["hidden"]);
    }
    let refusal =
        async |query: &str| ask(&cluster, "eve", &format!("why?{GET_PODS}&{query}")).await.expect(403).body;
    assert_eq!(refusal("user=ann").await, refusal("user=nobody").await);
    refusal("userGroup=devs").await;
    refusal("user=eve&userGroup=devs").await;
    ask(&cluster, "eve", &format!("who-can?{GET_PODS}")).await.expect(403);
    let stranger = Endpoint { identity: None, ..cluster.endpoint.clone() }.connect(Protocol::Http2).await;
    stranger.get(&format!("/keelson/why?{GET_PODS}")).send().await.expect(403);

    allow(&cluster, "eve", "as-ann", "impersonate core users ann").await;
    allow(&cluster, "eve", "shop/one", "get rbac.authorization.k8s.io roles,rolebindings hidden").await;
    let answer = why(&cluster, "eve", &format!("{GET_PODS}&user=ann")).await;
    assert_eq!(each(&answer, "grants", "binding.name"), ["hidden"]);
    refusal("user=ann&userGroup=devs").await;
}

#[tokio::test]
async fn a_reader_of_roles_is_not_told_what_the_node_authorizer_knows() {
    let cluster = shop(&[]).await;
    allow(&cluster, "auditor", "audit", "list rbac.authorization.k8s.io *").await;
    let query = "verb=get&resource=nodes&name=a&user=system:node:a&userGroup=system:nodes";
    assert_eq!(text(&why(&cluster, "", query).await, "decidedBy"), "Node");
    let answer = why(&cluster, "auditor", query).await;
    assert_eq!((is_allowed(&answer), answer.get("unasked")), (false, Some(&value!(["Node"]))));
    let answer = why(&cluster, "auditor", "verb=get&path=/version&user=ann").await;
    assert!(is_allowed(&answer) && !items(&answer, "grants").is_empty());
}

#[tokio::test]
async fn the_authorizer_that_decided_is_named() {
    let (folder, mut mock) = (tempfile::tempdir().unwrap(), Mock::plain().await);
    let flag = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        format!("--{name}={}", folder.path().join(name).display())
    };
    let webhook = format!("clusters:\n- cluster: {{server: 'http://127.0.0.1:{}/'}}", mock.port);
    let cluster = shop(&[
        &flag("authorization-policy-file", r#"{"user": "abe", "resource": "pods"}"#.into()),
        &flag("authorization-webhook-config-file", webhook),
        "--authorization-mode=ABAC,Webhook,RBAC,AlwaysAllow",
    ])
    .await;
    assert_eq!(text(&why(&cluster, "", &format!("{GET_PODS}&user=abe")).await, "decidedBy"), "ABAC");
    for (user, status, decided_by, verdicts) in [
        ("ann", r#"{"allowed": true}"#, "Webhook default", "none allow"),
        ("bob", r#"{"denied": true, "reason": "frozen"}"#, "Webhook default", "none deny"),
        ("cat", "{}", "AlwaysAllow", "none none none allow"),
    ] {
        let reply = async { mock.next().await.reply(200, &[], &format!(r#"{{"status": {status}}}"#)) };
        let query = format!("{GET_PODS}&user={user}");
        let (answer, ()) = tokio::join!(why(&cluster, "", &query), reply);
        assert_eq!(text(&answer, "decidedBy"), decided_by);
        assert_eq!(each(&answer, "authorizers", "verdict").join(" "), verdicts);
        assert!(items(&answer, "suggestion").is_empty());
    }
    let (code, printed, _) = run(&cluster, "why get pods -n shop --as bob").await;
    assert!(code == 1 && printed.contains("Denied by the authorizer Webhook default.\n"), "{printed}");
    assert!(printed.contains("Webhook default says: frozen"), "{printed}");
    let answer = ask(&cluster, "", &format!("who-can?{GET_PODS}")).await.expect(200).json();
    assert_eq!(answer.get("unasked"), Some(&value!(["ABAC", "Webhook default", "AlwaysAllow"])));
}

#[tokio::test]
async fn the_commands_print_inert_text_and_exit_as_can_i_does() {
    let cluster = shop(&[]).await;
    allow(&cluster, "ann", "shop/reader", "get,\x1b[2J apps deployments").await;
    allow(&cluster, "ann", "shop/namer", "create core configmaps one").await;
    bind(&cluster, "vault/\x1b]0;x\x07", "ClusterRole cluster-admin", "User \u{202e}bob\nyes").await;
    for (line, expected_code, phrases) in [
        (
            "why get deploy/web -n shop --as ann",
            0,
            &[
                "yes: ann may get deployments.apps \"web\" in the namespace shop\n",
                "RoleBinding shop/reader gives Role reader to User ann",
            ][..],
        ),
        (
            "why list deploy -n shop --as ann",
            1,
            &["no: ann may not", "but the role allows only other verbs", "kind: RoleBinding\n"],
        ),
        (
            "why get deploy -A --as ann",
            1,
            &["in all namespaces", "counts only in its own namespace", "kind: ClusterRole\n"],
        ),
        ("why * *", 0, &["system:masters may do anything"]),
        ("why impersonate users/bob --as-group devs", 1, &["kind: ClusterRoleBinding\n", "kind: Group\n"]),
        ("who-can get deploy -n shop", 0, &["User ann", "Group system:masters", "The Node authorizer may"]),
        ("who-can get deploy -A", 0, &["RoleBinding shop/reader", r"User \u{202e}bob\nyes"]),
    ] {
        let (code, printed, errors) = run(&cluster, line).await;
        assert_eq!((code, &*errors), (expected_code, ""), "{line}");
        assert!(phrases.iter().all(|phrase| printed.contains(phrase)), "{printed}");
        assert!(!printed.contains(['\x1b', '\x07', '\u{202e}']), "{printed:?}");
    }
    let (_, printed, _) = run(&cluster, "who-can get deploy -o json").await;
    assert_lacks(&json::parse(printed.as_bytes()).unwrap(), &["RoleBinding\",\"name\":\"reader"]);
    for (line, complaint) in [
        ("why get", "a verb and a resource are needed"),
        ("why get /metrics --subresource=log", "a path has no subresource"),
        ("why create pods/exec", "pods --subresource exec"),
        ("why create cm/one -n shop --as ann", "no authorizer sees a name"),
        ("why get pods --as=", "give a name"),
        ("why read widgets.example.com --as ann", "has no resource type"),
        ("who-can get pods --as eve", "cannot ask who can"),
    ] {
        let (code, _, errors) = run(&cluster, line).await;
        assert!(code == 1 && errors.contains(complaint), "{line}: {errors}");
    }
    for query in [
        "resource=pods",
        "verb=get",
        "verb=get&path=metrics",
        "verb=get&path=/a&name=b",
        "verb=get&resource=a/b",
    ] {
        ask(&cluster, "", &format!("why?{query}")).await.expect(400);
    }
}
