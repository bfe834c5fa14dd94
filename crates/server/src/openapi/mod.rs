//! OpenAPI: one version 2 document, and a version 3 document for each group and version.
//!
//! Each is written when it is first asked for, and then kept compressed. A change to a custom
//! resource rewrites only its own group and version.

mod custom;
mod document;
mod gnostic;
mod history;
mod library;
mod operations;
mod packed;
mod parameters;
mod remote;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, LOCATION, VARY};
use http::{HeaderValue, Method, StatusCode};
use keelson_kinds::{Gates, Resource};
use keelson_object::{Reason, Status, Value, json, value};
use keelson_registry::Aggregator;
use keelson_types::openapi::Dialect;
use library::{Encoding, Library, Section};

use crate::discovery::groups::Derived;
use crate::etag::Etag;
use crate::exchange::{Exchange, no_such_path, wrong_method};
use crate::gzip;
use crate::overlay::Overlay;
use crate::response::{self, Response};

/// The paths that `/` lists.
pub(crate) const PATHS: &[&str] = &["/openapi/v2", "/openapi/v3", "/openapi/v3/"];

#[derive(Default)]
pub(crate) struct OpenApi {
    gates: Gates,
    own: Derived<Library>,
    merged: Overlay<Library>,
}

#[derive(Clone)]
enum Document {
    V2(Arc<Library>),
    V3(Arc<Section>),
}

impl OpenApi {
    pub(crate) fn new(gates: Gates, aggregator: &Aggregator) -> Self {
        Self { gates, own: Derived::default(), merged: Overlay::new(aggregator) }
    }

    /// `None` if the path is not under `/openapi/`.
    pub(crate) async fn respond(
        &self,
        resources: &[Arc<Resource>],
        exchange: &Exchange<'_>,
    ) -> Option<Result<Response, Status>> {
        let path = exchange.path.strip_prefix("/openapi/")?;
        if !matches!(*exchange.method, Method::GET | Method::HEAD) {
            return Some(Err(wrong_method()));
        }
        let library = self.merged.get(
            self.own.get(resources, |groups, previous| Library::new(groups, self.gates, previous)),
            |own, directory| own.with_remote(directory),
        );
        let document = match path {
            "v3" => return Some(Ok(index(&library))),
            "v2" => Some(Document::V2(library)),
            _ => {
                path.strip_prefix("v3").and_then(|path| library.sections.get(path)).cloned().map(Document::V3)
            }
        };
        Some(match document {
            Some(document) => document.respond(exchange).await,
            None => Err(no_such_path()),
        })
    }
}

fn index(library: &Library) -> Response {
    let own = library
        .sections
        .iter()
        .map(|(path, section)| (path, link(&format!("/openapi/v3{path}"), &section.etag)));
    let mut links: BTreeMap<_, _> = own.collect();
    links.extend(library.remote.links.iter().map(|(path, link)| (path, link.to_string())));
    let links = links
        .into_iter()
        .map(|(path, link)| (path.trim_start_matches('/'), value!({"serverRelativeURL": link})));
    let index = value!({"paths": Value::Map(links.collect())});
    // Stock gives it this type.
    response::bytes(StatusCode::OK, "text/plain; charset=utf-8", json::to_vec(&index))
}

fn link(path: &str, etag: &Etag) -> String {
    format!("{path}?hash={}", etag.as_str())
}

impl Document {
    async fn respond(&self, exchange: &Exchange<'_>) -> Result<Response, Status> {
        let (dialect, etag) = match self {
            Self::V2(library) => (Dialect::V2, &library.v2_etag),
            Self::V3(section) => (Dialect::V3, &section.etag),
        };
        let (encoding, media_type) = Self::negotiate(dialect, exchange)?;
        let hash = exchange.query.get("hash").filter(|hash| !hash.is_empty());
        if hash.is_some_and(|hash| hash != etag.as_str()) {
            let location = HeaderValue::try_from(link(exchange.path, etag)).map_err(Status::internal)?;
            let mut moved = response::empty(StatusCode::MOVED_PERMANENTLY);
            moved.headers_mut().insert(LOCATION, location);
            return Ok(moved);
        }
        let mut response = match etag.not_modified(exchange) {
            Some(response) => response,
            None => {
                let (document, takes_gzip) =
                    (self.clone(), gzip::is_accepted(exchange.header(ACCEPT_ENCODING)));
                let write = move || from_gzipped(document.gzipped(encoding)?, media_type, takes_gzip);
                tokio::task::spawn_blocking(write).await.map_err(Status::internal)??
            }
        };
        etag.label(&mut response);
        if hash.is_some() {
            // The hash is in the URL, so a client need never ask again.
            let forever = HeaderValue::from_static("public, immutable, max-age=31536000");
            response.headers_mut().insert(CACHE_CONTROL, forever);
        }
        Ok(response)
    }

    fn negotiate(dialect: Dialect, exchange: &Exchange<'_>) -> Result<(Encoding, &'static str), Status> {
        const JSON: &str = "application/json";
        let protobuf = match dialect {
            Dialect::V2 => "application/com.github.proto-openapi.spec.v2.v1.0+protobuf",
            Dialect::V3 => "application/com.github.proto-openapi.spec.v3.v1.0+protobuf",
        };
        let chosen = exchange.accept().iter().find_map(|clause| {
            if clause.matches(JSON) {
                return Some((Encoding::Json, JSON));
            }
            // Clients ask with an `@` that a media type may not have.
            (clause.media_type.replace('@', ".") == protobuf).then_some((Encoding::Protobuf, protobuf))
        });
        chosen.ok_or_else(|| {
            Status::new(
                Reason::NotAcceptable,
                format_args!("only these media types can be returned: {JSON}, {protobuf}"),
            )
        })
    }

    fn gzipped(&self, encoding: Encoding) -> Result<Bytes, Status> {
        match self {
            Self::V2(library) => library.v2(encoding),
            Self::V3(section) => section.v3(encoding),
        }
    }
}

fn from_gzipped(gzipped: Bytes, media_type: &'static str, takes_gzip: bool) -> Result<Response, Status> {
    if !takes_gzip {
        let mut plain = Vec::new();
        GzDecoder::new(&gzipped[..]).read_to_end(&mut plain).map_err(Status::internal)?;
        return Ok(response::bytes(StatusCode::OK, media_type, plain));
    }
    let mut response = response::bytes(StatusCode::OK, media_type, gzipped);
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
    Ok(response)
}
