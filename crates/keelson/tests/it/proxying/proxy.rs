//! The `proxy` of nodes, Pods and Services.

use http_body_util::BodyExt;
use keelson::Config;
use keelson_object::value;
use tokio::io::AsyncWriteExt;
use tokio::join;

use super::{NODE, POD, Site, read};
use crate::harness::{Mock, text};

/// Also gives the Pod's server, and the path of its proxy.
async fn with_pod() -> (Site, Mock, String) {
    let (site, _) = Site::start(&[], Config::proxying_to_loopback).await;
    site.move_pod("127.0.0.1").await;
    let pod = Mock::plain().await;
    let root = format!("{POD}:{}/proxy", pod.port);
    (site, pod, root)
}

#[tokio::test]
async fn any_method_is_forwarded_with_its_body() {
    let (site, mut pod, root) = with_pod().await;
    for (method, body) in [
        ("GET", ""),
        ("HEAD", ""),
        ("OPTIONS", ""),
        ("DELETE", ""),
        ("POST", "a"),
        ("PUT", "b"),
        ("PATCH", "c"),
    ] {
        let call = site.cluster.admin.request(method, &format!("{root}/../a%20b%3F/?watch=1&x=%2F"));
        let (answer, ()) = join!(call.body(body).send(), async {
            let mut call = pod.next().await;
            assert_eq!(call.line(), format!("{method} /a%20b%3F/?watch=1&x=%2F"));
            assert_eq!(call.request.body_mut().collect().await.unwrap().to_bytes(), body);
            call.reply(418, &[("x-own", "kept"), ("connection", "x-hop"), ("x-hop", "1")], "tea");
        });
        assert_eq!((answer.code, answer.header("x-own"), answer.header("x-hop")), (418, "kept", ""));
        assert_eq!(answer.body, if method == "HEAD" { "" } else { "tea" });
    }
}

#[tokio::test]
async fn no_credential_is_forwarded() {
    let (site, mut pod, root) = with_pod().await;
    let private = [
        ("authorization", "Bearer secret"),
        ("proxy-authorization", "Basic secret"),
        ("impersonate-user", "someone"),
        ("impersonate-group", "system:masters"),
        ("impersonate-extra-a", "b"),
        ("x-remote-user", "root"),
        ("x-remote-group", "wheel"),
        ("x-remote-extra-a", "b"),
        ("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.c2VjcmV0"),
    ];
    let call = site.cluster.admin.get(&format!("{root}/a")).header("x-own", "kept");
    let call = private.iter().fold(call, |call, (name, value)| call.header(name, value));
    let (answer, ()) = join!(call.send(), async {
        let call = pod.next().await;
        assert_eq!(private.map(|(name, _)| call.header(name)).concat(), "");
        let seen = ["x-own", "host", "x-forwarded-for", "x-forwarded-uri"].map(|name| call.header(name));
        assert_eq!(seen, ["kept", "localhost", "127.0.0.1", &format!("{root}/a")]);
        call.reply(200, &[], "");
    });
    answer.expect(200);
}

#[tokio::test]
async fn cookies_are_joined_and_a_pod_cannot_let_other_sites_in() {
    let (site, mut pod, root) = with_pod().await;
    let call = site.cluster.admin.get(&format!("{root}/")).header("cookie", "a=1").header("cookie", "b=2");
    let grants = [("access-control-allow-origin", "*"), ("access-control-allow-credentials", "true")];
    let (answer, ()) = join!(call.send(), async {
        let call = pod.next().await;
        assert_eq!(call.header("cookie"), "a=1; b=2");
        call.reply(200, &grants, "");
    });
    assert_eq!(grants.map(|(name, _)| answer.header(name)), ["", ""]);
}

#[tokio::test]
async fn only_a_read_on_a_kept_connection_is_sent_again() {
    let (site, mut pod, root) = with_pod().await;
    let send = async |method| site.cluster.admin.request(method, &format!("{root}/")).send().await.code;
    // To drop a call is to hang up on it.
    assert_eq!(join!(send("GET"), async { drop(pod.next().await) }).0, 503);
    for (method, is_repeated) in [("GET", true), ("POST", false)] {
        // A connection returns to the pool a moment after its answer.
        let mut earlier = Vec::new();
        let code = loop {
            let (code, is_kept) = join!(send(method), async {
                let call = pod.next().await;
                if !earlier.contains(&call.from_port) {
                    earlier.push(call.from_port);
                    call.reply(200, &[], "");
                    return false;
                }
                drop(call);
                if is_repeated {
                    pod.next().await.reply(201, &[], "");
                }
                true
            });
            if is_kept {
                break code;
            }
        };
        assert_eq!(code, if is_repeated { 201 } else { 503 });
    }
    assert!(pod.is_undisturbed());
}

