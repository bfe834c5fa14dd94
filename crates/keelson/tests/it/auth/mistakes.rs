//! What stops the start.

use keelson::{Config, LocalCluster};

use super::{Folder, config_file};

pub(super) async fn refusal(flags: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let started = async {
        let config = Config::from_flags(["--secure-port=0"].iter().chain(flags))?;
        LocalCluster::start(&directory, config.in_memory()).await
    };
    started.await.err().unwrap_or_else(|| panic!("it started with {flags:?}")).to_string()
}

#[tokio::test]
async fn flags_that_do_not_go_together() {
    for (flags, expected) in [
        ("--oidc-client-id=a", "give both"),
        ("--oidc-client-id=a --oidc-issuer-url=http://127.0.0.1:1", "must be an https URL"),
        ("--oidc-client-id=a --authentication-config=a", "the --oidc-* flags are given too"),
        ("--oidc-signing-algs=HS256", "give one of RS256"),
        ("--authorization-mode=ABAC", "--authorization-policy-file: the mode ABAC needs it"),
        ("--authorization-webhook-config-file=a", "it needs the mode Webhook"),
        ("--authorization-mode=RBAC --authorization-config=a", "give only the file, or only the flags"),
        ("--tls-cipher-suites=TLS_RSA_WITH_AES_128_CBC_SHA", "none of these suites is offered"),
        ("--tls-cipher-suites=AES", "no suite named"),
        ("--tls-sni-cert-key=a.crt", "give a.crt,a.key"),
        ("--client-crl-file=/dev/null", "there is no revocation list in it"),
    ] {
        let error = refusal(&flags.split(' ').collect::<Vec<_>>()).await;
        assert!(error.contains(expected), "{flags}: {error}");
    }
}

#[tokio::test]
async fn a_mistake_in_a_file_is_named() {
    let issuer = "issuer: {url: 'https://127.0.0.1:1', audiences: [a]}";
    let mapped = |mappings| format!("jwt: [{{{issuer}, claimMappings: {{{mappings}}}}}]");
    let webhook = |fields| {
        let connection = "connectionInfo: {type: KubeConfigFile, kubeConfigFile: /none}";
        format!(
            "authorizers: [{{type: Webhook, name: a, webhook: {{{connection}, subjectAccessReviewVersion: v1, {fields}}}}}]"
        )
    };
    let authentication = [
        (mapped("username: {claim: sub}"), "jwt[0].claimMappings.username.prefix is required"),
        (mapped("username: {expression: claims.email}"), "must use claims.email_verified"),
        (mapped("username: {expression: 'claims.'}"), "username.expression does not compile"),
        (
            mapped("username: {expression: claims.a}, extra: [{key: a.k8s.io/b}]"),
            "extra[0].key may not be under k8s.io",
        ),
        (format!("jwt: [{{{issuer}}}, {{{issuer}}}]"), "jwt[1].issuer.url repeats an earlier one"),
        ("jwt: [{issuer: {url: 'https://127.0.0.1:1', audiences: [a, b]}}]".into(), "must be MatchAny"),
        ("anonymous: {conditions: [{path: /}]}".into(), "anonymous.conditions may be set only if"),
        ("jwts: []".into(), "jwts is an unknown field"),
    ];
    let authorization = [
        ("authorizers: []".into(), "authorizers must name at least one"),
        ("authorizers: [{type: RBAC, name: a}, {type: RBAC, name: b}]".into(), "authorizers[1].type repeats"),
        (webhook("timeout: 31s"), "webhook.timeout must be more than 0s"),
        (webhook("timeout: 1s"), "failurePolicy must be one of NoOpinion, Deny"),
        (webhook("matchConditions: [{expression: request.user}]"), "expression must evaluate to bool"),
    ];
    let folder = Folder::new();
    for (kind, cases) in [("Authentication", &authentication[..]), ("Authorization", &authorization)] {
        for (fields, expected) in cases {
            let flag = folder.flag(&format!("{}-config", kind.to_lowercase()), &config_file(kind, fields));
            let error = refusal(&[&flag]).await;
            assert!(error.contains(expected) && error.contains(flag.split_once('=').unwrap().1), "{error}");
        }
    }
}
