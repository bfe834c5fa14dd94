//! Which credential of a request counts, and whom it may go on to act as.

use keelson_registry::Backend;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::headers::tests::headers;
use super::*;
use crate::{Authorizer, FrontProxyConfig};

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = params(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn credentials_in_order() {
    let [clients, proxies, strangers] = ["clients", "proxies", "strangers"].map(authority);
    let files = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(files.path().join(name), text).unwrap();
        Some(files.path().join(name))
    };
    let config = AuthenticationConfig {
        client_ca_files: Vec::from_iter(file("clients", &clients.pem())),
        token_file: file("tokens", "t,tom,1\nroot,root,0,system:masters"),
        front_proxy: FrontProxyConfig {
            client_ca_file: file("proxies", &proxies.pem()),
            allowed_names: vec!["proxy".into()],
            username_headers: vec!["Who".into()],
            group_headers: vec!["In".into()],
            extra_header_prefixes: vec!["With-".into()],
            ..FrontProxyConfig::default()
        },
        ..AuthenticationConfig::default()
    };
    let objects = Objects::open(Backend::Memory).unwrap();
    let reloader = keelson_config::Reloader::default();
    let (authenticator, authorizer) = (
        Authenticator::new(&config, &objects, &reloader).unwrap(),
        Authorizer::new(&Default::default(), &objects, &reloader).unwrap(),
    );

    let (token, root, who) =
        (("authorization", "Bearer t"), ("authorization", "Bearer root"), ("who", "wendy"));
    let (as_ann, as_dev) = (("impersonate-user", "ann"), ("impersonate-group", "dev"));
    let as_robot = ("impersonate-user", "system:serviceaccount:a:robot");
    let cases: [(_, &[_], _); 15] = [
        (None, &[], "anonymous unauthenticated"),
        (None, &[("authorization", "Bearer wrong")], "401"),
        (None, &[token, who, ("x-remote-user", "x"), ("x-remote-extra-a", "x")], "tom authenticated"),
        (Some((&clients, "cleo")), &[token], "cleo authenticated"),
        (Some((&clients, "proxy")), &[who], "proxy authenticated"),
        (Some((&strangers, "sam")), &[], "401"),
        (Some((&strangers, "sam")), &[token], "tom authenticated"),
        (
            Some((&proxies, "proxy")),
            &[token, who, ("in", "ops"), ("with-A%2Fb", "c")],
            "wendy ops authenticated a/b=c",
        ),
        (Some((&proxies, "proxy")), &[], "401"),
        (Some((&proxies, "other")), &[who], "401"),
        (None, &[token, as_ann], "403"),
        (None, &[root, as_dev], "400"),
        (None, &[root, as_ann, as_dev, ("impersonate-extra-a", "b")], "ann dev authenticated a=b"),
        (None, &[root, as_robot], "serviceaccount:a:robot serviceaccounts serviceaccounts:a authenticated"),
        (None, &[root, ("impersonate-user", "system:anonymous")], "anonymous unauthenticated"),
    ];
    for (certificate, lines, expected) in cases {
        let sign = |(issuer, name): (&CertifiedIssuer<'_, KeyPair>, _)| {
            CertificateDer::from(params(name).signed_by(&KeyPair::generate().unwrap(), issuer).unwrap())
        };
        let (peer, mut headers) = (authenticator.peer(certificate.map(sign).as_slice()), headers(lines));
        let user = match authenticator.authenticate(&peer, "/", &mut headers, &Warnings::default()).await {
            Ok(user) => authorizer.impersonate(user, &mut headers).await,
            failure => failure,
        };
        assert_eq!(
            user.map_or_else(|status| status.code.to_string(), |user| describe(&user)),
            expected,
            "{lines:?}"
        );
        assert!(headers.is_empty(), "{headers:?}");
    }

    let offer = ("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.cm9vdA, chat");
    let mut headers = headers(&[token, ("upgrade", "websocket"), offer]);
    let user = authenticator
        .authenticate(&Default::default(), "/", &mut headers, &Warnings::default())
        .await
        .unwrap();
    assert_eq!((&*user.name, headers[offer.0].as_bytes()), ("tom", &b"chat"[..]));
}

fn describe(user: &UserInfo) -> String {
    let extra = user.extra.iter().filter(|(key, _)| *key != crate::identity::CREDENTIAL_ID);
    let extra = extra.map(|(key, values)| format!("{key}={}", values.join(",")).into());
    let words: Vec<Str> = [&user.name].into_iter().chain(&user.groups).cloned().chain(extra).collect();
    words.join(" ").replace("system:", "")
}
