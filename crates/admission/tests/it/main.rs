//! Scripts of requests that pass authentication, authorization and admission on their way to a registry.

#![cfg(test)]

mod cluster;
mod image_policy;
mod quota;
mod settings;

use keelson_admission::AdmissionConfig;

use crate::cluster::Cluster;

/// Runs each paragraph of a script in a new cluster. A line is `USER VERB TARGET [BODY] [=> ANSWER]`.
///
/// - The user `token` holds the last token that was issued, and `n1` and `n2` are kubelets.
/// - A target is `RESOURCE[/NAME[/SUBRESOURCE]][?FIELD_SELECTOR]`, after `NAMESPACE:` unless that is `a`.
/// - `post`, `patch` and `delete` are carried out. Any other verb is only authorized.
/// - In a body, which is YAML, `$uid(TARGET)` and `$token` are replaced.
/// - The answer is a part of the JSON that comes back or of the audit annotations, or after `!` something
///   that is not. A failure is expected only if the answer starts with its code.
async fn check(script: &str) {
    for paragraph in script.split("\n\n") {
        run(&mut Cluster::start().await, paragraph).await;
    }
}

async fn run(cluster: &mut Cluster, paragraph: &str) {
    for line in paragraph.lines().filter(|line| !line.starts_with('#')) {
        let (request, expected) = line.split_once(" => ").unwrap_or((line, ""));
        let (code, text) = match expected.split_at_checked(3).map(|(code, text)| (code.parse::<u16>(), text))
        {
            Some((Ok(code), text)) => (code, text.trim()),
            _ => (200, expected),
        };
        let (got, answer) = match cluster.send(request).await {
            Ok(object) => (200, format!("{object} {}", cluster.audit)),
            Err(status) => (status.code, status.to_value().to_string()),
        };
        let matches = text.strip_prefix('!').map_or(answer.contains(text), |text| !answer.contains(text));
        assert!(got == code && matches, "{line}\ngot {got} {answer}");
    }
}

#[tokio::test]
async fn plugins() {
    check(include_str!("plugins.script")).await;
}

#[tokio::test]
async fn kubelets() {
    check(include_str!("kubelets.script")).await;
}

#[tokio::test]
async fn roles() {
    check(include_str!("roles.script")).await;
}

#[tokio::test]
async fn tokens() {
    check(include_str!("tokens.script")).await;
}

#[tokio::test]
async fn audit_annotations() {
    check(include_str!("audit.script")).await;
}

#[tokio::test]
async fn defaults_do_not_multiply_without_bound() {
    let defaults: Vec<_> = (0..500).map(|n| format!("example.com/resource-{n}: 1")).collect();
    let containers: Vec<_> = (0..500).map(|n| format!("{{name: c{n}, image: i}}")).collect();
    let (defaults, containers) = (defaults.join(", "), containers.join(", "));
    check(&format!(
        "admin post limitranges/l {{spec: {{limits: [{{type: Container, default: {{{defaults}}}}}]}}}}\n\
         admin post pods/p {{spec: {{containers: [{containers}]}}}} => 403 too large"
    ))
    .await;
}

#[tokio::test]
async fn always_deny() {
    let mut cluster =
        Cluster::with(&AdmissionConfig { enable: vec!["AlwaysDeny".into()], ..Default::default() }).await;
    run(
        &mut cluster,
        "admin post configmaps/x {} => 403 AlwaysDeny\nadmin delete serviceaccounts/default => 403",
    )
    .await;
}
