//! The audit back ends. `interop/` compares the events themselves with stock's.

use std::fs;

use keelson_object::{Value, json};
use tempfile::TempDir;

use crate::harness::{CONFIG_MAPS, Cluster, Mock, config_map, soon, text};

const POLICY: &str = "\u{feff}apiVersion: audit.k8s.io/v1\r\nkind: Policy\r\n\r\nrules:\r\n\
                      - {level: RequestResponse, verbs: [create, watch]}\r\n";

/// In `flags`, `LOG` stands for the file `log` of the directory.
async fn audited(webhook: Option<&Mock>, flags: &str) -> (Cluster, TempDir) {
    let files = TempDir::new().unwrap();
    let path = |name| files.path().join(name).display().to_string();
    fs::write(path("policy"), POLICY).unwrap();
    let mut flags = format!("--audit-policy-file={} {}", path("policy"), flags.replace("LOG", &path("log")));
    if let Some(Mock { port, .. }) = webhook {
        point_webhook_at(&files, *port);
        flags += &format!(" --audit-webhook-config-file={}", path("webhook"));
    }
    (Cluster::start(&Vec::from_iter(flags.split_whitespace())).await, files)
}

fn point_webhook_at(files: &TempDir, port: u16) {
    let clusters = format!("clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]");
    let contexts = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]";
    fs::write(files.path().join("webhook"), [contexts, &clusters].join("\n")).unwrap();
}

fn log(files: &TempDir) -> String {
    fs::read_to_string(files.path().join("log")).unwrap()
}

fn events(files: &TempDir) -> Vec<Value> {
    log(files).lines().map(|line| json::parse(line.as_bytes()).unwrap()).collect()
}

fn stages(events: &[Value]) -> String {
    Vec::from_iter(events.iter().map(|event| text(event, "stage"))).join(" ")
}

#[tokio::test]
async fn events_are_in_the_log_before_the_answer_and_large_ones_lose_their_objects() {
    let flags = "--audit-log-path=LOG --audit-log-truncate-enabled --audit-log-truncate-max-event-size=4000";
    let (cluster, files) = audited(None, flags).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("small", "a")).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("large", &"a".repeat(4000))).await;
    cluster.admin.get(CONFIG_MAPS).send().await.expect(200);

    let events = events(&files);
    assert_eq!(stages(&events), "RequestReceived ResponseComplete RequestReceived ResponseComplete");
    let name = |event: &Value, path: &[&str]| {
        event.at(path.iter().copied()).and_then(Value::as_str).map(String::from)
    };
    assert_eq!(name(&events[1], &["responseObject", "metadata", "name"]).unwrap(), "small");
    assert_eq!(name(&events[3], &["objectRef", "name"]).unwrap(), "large");
    assert_eq!(name(&events[3], &["annotations", "audit.k8s.io/truncated"]).unwrap(), "true");
    assert!(events[3].get("requestObject").is_none());
}

#[tokio::test]
async fn no_long_url_or_header_keeps_a_request_out_of_the_log() {
    let flags = "--audit-log-path=LOG --audit-log-truncate-enabled --audit-log-truncate-max-event-size=6000";
    let (cluster, files) = audited(None, flags).await;
    let (padding, hops) = ("x".repeat(7000), "192.0.2.1,".repeat(700));
    let call = cluster.admin.request("POST", &format!("{CONFIG_MAPS}?padding={padding}"));
    let call = call.header("audit-id", &padding).header("x-forwarded-for", &hops);
    call.body(json::to_vec(&config_map("hidden", "a"))).send().await.expect(201);

    let events = events(&files);
    assert_eq!(stages(&events), "RequestReceived ResponseComplete");
    assert_eq!([text(&events[1], "user.username"), text(&events[1], "objectRef.name")], ["admin", "hidden"]);
    assert!(text(&events[1], "requestURI").starts_with(CONFIG_MAPS));
    let sources = events[1].get("sourceIPs").unwrap().as_list().unwrap();
    assert_eq!(sources.last().unwrap().as_str(), Some("127.0.0.1"));
}

#[tokio::test]
async fn the_webhook_follows_its_kubeconfig() {
    let (mut old, mut new) = (Mock::plain().await, Mock::plain().await);
    let (cluster, files) =
        audited(Some(&old), "--audit-webhook-batch-max-size=1 --audit-webhook-batch-throttle-enable=false")
            .await;
    point_webhook_at(&files, new.port);
    soon(async {
        loop {
            cluster.admin.request("POST", CONFIG_MAPS).body("{").send().await.expect(400);
            for _stage in 0..2 {
                tokio::select! {
                    post = old.next() => post.reply(200, &[], ""),
                    _ = new.next() => return,
                }
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn the_legacy_format_quotes_what_the_client_chose() {
    let (cluster, files) = audited(None, "--audit-log-path=LOG --audit-log-format=legacy").await;
    let call = cluster.admin.request("POST", CONFIG_MAPS).header("audit-id", "a\" user=\"b");
    call.body("{").send().await.expect(400);
    let log = log(&files);
    let lines = Vec::from_iter(log.lines());
    assert!(
        lines[0]
            .contains(r#"Z AUDIT: id="a\" user=\"b" stage="RequestReceived" ip="127.0.0.1" method="create""#),
        "{log}"
    );
    assert!(
        lines[0].ends_with(r#"response="<deferred>""#) && lines[1].ends_with(r#"response="400""#),
        "{log}"
    );
}

#[tokio::test]
async fn a_shutdown_flushes_the_batch_with_the_end_of_each_watch() {
    let flags = "--audit-log-path=LOG --audit-log-mode=batch --audit-log-batch-max-size=9 --audit-log-batch-max-wait=1h";
    let (cluster, files) = audited(None, flags).await;
    let _watch = cluster.admin.get(&format!("{CONFIG_MAPS}?watch")).lines().await;
    assert_eq!(log(&files), "");
    cluster.local.shutdown().await;
    assert_eq!(stages(&events(&files)), "RequestReceived ResponseStarted ResponseComplete");
}

#[tokio::test]
async fn a_batch_is_posted_when_full_and_again_after_a_failure() {
    let mut webhook = Mock::plain().await;
    let flags = "--audit-webhook-batch-max-size=2 --audit-webhook-batch-max-wait=1h --audit-webhook-initial-backoff=1ms";
    let (cluster, _files) = audited(Some(&webhook), flags).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "a")).await;
    for code in [503, 200] {
        let mut post = webhook.next().await;
        let list = post.json().await;
        assert_eq!(text(&list, "kind"), "EventList");
        assert_eq!(stages(list.get("items").unwrap().as_list().unwrap()), "RequestReceived ResponseComplete");
        post.reply(code, &[], "");
    }
}

#[tokio::test]
async fn only_a_strict_back_end_refuses_what_it_cannot_record() {
    for (mode, posts, answer, afterwards) in [("blocking", 10, 201, 200), ("blocking-strict", 5, 500, 404)] {
        let mut webhook = Mock::plain().await;
        let flags = format!("--audit-webhook-mode={mode} --audit-webhook-initial-backoff=1ms");
        let (cluster, _files) = audited(Some(&webhook), &flags).await;
        let create =
            cluster.admin.request("POST", CONFIG_MAPS).body(json::to_vec(&config_map("a", "a"))).send();
        let refuse = async {
            for _ in 0..posts {
                webhook.next().await.reply(500, &[], "");
            }
        };
        tokio::join!(create, refuse).0.expect(answer);
        cluster.admin.get(&format!("{CONFIG_MAPS}/a")).send().await.expect(afterwards);
    }
}