#[tokio::test]
async fn redirects_and_links_stay_inside_the_proxy() {
    let (site, mut pod, root) = with_pod().await;
    let admin = &site.cluster.admin;
    let bare = admin.get(&format!("{root}?a=b")).send().await.expect(301);
    assert_eq!(bare.header("location"), format!("{root}/?a=b"));

    let (moved, ()) = join!(admin.get(&format!("{root}/")).send(), async {
        pod.next().await.reply(302, &[("location", "/login")], "");
    });
    assert_eq!(moved.expect(302).header("location"), format!("{root}/login"));
    assert!(pod.is_undisturbed());

    let call =
        admin.get(&format!("{root}/")).header("accept", "text/html,*/*").header("accept-encoding", "gzip");
    let (page, ()) = join!(call.send(), async {
        let call = pod.next().await;
        assert_eq!(call.header("accept-encoding"), "");
        let page = call.stream(&[("content-type", "text/html; charset=utf-8")]);
        for chunk in ["<a hr", "ef=\"/a?b&amp;c\">/a</a><img src=b><script>'<a href=/a>'</script>"] {
            page.send(chunk).unwrap();
        }
    });
    assert_eq!(
        page.body,
        format!("<a href=\"{root}/a?b&amp;c\">/a</a><img src=b><script>'<a href=/a>'</script>")
    );
}

#[tokio::test]
async fn an_upgrade_is_passed_through_only_if_it_was_asked_for() {
    let (site, mut pod, root) = with_pod().await;
    let line = format!("GET {root}/chat?room=1");
    let ((head, mut client), mut server) = join!(site.upgrade(&line, "chat", ""), async {
        let call = pod.next().await;
        assert_eq!(call.line(), "GET /chat?room=1");
        call.switch(&[]).await
    });
    assert!(head.starts_with("http/1.1 101") && head.contains("upgrade: chat"), "{head}");
    client.write_all(b"hi").await.unwrap();
    assert_eq!(read(&mut server, 2).await, b"hi");

    let (answer, ()) = join!(site.cluster.admin.get(&format!("{root}/")).send(), async {
        pod.next().await.reply(101, &[("connection", "Upgrade"), ("upgrade", "chat")], "");
    });
    answer.expect(503);
}

#[tokio::test]
async fn only_the_kubelets_port_is_shown_the_certificate() {
    let (site, mut kubelet) = Site::start(&[], Config::proxying_to_loopback).await;
    let mut other = Mock::secure(site.authority.issue("other"), &site.authority).await;
    site.move_pod("127.0.0.1").await;
    for (path, is_kubelet, is_certified) in [
        (NODE.to_owned(), true, true),
        (format!("{NODE}:{}", kubelet.port), true, true),
        (format!("/api/v1/nodes/https:n:{}", other.port), false, false),
        (format!("/api/v1/namespaces/default/pods/https:p:{}", kubelet.port), true, false),
    ] {
        let (answer, ()) = join!(site.cluster.admin.get(&format!("{path}/proxy/healthz")).send(), async {
            let call = if is_kubelet { kubelet.next().await } else { other.next().await };
            assert_eq!((call.line().as_str(), call.is_certified), ("GET /healthz", is_certified), "{path}");
            call.reply(200, &[], "");
        });
        answer.expect(200);
    }
}

#[tokio::test]
async fn this_machines_own_ports_are_out_of_reach() {
    let (site, kubelet) = Site::usual().await;
    let (pod, admin) = (Mock::plain().await, &site.cluster.admin);
    let check = async |path: String| {
        let refusal = admin.get(&format!("{path}/proxy/")).send().await.expect(400).json();
        assert_eq!(text(&refusal, "message"), "address not allowed");
        assert!(site.upgrade(&format!("GET {path}/proxy/"), "chat", "").await.0.starts_with("http/1.1 400"));
    };
    for host in ["127.0.0.1", "::ffff:127.0.0.1", "localhost"] {
        site.move_kubelet(&[("Hostname", host)], &kubelet).await;
        check(NODE.into()).await;
        check(format!("{NODE}:{}", pod.port)).await;
    }
    site.move_pod("127.0.0.1").await;
    check(format!("{POD}:{}", pod.port)).await;
    assert!(kubelet.is_undisturbed() && pod.is_undisturbed());
}

#[tokio::test]
async fn a_target_must_be_well_formed_and_have_an_endpoint() {
    let (site, _) = Site::usual().await;
    let (admin, namespace) = (&site.cluster.admin, "/api/v1/namespaces/default");
    let service = value!({"metadata": {"name": "s"}, "spec": {"ports": vec![value!({"port": 80})]}});
    admin.create(&format!("{namespace}/services"), &service).await;
    let refusal = admin.get(&format!("{namespace}/services/s/proxy/")).send().await.expect(404).json();
    assert_eq!(text(&refusal, "details.kind"), "services");
    admin.create(&format!("{namespace}/endpoints"), &value!({"metadata": {"name": "s"}})).await;
    for (target, code, message) in [
        ("services/s:80", 503, "no endpoints available for service \"s:80\""),
        ("services/s:81", 503, "no service port 81"),
        ("services/ftp:s:80", 400, "invalid service request"),
        ("services/absent", 404, "services \"absent\" not found"),
        ("pods/:80", 400, "invalid pod request"),
        ("pods/p", 400, "address not allowed"),
    ] {
        let refusal = admin.get(&format!("{namespace}/{target}/proxy/")).send().await.expect(code).json();
        assert!(text(&refusal, "message").starts_with(message), "{target}");
    }
}
