//! Service account tokens that another process signs.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use keelson_object::value;
use prost::Message;
use prost::encoding::{bytes::encode as field, int64};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use tokio::net::UnixListener;

use crate::harness::{Cluster, Protocol, text};

const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";

struct Signer {
    id: &'static str,
    key: KeyPair,
    /// What it puts in a token's header.
    claimed_id: &'static str,
}

impl Signer {
    fn new(id: &'static str) -> Self {
        Self { id, key: KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap(), claimed_id: id }
    }

    fn answer(&self, method: &str, request: &[u8]) -> Vec<u8> {
        let mut answer = Vec::new();
        match method.strip_prefix("/v1.ExternalJWTSigner/").unwrap() {
            "Metadata" => int64::encode(1, &900, &mut answer),
            "FetchKeys" => {
                let mut key = self.id.to_owned().encode_to_vec();
                field(2, &self.key.subject_public_key_info(), &mut key);
                field(1, &key, &mut answer);
                int64::encode(3, &3600, &mut answer);
            }
            _ => {
                let header =
                    BASE64.encode(format!(r#"{{"alg":"RS256","kid":"{}","typ":"JWT"}}"#, self.claimed_id));
                let signed = format!("{header}.{}", String::decode(request).unwrap());
                let signature = BASE64.encode(self.key.sign(signed.as_bytes()).unwrap());
                field(1, &header.into_bytes(), &mut answer);
                field(2, &signature.into_bytes(), &mut answer);
            }
        }
        [&[0][..], &(answer.len() as u32).to_be_bytes(), &answer].concat()
    }
}

async fn serve(listener: UnixListener, signer: Arc<Mutex<Signer>>) {
    let service = service_fn(|request: Request<Incoming>| {
        let signer = signer.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let answer = Bytes::from(signer.lock().unwrap().answer(head.uri.path(), &body[5..]));
            let status = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            Ok::<_, Infallible>(Response::new(
                Full::new(answer).with_trailers(std::future::ready(Some(Ok(status)))),
            ))
        }
    });
    let socket = TokioIo::new(listener.accept().await.unwrap().0);
    _ = http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service).await;
}

#[tokio::test]
async fn tokens_follow_the_keys_of_an_external_signer() {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("socket");
    let signer = Arc::new(Mutex::new(Signer::new("first")));
    tokio::spawn(serve(UnixListener::bind(&socket).unwrap(), signer.clone()));
    let mut cluster =
        Cluster::start(&[&format!("--service-account-signing-endpoint={}", socket.display())]).await;
    cluster.endpoint.identity = None;
    let (admin, bearer) = (&cluster.admin, cluster.endpoint.connect(Protocol::Http2).await);
    admin.create(ACCOUNTS, &value!({"metadata": {"name": "a"}})).await;
    let ask = || admin.request("POST", &format!("{ACCOUNTS}/a/token")).body("{}").send();
    let show = |answer: &_| {
        bearer.get("/api").header("authorization", &format!("Bearer {}", text(answer, "status.token"))).send()
    };

    let old = ask().await.expect(201).json();
    assert_eq!(old.at(["spec", "expirationSeconds"]), Some(&value!(900)));
    show(&old).await.expect(200);

    *signer.lock().unwrap() = Signer::new("second");
    show(&ask().await.expect(201).json()).await.expect(200);
    show(&old).await.expect(401);
    let published = admin.get("/openid/v1/jwks").send().await.expect(200).json();
    assert_eq!(text(&published.get("keys").unwrap().as_list().unwrap()[0], "kid"), "second");

    signer.lock().unwrap().claimed_id = "unlisted";
    ask().await.expect(500);
}
