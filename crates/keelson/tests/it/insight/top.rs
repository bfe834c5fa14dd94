//! `top`: clients, slow requests, large resources and fights, and what it keeps from a caller.

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{Value, json, patch, value};

use super::rights::{allow, ask, assert_lacks, create_namespaces, items, parse, run};
use crate::auth::eventually;
use crate::harness::{Authority, CONFIG_MAPS, Cluster, Mock, config_map, text};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const WEB: &str = "/apis/apps/v1/namespaces/default/deployments/web";

async fn top(cluster: &Cluster, caller: &str) -> Value {
    ask(cluster, caller, "top?limit=256").await.expect(200).json()
}

fn count(row: &Value, field: &str) -> i64 {
    row.get(field).unwrap().as_int().unwrap()
}

#[track_caller]
fn row<'a>(top: &'a Value, list: &str, field: &str, wanted: &str) -> &'a Value {
    items(top, list)
        .iter()
        .find(|row| text(row, field) == wanted)
        .unwrap_or_else(|| panic!("no {wanted} in {top}"))
}

/// Each as `NAME FIELD MANAGER=VALUE...`.
async fn fights(cluster: &Cluster, caller: &str) -> Vec<String> {
    let fight = |fight: &Value| {
        let sides = items(fight, "managers")
            .iter()
            .map(|side| format!(" {}={}", text(side, "manager"), text(side, "value")));
        format!("{} {}{}", text(fight, "name"), text(fight, "field"), sides.collect::<String>())
    };
    let mut fights: Vec<_> = items(&top(cluster, caller).await, "fights").iter().map(fight).collect();
    fights.sort();
    fights
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Update,
    Patch,
    Apply,
}

/// Merges `change` into the object at `path`, as a controller whose program is called `manager`.
async fn write(cluster: &Cluster, manager: &str, way: Way, path: &str, change: &str) {
    let (mut body, live) = (parse(change), cluster.admin.get(path).send().await.expect(200).json());
    let (call, media_type) = match way {
        Way::Update => {
            let change = std::mem::replace(&mut body, live);
            patch::merge(&mut body, &change).unwrap();
            (cluster.admin.request("PUT", path), "application/json")
        }
        Way::Patch => (cluster.admin.request("PATCH", path), "application/merge-patch+json"),
        Way::Apply => {
            let name = text(&live, "metadata.name");
            let identity = value!({"apiVersion": live.get("apiVersion"), "kind": live.get("kind"), "metadata": {"name": name}});
            patch::merge(&mut body, &identity).unwrap();
            let path = format!("{path}?force=true&fieldManager={manager}");
            (cluster.admin.request("PATCH", &path), "application/apply-patch+yaml")
        }
    };
    let call = call.header("content-type", media_type).header("user-agent", &format!("{manager}/1.0"));
    call.body(json::to_vec(&body)).send().await.expect(200);
}

async fn with_deployment() -> Cluster {
    let cluster = Cluster::start(&[]).await;
    let deployment = "{metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: v0}]}}}}";
    cluster.admin.create(DEPLOYMENTS, &parse(deployment)).await;
    cluster
}

