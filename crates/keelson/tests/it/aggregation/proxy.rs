//! Requests that are sent on, and the guards on them.

use futures_util::{SinkExt, StreamExt};
use http_body_util::BodyExt;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use super::*;
use crate::harness::Protocol;

const NAMED: &str = r#"the APIService "v1.toys.test", served by default/toys: "#;

#[tokio::test]
async fn the_server_is_told_who_asks_by_us_alone() {
    let mut site = Site::available(&[]).await;
    let client = site.cluster.endpoint.connect(Protocol::Http1).await;
    let headers = [
        ("impersonate-user", "ann"),
        ("impersonate-uid", "7"),
        ("impersonate-group", "system:masters"),
        ("impersonate-extra-toys.test%2Fscope", "red"),
        ("authorization", "Bearer secret"),
        ("x-remote-user", "bob"),
        ("x-remote-group", "wheel"),
        ("x-remote-extra-more", "x"),
        ("connection", "x-remote-user"),
    ];
    let call = client.request("POST", &format!("{KITES}?dryRun=All&a=b;c")).body("kite");
    let call = headers.iter().fold(call, |call, (name, value)| call.header(name, value));
    let (answer, audit_id) = tokio::join!(call.send(), async {
        let mut received = site.next().await;
        assert_eq!(received.line(), format!("POST {KITES}?dryRun=All&a=b%3Bc"));
        assert!(received.is_certified);
        let names = received.request.headers().keys().map(|name| name.as_str());
        let names =
            names.filter(|name| ["x-remote-", "imp", "auth"].iter().any(|start| name.starts_with(start)));
        let mut told: Vec<_> = names.map(|name| format!("{name}: {}", received.header(name))).collect();
        told.sort();
        let expected = [
            "x-remote-extra-toys.test%2fscope: red",
            "x-remote-group: system:masters, system:authenticated",
            "x-remote-uid: 7",
            "x-remote-user: ann",
        ];
        assert_eq!(told, expected);
        assert_eq!(received.request.body_mut().collect().await.unwrap().to_bytes(), "kite");
        let audit_id = received.header("audit-id");
        received.reply(418, &[("warning", "299 - \"hot\"")], "tea");
        audit_id
    });
    assert_eq!((answer.code, &*answer.body, answer.header("warning")), (418, &b"tea"[..], "299 - \"hot\""));
    assert_eq!(answer.header("audit-id"), audit_id);

    client.get(KITES).header("impersonate-user", "bob").send().await.expect(403);
    client.get(&format!("{KITES}/%2E%2E/secrets")).send().await.expect(400);
    assert!(site.unscripted.is_empty());
}

#[tokio::test]
async fn a_redirect_is_passed_on_only_if_the_flag_allows() {
    for (flags, code) in [(&[][..], 502), (&["--aggregator-reject-forwarding-redirect=false"], 302)] {
        let mut site = Site::available(flags).await;
        let client = site.cluster.endpoint.connect(Protocol::Http2).await;
        let redirect = async { site.next().await.reply(302, &[("location", "/elsewhere")], "") };
        let answer = tokio::join!(client.get(KITES).send(), redirect).0.expect(code);
        assert_eq!(answer.header("location").is_empty(), code == 502);

        let socket = site.cluster.endpoint.open(Protocol::Http1).await.unwrap();
        let redirect = async { site.next().await.reply(302, &[("location", "/elsewhere")], "") };
        let (opened, ()) =
            tokio::join!(client_async(format!("wss://localhost{KITES}/k/fly"), socket), redirect);
        assert!(matches!(opened, Err(Error::Http(answer)) if answer.status() == 503));
    }
}

#[tokio::test]
async fn a_silent_server_times_out_but_a_watch_goes_on() {
    let mut site = Site::available(&[]).await;
    let client = site.cluster.endpoint.connect(Protocol::Http2).await;
    let watch = client.get(&format!("{KITES}?watch=1&timeout=2s")).lines();
    let (mut lines, events) = tokio::join!(watch, async { site.next().await.stream(&[]) });

    let refusal = client.get(&format!("{KITES}?timeout=2s")).send().await.expect(504).json();
    assert!(text(&refusal, "message").starts_with(NAMED), "{refusal:?}");

    events.send("{\"type\":\"ADDED\"}\n").unwrap();
    assert_eq!(text(&lines.next().await.unwrap(), "type"), "ADDED");
    drop(events);
    assert_eq!(lines.next().await, None);
}

#[tokio::test]
async fn an_upgrade_is_joined_to_the_server() {
    let mut site = Site::available(&[]).await;
    let socket = site.cluster.endpoint.open(Protocol::Http1).await.unwrap();
    let (opened, mut theirs) =
        tokio::join!(client_async(format!("wss://localhost{KITES}/k/fly"), socket), async {
            let received = site.next().await;
            assert_eq!(received.header("x-remote-user"), "admin");
            let accept = derive_accept_key(received.header("sec-websocket-key").as_bytes());
            let socket = received.switch(&[("sec-websocket-accept", &accept)]).await;
            WebSocketStream::from_raw_socket(socket, Role::Server, None).await
        });
    let mut ours = opened.unwrap().0;
    ours.send(Message::text("up")).await.unwrap();
    assert_eq!(soon(theirs.next()).await.unwrap().unwrap(), Message::text("up"));
    theirs.send(Message::text("down")).await.unwrap();
    assert_eq!(soon(ours.next()).await.unwrap().unwrap(), Message::text("down"));
}

#[tokio::test]
async fn a_server_must_prove_its_name_unless_that_is_waived() {
    let site = Site::available(&[]).await;
    site.answer(KITES, 200, JSON, "{}");
    let stranger = BASE64_STANDARD.encode(Authority::new().certificate.pem());
    for (bundle, cause) in [(stranger.as_str(), "certificate"), ("bm8=", "caBundle holds no certificate")] {
        site.merge(API_SERVICE, &format!("spec: {{caBundle: '{bundle}'}}")).await;
        let refusal = site.cluster.admin.get(KITES).send().await.expect(503).json();
        let message = text(&refusal, "message");
        assert!(message.starts_with(NAMED) && message.contains(cause), "{message}");
    }
    site.merge(API_SERVICE, "spec: {caBundle: null, insecureSkipTLSVerify: true}").await;
    site.cluster.admin.get(KITES).send().await.expect(200);
}

#[tokio::test]
async fn an_aggregated_answer_holds_a_seat_to_its_end() {
    use crate::metrics::{await_sample, sample};

    // The scrape has one, too.
    const SEATS: &str = "apiserver_flowcontrol_current_executing_seats";
    let mut site = Site::available(&[]).await;
    let (answer, body) = tokio::join!(site.cluster.admin.get(KITES).begin(), async {
        soon(site.unscripted.recv()).await.unwrap().stream(&[])
    });
    let answer = answer.unwrap();
    assert!(answer.headers().contains_key("x-kubernetes-pf-flowschema-uid"));
    assert_eq!(sample(&site.cluster, SEATS).await, 2.0);
    drop(body);
    await_sample(&site.cluster, SEATS, 1.0).await;
}
