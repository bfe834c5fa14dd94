//! A mutating webhook on loopback that changes one label of each ConfigMap.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use keelson_object::{Value, json, value};
use rcgen::CertifiedKey;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

/// What the label `app` becomes.
pub(super) const LABEL: &str = "mutated";

/// It stops when it is dropped.
pub(super) struct Webhook {
    url: String,
    certificate: String,
    _serving: JoinSet<()>,
}

impl Webhook {
    pub(super) async fn start() -> Result<Self> {
        let CertifiedKey { cert, signing_key } =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let config = rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![cert.der().clone()], signing_key.into())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("https://{}/", listener.local_addr()?);
        let serving = [serve(listener, TlsAcceptor::from(Arc::new(config)))].into_iter().collect();
        Ok(Self { url, certificate: cert.pem(), _serving: serving })
    }

    pub(super) fn configuration(&self) -> Value {
        value!({
            "metadata": {"name": "bench"},
            "webhooks": [{
                "name": "label.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": &self.url, "caBundle": BASE64_STANDARD.encode(&self.certificate)},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "bench"}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            }],
        })
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let tls = tls.clone();
        connections.spawn(async move {
            stream.set_nodelay(true)?;
            let stream = TokioIo::new(tls.accept(stream).await?);
            anyhow::Ok(http1::Builder::new().serve_connection(stream, service_fn(review)).await?)
        });
    }
}

async fn review(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let review = json::parse(&request.into_body().collect().await?.to_bytes())?;
    let patch = value!([{"op": "replace", "path": "/metadata/labels/app", "value": LABEL}]);
    let answer = value!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "response": {
            "uid": review.at(["request", "uid"]), "allowed": true,
            "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(json::to_vec(&patch)),
        },
    });
    Ok(Response::builder().header("content-type", "application/json").body(json::to_vec(&answer).into())?)
}