#[tokio::test]
async fn two_controllers_that_fight_over_a_field_are_found_however_they_write() {
    let (cluster, ways, mut expected) =
        (Cluster::start(&[]).await, [Way::Apply, Way::Patch, Way::Update], Vec::new());
    for (first, second) in ways.into_iter().flat_map(|first| ways.map(|second| (first, second))) {
        let name = format!("{first:?}-{second:?}").to_lowercase();
        cluster.admin.create(CONFIG_MAPS, &config_map(&name, "grey")).await;
        let path = format!("{CONFIG_MAPS}/{name}");
        for _ in 0..2 {
            assert_eq!(fights(&cluster, "").await, expected);
            write(&cluster, "red", first, &path, "{data: {text: red}}").await;
            write(&cluster, "blue", second, &path, "{data: {text: blue}}").await;
        }
        expected.push(format!(r#"{name} .data.text blue="blue" red="red""#));
    }
    assert_eq!(fights(&cluster, "").await, expected);
    let (code, printed, _) = run(&cluster, "top").await;
    assert!(
        code == 0 && printed.contains("FIGHT over .data.text of configmaps default/apply-apply\n  blue ("),
        "{printed}"
    );

    cluster.admin.request("DELETE", CONFIG_MAPS).send().await.expect(200);
    assert!(fights(&cluster, "").await.is_empty());
}

#[tokio::test]
async fn fights_through_scale_in_a_list_and_by_removal_are_found() {
    let cluster = with_deployment().await;
    let pods = |image| format!("template: {{spec: {{containers: [{{name: app, image: {image}}}]}}}}");
    for _ in 0..3 {
        write(&cluster, "gitops", Way::Apply, WEB, &format!("{{spec: {{replicas: 2, {}}}}}", pods("v1")))
            .await;
        write(&cluster, "scaler", Way::Update, &format!("{WEB}/scale"), "{spec: {replicas: 5}}").await;
        write(&cluster, "updater", Way::Patch, WEB, &format!("{{spec: {{{}}}}}", pods("v2"))).await;
        write(&cluster, "tagger", Way::Patch, WEB, "{metadata: {labels: {kept: x, team: x}}}").await;
        write(&cluster, "cleaner", Way::Update, WEB, "{metadata: {labels: {team: null}}}").await;
    }
    let expected = [
        r#"web .metadata.labels.team cleaner= tagger="x""#,
        "web .spec.replicas gitops=2 scaler=5",
        r#"web .spec.template.spec.containers[name="app"].image gitops="v1" updater="v2""#,
    ];
    assert_eq!(fights(&cluster, "").await, expected);
}

#[tokio::test]
async fn managers_that_work_together_are_in_no_fight() {
    let cluster = with_deployment().await;
    for round in 2..8 {
        write(
            &cluster,
            "gitops",
            Way::Apply,
            WEB,
            &format!("{{spec: {{replicas: {round}, minReadySeconds: 5}}}}"),
        )
        .await;
        write(
            &cluster,
            "controller",
            Way::Update,
            &format!("{WEB}/status"),
            &format!("{{status: {{replicas: {round}}}}}"),
        )
        .await;
        write(&cluster, "agreeing", Way::Apply, WEB, "{spec: {minReadySeconds: 5}}").await;
        // With no user agent, the manager has no name.
        let label = if round % 2 == 0 { "x" } else { "null" };
        write(&cluster, "", Way::Patch, WEB, &format!("{{metadata: {{labels: {{busy: {label}}}}}}}")).await;
        for manager in ["one", "other"] {
            write(&cluster, manager, Way::Patch, &format!("{WEB}?dryRun=All"), "{spec: {replicas: 99}}")
                .await;
        }
    }
    assert_eq!(fights(&cluster, "").await, [""; 0]);
}

#[tokio::test]
async fn objects_are_named_only_to_those_who_may_get_them_and_a_secret_has_no_value() {
    let cluster = Cluster::start(&[]).await;
    create_namespaces(&cluster, &["vault"]).await;
    let secrets = "/api/v1/namespaces/vault/secrets";
    cluster.admin.create(secrets, &parse("{metadata: {name: crown}}")).await;
    for manager in ["red", "blue"].repeat(3) {
        let change = format!(
            "{{stringData: {{jewel: planted{manager}}}, metadata: {{annotations: {{copy: planted{manager}}}}}}}"
        );
        write(&cluster, manager, Way::Update, &format!("{secrets}/crown"), &change).await;
    }
    let expected = ["crown .data.jewel blue= red=", "crown .metadata.annotations.copy blue= red="];
    assert_eq!(fights(&cluster, "").await, expected);
    assert_lacks(&top(&cluster, "").await, &["planted", &BASE64_STANDARD.encode("plante")]);

    ask(&cluster, "monitor", "top").await.expect(403);
    allow(&cluster, "monitor", "paths", "get *").await;
    let seen = top(&cluster, "monitor").await;
    assert_lacks(&seen, &["vault", "crown", "jewel"]);
    assert!(items(&seen, "slowest").iter().any(|it| text(it, "request").ends_with(" secrets")), "{seen}");
    allow(&cluster, "monitor", "vault/one", "get core secrets crown").await;
    assert_eq!(fights(&cluster, "monitor").await, expected);
}

#[tokio::test]
async fn clients_are_counted_exactly_and_outlast_a_flood() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("large", &"x".repeat(900_000))).await;
    let get =
        async |agent: &str, path: &str| cluster.admin.get(path).header("user-agent", agent).send().await;
    let mut sent = 0;
    for _ in 0..30 {
        sent += get("busy", "/api/v1/namespaces/default").await.body.len() as i64;
    }
    for _ in 0..2 {
        get("greedy", CONFIG_MAPS).await.expect(200);
    }
    for _ in 0..3 {
        let call = cluster.admin.get("/apis/apps/v1/deployments").header("impersonate-user", "eve");
        call.header("user-agent", "nosy\u{9b}2J").send().await.expect(403);
    }
    for number in 0..600 {
        get(&format!("{number} {}", "x".repeat(2000)), "/livez/ping").await.expect(200);
    }

    let all = top(&cluster, "").await;
    let busy = &items(&all, "clients")[0];
    assert_eq!((text(busy, "agent"), count(busy, "requests"), count(busy, "bytes")), ("busy", 30, sent));
    let series: Vec<_> = items(busy, "series.requests").iter().filter_map(Value::as_int).collect();
    assert_eq!((series.len(), series.iter().sum()), (60, 30));
    assert_eq!(count(all.get("total").unwrap(), "requests"), 636);
    assert!(items(&all, "clients").iter().all(|client| text(client, "agent").len() <= 256));
    assert_eq!(text(&items(&all, "resources")[0], "resource"), "configmaps");

    let by_bytes = ask(&cluster, "", "top?sort=bytes&limit=1").await.json();
    assert_eq!(
        items(&by_bytes, "clients").iter().map(|it| text(it, "agent")).collect::<Vec<_>>(),
        ["greedy"]
    );
    let (code, printed, _) = run(&cluster, "top --sort refusals --limit 1").await;
    let line = printed.lines().find(|line| line.contains("list deployments.apps")).unwrap();
    assert!(code == 0 && line.contains(r"3  eve   nosy\u{9b}2J") && !printed.contains('\x1b'), "{printed}");
    for query in ["sort=age", "limit=0", "limit=257", "limit=x"] {
        ask(&cluster, "", &format!("top?{query}")).await.expect(400);
    }
}

