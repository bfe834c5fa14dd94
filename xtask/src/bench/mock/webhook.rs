//! A mutating webhook that changes one label of each ConfigMap.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use keelson_object::{Value, json, value};

use super::{Body, Mock};
use crate::bench::objects::NAMESPACE;

/// What the label `app` becomes.
pub(crate) const LABEL: &str = "mutated";

/// Gives its configuration too.
pub(in crate::bench) fn start() -> Result<(Mock, Value)> {
    let mock = Mock::start(b"http/1.1", review)?;
    let configuration = value!({
        "metadata": {"name": "bench"},
        "webhooks": [{
            "name": "label.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": mock.url(), "caBundle": BASE64_STANDARD.encode(mock.certificate.pem())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        }],
    });
    Ok((mock, configuration))
}

async fn review(request: Request<Incoming>) -> Result<Response<Body>> {
    let review = json::parse(&request.into_body().collect().await?.to_bytes())?;
    let patch = value!([{"op": "replace", "path": "/metadata/labels/app", "value": LABEL}]);
    let answer = value!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "response": {
            "uid": review.at(["request", "uid"]), "allowed": true,
            "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(json::to_vec(&patch)),
        },
    });
    super::answer("application/json", json::to_vec(&answer))
}
