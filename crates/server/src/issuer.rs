//! Serves the documents with which other services verify service account tokens.

use std::net::SocketAddr;

use bytes::Bytes;
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method, StatusCode};
use keelson_auth::Authenticator;
use keelson_object::{Reason, Status};

use crate::exchange::{Exchange, unrouted, wrong_method};
use crate::response::{self, Response};

const KEY_SET_PATH: &str = "/openid/v1/jwks";

/// Each document's path, media type and text. There are none if the issuer cannot be discovered.
pub(crate) struct Issuer(Vec<(&'static str, &'static str, Bytes)>);

impl Issuer {
    pub(crate) fn new(authenticator: &Authenticator, advertised: SocketAddr) -> Self {
        let documents = authenticator.issuer_documents(&format!("https://{advertised}{KEY_SET_PATH}"));
        Self(documents.map_or_else(Vec::new, |documents| {
            vec![
                ("/.well-known/openid-configuration", "application/json", documents.configuration.into()),
                (KEY_SET_PATH, "application/jwk-set+json", documents.key_set.into()),
            ]
        }))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(path, ..)| path.to_string())
    }

    pub(crate) fn respond(&self, exchange: &Exchange<'_>) -> Option<Result<Response, Status>> {
        let (_, media_type, text) =
            self.0.iter().find(|(path, ..)| *path == exchange.path.trim_end_matches('/'))?;
        if exchange.method != Method::GET {
            return Some(Err(wrong_method()));
        }
        if !exchange.accept().iter().any(|clause| clause.matches(media_type)) {
            return Some(Err(unrouted(
                Reason::NotAcceptable,
                format_args!("only {media_type} can be returned"),
            )));
        }
        let mut response = response::bytes(StatusCode::OK, media_type, text.clone());
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
        Some(Ok(response))
    }
}