#[tokio::test]
async fn a_watch_counts_while_it_is_open_and_only_once() {
    let cluster = Cluster::start(&[]).await;
    let mut watch =
        cluster.admin.get(&format!("{CONFIG_MAPS}?watch=1")).header("user-agent", "watcher").lines().await;
    cluster.admin.create(CONFIG_MAPS, &config_map("large", &"x".repeat(100_000))).await;
    watch.next().await.unwrap();
    let watcher = async || row(&top(&cluster, "").await, "clients", "agent", "watcher").clone();
    let open = watcher().await;
    assert!(count(&open, "requests") == 1 && count(&open, "bytes") > 80_000, "{open}");

    cluster.admin.create(CONFIG_MAPS, &config_map("small", "x")).await;
    watch.next().await.unwrap();
    drop(watch);
    eventually(async || count(&watcher().await, "bytes") > count(&open, "bytes")).await;
    let closed = watcher().await;
    assert!(count(&closed, "requests") == 1 && count(&closed, "bytes") < 110_000, "{closed}");
    assert_lacks(top(&cluster, "").await.get("slowest").unwrap(), &["watch"]);
}

#[tokio::test]
async fn a_slow_request_names_its_webhook_and_has_no_query() {
    let (cluster, authority) = (Cluster::start(&[]).await, Authority::new());
    let mut mock = Mock::secure(authority.issue("127.0.0.1"), &authority).await;
    let configuration = format!(
        "{{metadata: {{name: only}}, webhooks: [{{name: slow.example.com, admissionReviewVersions: [v1], sideEffects: None,
          clientConfig: {{url: 'https://127.0.0.1:{}/', caBundle: '{}'}},
          rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}}]}}]}}",
        mock.port,
        BASE64_STANDARD.encode(authority.certificate.pem()),
    );
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.admin.create(configurations, &parse(&configuration)).await;
    let create = cluster.admin.request("POST", &format!("{CONFIG_MAPS}?token=planted"));
    let refuse = async { mock.next().await.reply(500, &[], "") };
    tokio::join!(create.body(json::to_vec(&config_map("a", "b"))).send(), refuse).0.expect(500);
    cluster.admin.get("/version?token=planted").send().await.expect(200);

    let all = top(&cluster, "").await;
    let slow = row(&all, "slowest", "request", "create configmaps");
    assert_eq!((text(slow, "namespace"), count(slow, "code")), ("default", 500));
    assert_eq!(text(row(slow, "webhooks", "name", "slow.example.com"), "purpose"), "mutating");
    row(slow, "phases", "name", "mutation");
    row(&all, "slowest", "request", "GET /version");
    assert_lacks(&all, &["planted"]);
    assert!(run(&cluster, "top").await.1.contains("webhook slow.example.com"));
}
