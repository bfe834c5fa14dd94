//! Serves the documents with which other services verify service account tokens.

use std::sync::Arc;

use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method, StatusCode};
use keelson_auth::Authenticator;
use keelson_object::{Reason, Status};

use crate::exchange::{Exchange, unrouted, wrong_method};
use crate::response::{self, Response};

const CONFIGURATION_PATH: &str = "/.well-known/openid-configuration";
const KEY_SET_PATH: &str = "/openid/v1/jwks";

/// The documents are made for each request, since an external signer's keys change.
pub(crate) struct Issuer {
    authenticator: Arc<Authenticator>,
    key_set_url: String,
}

impl Issuer {
    pub(crate) fn new(authenticator: Arc<Authenticator>, external_address: &str) -> Self {
        Self { authenticator, key_set_url: format!("https://{external_address}{KEY_SET_PATH}") }
    }

    /// There are none if the issuer cannot be discovered.
    pub(crate) fn paths(&self) -> impl Iterator<Item = String> {
        let documents = self.authenticator.issuer_documents(&self.key_set_url);
        documents.into_iter().flat_map(|_| [CONFIGURATION_PATH, KEY_SET_PATH].map(String::from))
    }

    pub(crate) fn respond(&self, exchange: &Exchange<'_>) -> Option<Result<Response, Status>> {
        let documents = || self.authenticator.issuer_documents(&self.key_set_url);
        let (media_type, text) = match exchange.path.trim_end_matches('/') {
            CONFIGURATION_PATH => ("application/json", documents()?.configuration),
            KEY_SET_PATH => ("application/jwk-set+json", documents()?.key_set),
            _ => return None,
        };
        if exchange.method != Method::GET {
            return Some(Err(wrong_method()));
        }
        if !exchange.accept().iter().any(|clause| clause.matches(media_type)) {
            return Some(Err(unrouted(
                Reason::NotAcceptable,
                format_args!("only {media_type} can be returned"),
            )));
        }
        let mut response = response::bytes(StatusCode::OK, media_type, text);
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
        Some(Ok(response))
    }
}
