//! OpenAPI: one version 2 document, and a version 3 document for each group and version.
//!
//! Each is written when it is first asked for, and then kept compressed.

mod document;
mod gnostic;
mod operations;
mod parameters;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, LOCATION, VARY};
use http::{HeaderValue, Method, StatusCode};
use keelson_kinds::Resource;
use keelson_object::{Reason, Status, Value, json, value};
use keelson_types::openapi::{Definitions, Dialect};

use crate::discovery::groups::{Derived, Group};
use crate::etag::Etag;
use crate::exchange::{Exchange, no_such_path, wrong_method};
use crate::gzip;
use crate::response::{self, Response};
use operations::Operation;

/// The paths that `/` lists.
pub(crate) const PATHS: &[&str] = &["/openapi/v2", "/openapi/v3", "/openapi/v3/"];

#[derive(Default)]
pub(crate) struct OpenApi(Derived<Library>);

struct Library {
    v2: Arc<Document>,
    /// By the path that each describes, such as `/apis/apps/v1`.
    v3: BTreeMap<String, Arc<Document>>,
}

struct Document {
    dialect: Dialect,
    operations: Vec<Arc<[Operation]>>,
    etag: Etag,
    json: Gzipped,
    protobuf: Gzipped,
}

type Gzipped = OnceLock<Result<Bytes, Status>>;

#[derive(Clone, Copy)]
enum Encoding {
    Json,
    Protobuf,
}

impl OpenApi {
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
        let library = self.0.get(resources, Library::new);
        let document = match path {
            "v3" => return Some(Ok(library.index())),
            "v2" => Some(&library.v2),
            _ => path.strip_prefix("v3").and_then(|described| library.v3.get(described)),
        };
        Some(match document {
            Some(document) => document.respond(exchange).await,
            None => Err(no_such_path()),
        })
    }
}

impl Library {
    fn new(groups: &[Group]) -> Self {
        let mut sections = BTreeMap::<_, Arc<[_]>>::new();
        for operation in operations::fixed().into_iter().chain(groups.iter().map(operations::of_group)) {
            sections.insert(operation.path.trim_end_matches('/').to_owned(), [operation].into());
        }
        for group in groups {
            for version in &group.versions {
                sections.insert(group.path_of(version), operations::of_version(group, version).into());
            }
        }
        Self {
            v2: Document::new(Dialect::V2, sections.values().cloned().collect()),
            v3: sections
                .into_iter()
                .map(|(path, section)| (path, Document::new(Dialect::V3, vec![section])))
                .collect(),
        }
    }

    fn index(&self) -> Response {
        let links = self.v3.iter().map(|(path, document)| {
            let link = document.link(&format!("/openapi/v3{path}"));
            (path.trim_start_matches('/'), value!({"serverRelativeURL": link}))
        });
        let index = value!({"paths": Value::Map(links.collect())});
        // Stock gives it this type.
        response::bytes(StatusCode::OK, "text/plain; charset=utf-8", json::to_vec(&index))
    }
}

impl Document {
    /// The tag comes from what the document is made of, so that the index needs none to be written.
    fn new(dialect: Dialect, operations: Vec<Arc<[Operation]>>) -> Arc<Self> {
        static BUILD: LazyLock<Etag> =
            LazyLock::new(|| Etag::of((env!("CARGO_PKG_VERSION"), Definitions::packed())));
        let etag = Etag::of((BUILD.as_str(), &operations));
        Arc::new(Self { dialect, operations, etag, json: OnceLock::new(), protobuf: OnceLock::new() })
    }

    fn link(&self, path: &str) -> String {
        format!("{path}?hash={}", self.etag.as_str())
    }

    async fn respond(self: &Arc<Self>, exchange: &Exchange<'_>) -> Result<Response, Status> {
        let (encoding, media_type) = self.negotiate(exchange)?;
        let hash = exchange.query.get("hash").filter(|hash| !hash.is_empty());
        if hash.is_some_and(|hash| hash != self.etag.as_str()) {
            let location = HeaderValue::try_from(self.link(exchange.path)).map_err(Status::internal)?;
            let mut moved = response::empty(StatusCode::MOVED_PERMANENTLY);
            moved.headers_mut().insert(LOCATION, location);
            return Ok(moved);
        }
        let mut response = match self.etag.not_modified(exchange) {
            Some(response) => response,
            None => from_gzipped(self.gzipped(encoding).await?, media_type, exchange)?,
        };
        self.etag.label(&mut response);
        if hash.is_some() {
            // The hash is in the URL, so a client need never ask again.
            let forever = HeaderValue::from_static("public, immutable, max-age=31536000");
            response.headers_mut().insert(CACHE_CONTROL, forever);
        }
        Ok(response)
    }

    fn negotiate(&self, exchange: &Exchange<'_>) -> Result<(Encoding, &'static str), Status> {
        const JSON: &str = "application/json";
        let protobuf = match self.dialect {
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

    async fn gzipped(self: &Arc<Self>, encoding: Encoding) -> Result<Bytes, Status> {
        if let Some(written) = self.slot(encoding).get() {
            return written.clone();
        }
        let document = self.clone();
        let write = move || document.slot(encoding).get_or_init(|| document.write(encoding)).clone();
        tokio::task::spawn_blocking(write).await.map_err(Status::internal)?
    }

    fn slot(&self, encoding: Encoding) -> &Gzipped {
        match encoding {
            Encoding::Json => &self.json,
            Encoding::Protobuf => &self.protobuf,
        }
    }

    fn write(&self, encoding: Encoding) -> Result<Bytes, Status> {
        let operations: Vec<_> = self.operations.iter().flat_map(|section| section.iter()).collect();
        let document = document::write(&operations, self.dialect)?;
        let plain = match encoding {
            Encoding::Json => json::to_vec(&document),
            Encoding::Protobuf => gnostic::encode(&document, self.dialect)?,
        };
        compress(&plain).map_err(Status::internal)
    }
}

fn compress(plain: &[u8]) -> io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(plain)?;
    Ok(encoder.finish()?.into_boxed_slice().into())
}

fn from_gzipped(
    gzipped: Bytes,
    media_type: &'static str,
    exchange: &Exchange<'_>,
) -> Result<Response, Status> {
    if !gzip::is_accepted(exchange.header(ACCEPT_ENCODING)) {
        let mut plain = Vec::new();
        GzDecoder::new(&gzipped[..]).read_to_end(&mut plain).map_err(Status::internal)?;
        return Ok(response::bytes(StatusCode::OK, media_type, plain));
    }
    let mut response = response::bytes(StatusCode::OK, media_type, gzipped);
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
    Ok(response)
}
