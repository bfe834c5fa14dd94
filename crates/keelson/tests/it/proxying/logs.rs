//! Logs, and with them how a kubelet is found and verified.

use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::BodyExt;
use tokio::join;
use tokio_tungstenite::tungstenite::Message;

use super::{POD, Site};
use crate::harness::{Authority, Mock, soon, text};

#[tokio::test]
async fn options_reach_the_kubelet_over_one_connection() {
    let (site, mut kubelet) = Site::usual().await;
    let mut ports = Vec::new();
    for (query, expected) in [
        ("", ""),
        ("container=c&follow=0&timestamps&tailLines=0&other=1", "?timestamps=true&tailLines=0"),
        ("sinceTime=2020-01-01T01:00:00%2B01:00", "?sinceTime=2020-01-01T00%3A00%3A00Z"),
    ] {
        let (answer, ()) = join!(site.cluster.admin.get(&format!("{POD}/log?{query}")).send(), async {
            let call = kubelet.next().await;
            assert_eq!(call.line(), format!("GET /containerLogs/default/p/c{expected}"));
            assert!(call.is_certified);
            ports.push(call.from_port);
            call.reply(200, &[("content-type", "text/html")], "line\n");
        });
        assert_eq!((answer.header("content-type"), &*answer.body), ("text/plain", &b"line\n"[..]));
    }
    assert!(ports.iter().all(|port| *port == ports[0]));
}

#[tokio::test]
async fn bad_options_are_refused() {
    let (site, kubelet) = Site::usual().await;
    for (query, code) in [
        ("tailLines=-1", 422),
        ("limitBytes=0", 422),
        ("sinceSeconds=1&sinceTime=2020-01-01T00:00:00Z", 422),
        ("stream=Stdout", 422),
        ("tailLines=x", 400),
        ("sinceTime=x", 400),
        ("container=../../exec", 400),
    ] {
        site.cluster.admin.get(&format!("{POD}/log?{query}")).send().await.expect(code);
    }
    assert!(kubelet.is_undisturbed());
}

#[tokio::test]
async fn a_kubelets_complaint_is_a_status_and_its_redirect_is_not_followed() {
    let (site, mut kubelet) = Site::usual().await;
    for (sent, expected) in [(400, 400), (404, 404), (500, 500), (302, 500)] {
        let (answer, ()) = join!(site.cluster.admin.get(&format!("{POD}/log")).send(), async {
            kubelet.next().await.reply(sent, &[("location", "/pods")], "not yet");
        });
        assert_eq!(answer.header("location"), "");
        assert!(text(&answer.expect(expected).json(), "message").ends_with("not yet"));
    }
    assert!(kubelet.is_undisturbed());
}

#[tokio::test]
async fn a_followed_log_outlasts_the_timeout_and_ends_at_shutdown() {
    let (site, mut kubelet) = Site::usual().await;
    let call = site.cluster.admin.get(&format!("{POD}/log?follow=true&timeout=1ms"));
    let (answer, lines) = join!(call.begin(), async { kubelet.next().await.stream(&[]) });
    let mut body = answer.unwrap().into_body();
    for line in ["one\n", "two\n"] {
        tokio::time::sleep(Duration::from_millis(10)).await;
        lines.send(line).unwrap();
        assert_eq!(soon(body.frame()).await.unwrap().unwrap().into_data().unwrap(), line);
    }
    drop(site.cluster.local);
    assert!(soon(body.frame()).await.unwrap().is_err());
    soon(lines.closed()).await;
}

#[tokio::test]
async fn a_log_comes_on_a_websocket() {
    let (site, mut kubelet) = Site::usual().await;
    let path = format!("{POD}/log");
    for (protocol, expected) in
        [("binary.k8s.io", Message::binary("hi")), ("base64.binary.k8s.io", Message::text("aGk="))]
    {
        let (mut socket, ()) =
            join!(site.websocket(&path, protocol), async { kubelet.next().await.reply(200, &[], "hi") });
        assert!(soon(socket.next()).await.unwrap().unwrap().is_empty());
        assert_eq!(soon(socket.next()).await.unwrap().unwrap(), expected);
        assert!(soon(socket.next()).await.unwrap().unwrap().is_close());
    }
}

