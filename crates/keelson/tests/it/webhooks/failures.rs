//! Webhooks that are slow, or answer nonsense.

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::*;

const FAILED: &str = r#"failed calling webhook "main.example.com""#;

#[tokio::test]
async fn nonsense_is_left_to_the_failure_policy() {
    type Misbehaviour = fn(Review);
    let table: [(Misbehaviour, &str); 10] = [
        (|review| review.call.reply(503, &[], "busy"), "busy"),
        (|review| review.call.reply(307, &[("location", "/other")], ""), "redirect"),
        (|review| review.call.reply(200, &[], "<html>"), "not an AdmissionReview"),
        (|review| review.call.reply(200, &[], "{}"), "absent"),
        (|review| review.call.reply(200, &[], &" ".repeat(17 << 20)), "longer than"),
        (|review| _ = review.respond("uid: other"), "response.uid"),
        (|review| _ = review.respond("allowed: sure"), "not an AdmissionReview"),
        (|review| _ = review.respond("patch: W10="), "patchType"),
        (|review| _ = review.respond(&patching("{op: add}")), "array of operations"),
        (drop, "127.0.0.1"),
    ];
    let (site, mut mock) = Site::start(&[]).await;
    for policy in ["Fail", "Ignore"] {
        site.configure(MUTATING, &[("main", &format!("failurePolicy: {policy}"))]).await;
        for (misbehave, cause) in table {
            let (answer, ()) =
                tokio::join!(site.try_write(), async { misbehave(Review::next(&mut mock).await) });
            match policy {
                "Fail" => assert_refused(answer, 500, &[FAILED, cause]),
                _ => assert_eq!(answer.code, 201, "{cause}"),
            }
            assert!(mock.is_undisturbed());
        }
    }
}

#[tokio::test]
async fn a_silent_webhook_holds_up_only_its_own_requests() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(VALIDATING, &[("main", "timeoutSeconds: 2")]).await;
    let (answer, _unanswered) = tokio::join!(site.try_write(), async {
        let review = Review::next(&mut mock).await;
        site.send("POST", "/api/v1/namespaces/default/secrets", "{metadata: {name: a}}").await.expect(201);
        review
    });
    assert_refused(answer, 500, &[FAILED, "no answer within 2s"]);
    site.configure(VALIDATING, &[]).await;
    site.try_write().await.expect(201);
}

#[tokio::test]
async fn hanging_up_ends_an_answer_only_if_it_states_no_length() {
    let (listener, authority) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Authority::new());
    let (certificate, key) = authority.issue("127.0.0.1");
    let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions();
    let tls = tls
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let tls = TlsAcceptor::from(std::sync::Arc::new(tls.unwrap()));
    let site =
        Site { cluster: Cluster::start(&[]).await, authority, port: listener.local_addr().unwrap().port() };
    site.configure(VALIDATING, &[("main", "admissionReviewVersions: [v1beta1]")]).await;

    for (header, code) in [("", 201), ("Content-Length: 99\r\n", 500)] {
        let (answer, ()) = tokio::join!(site.try_write(), async {
            let mut stream = tls.accept(listener.accept().await.unwrap().0).await.unwrap();
            let mut request = Vec::new();
            while !request.ends_with(b"}\n") {
                request.push(stream.read_u8().await.unwrap());
            }
            let answer = format!("HTTP/1.0 200 OK\r\n{header}\r\n{}", r#"{"response":{"allowed":true}}"#);
            stream.write_all(answer.as_bytes()).await.unwrap();
            stream.flush().await.unwrap();
        });
        answer.expect(code);
    }
}

#[tokio::test]
async fn a_busy_webhook_is_asked_again_if_it_says_when() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(VALIDATING, &[("main", "timeoutSeconds: 30")]).await;
    let (answer, _) = tokio::join!(site.try_write(), async {
        mock.next().await.reply(429, &[("retry-after", "0")], "");
        mock.next().await.reply(503, &[("retry-after", "0")], "");
        Review::next(&mut mock).await.respond("")
    });
    answer.expect(201);

    for (seconds, calls) in [("0", 11), ("30", 1), ("soon", 1)] {
        let (answer, ()) = tokio::join!(site.try_write(), async {
            for _ in 0..calls {
                mock.next().await.reply(429, &[("retry-after", seconds)], "");
            }
        });
        assert_refused(answer, 500, &["main.example.com", "429"]);
    }
}
