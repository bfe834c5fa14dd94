//! Webhooks that are slow, or answer nonsense.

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