/// Whether the log can be read from this kubelet.
async fn is_believed(site: &Site, kubelet: &mut Mock, query: &str) -> bool {
    let serve = async {
        kubelet.next().await.reply(200, &[], "");
        std::future::pending().await
    };
    tokio::select! {
        answer = site.cluster.admin.get(&format!("{POD}/log?{query}")).send() => answer.code == 200,
        never = serve => never,
    }
}

#[tokio::test]
async fn a_kubelet_is_verified_against_the_authority() {
    let (site, _) = Site::usual().await;
    let ours = &site.authority;
    for (identity, host, expected) in [
        (ours.issue("localhost"), "localhost", true),
        (ours.itself(), "localhost", true),
        (ours.itself(), "127.0.0.1", false),
        (ours.issue("localhost"), "127.0.0.1", false),
        (Authority::new().issue("localhost"), "localhost", false),
    ] {
        let mut kubelet = Mock::secure(identity, ours).await;
        site.move_kubelet(&[("Hostname", host)], &kubelet).await;
        assert!(is_believed(&site, &mut kubelet, "insecureSkipTLSVerifyBackend=true").await);
        assert_eq!(is_believed(&site, &mut kubelet, "").await, expected);
    }
}

#[tokio::test]
async fn a_kubelet_shows_its_certificate_on_every_connection() {
    let (site, mut kubelet) = Site::usual().await;
    for _ in 0..2 {
        let (answer, ()) = join!(site.cluster.admin.get(&format!("{POD}/log")).send(), async {
            let call = kubelet.next().await;
            assert!(!call.is_resumed);
            call.reply(200, &[("connection", "close")], "");
        });
        answer.expect(200);
    }
}

#[tokio::test]
async fn without_an_authority_any_kubelet_is_believed() {
    let (site, _) = Site::start(&["--kubelet-certificate-authority="], |config| config).await;
    let mut kubelet = Mock::secure(Authority::new().issue("other"), &site.authority).await;
    site.move_kubelet(&[("InternalIP", "127.0.0.1")], &kubelet).await;
    assert!(is_believed(&site, &mut kubelet, "").await);
}

#[tokio::test]
async fn the_preferred_address_is_dialled_if_it_is_one() {
    let flag = "--kubelet-preferred-address-types=ExternalIP,InternalIP";
    let (site, mut kubelet) = Site::start(&[flag], |config| config).await;
    // The certificate does not name `localhost`.
    site.move_kubelet(&[("InternalIP", "localhost"), ("ExternalIP", "127.0.0.1")], &kubelet).await;
    assert!(is_believed(&site, &mut kubelet, "").await);

    let smuggled = format!("127.0.0.1:{}/run/a/b/c?cmd=x#", kubelet.port);
    for (address, code) in [(("Hostname", "127.0.0.1"), 500), (("InternalIP", &smuggled), 400)] {
        site.move_kubelet(&[address], &kubelet).await;
        site.cluster.admin.get(&format!("{POD}/log")).send().await.expect(code);
    }
    assert!(kubelet.is_undisturbed());
}

#[tokio::test]
async fn a_silent_kubelet_is_given_up_on() {
    let (site, mut kubelet) = Site::start(&["--kubelet-timeout=50ms"], |config| config).await;
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    kubelet.port = silent.local_addr().unwrap().port();
    site.move_kubelet(&[("InternalIP", "127.0.0.1")], &kubelet).await;
    let failure = site.cluster.admin.get(&format!("{POD}/log")).send().await.expect(500).json();
    assert!(text(&failure, "message").ends_with("no answer within 50ms"));
}
