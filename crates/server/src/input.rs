//! Reads and decodes request bodies.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use keelson_object::protobuf::{self, Envelope};
use keelson_object::{DecodeError, Decoded, Findings, Reason, Schema, Status, Value, json, yaml};
use keelson_registry::{BodyType, DeleteOptions, FieldValidation, PatchType, Request};
use keelson_types::meta::v1 as meta;

use crate::exchange::{Exchange, unrouted};
use crate::media::{Clause, Format};
use crate::record::clipped;

const MAX_BODY_BYTES: usize = 3 << 20;

pub(crate) async fn read(body: &mut Incoming) -> Result<Bytes, Status> {
    let whole = keelson_client::read_body(body, MAX_BODY_BYTES).await.map_err(|error| match error {
        keelson_client::Error::TooLarge(limit) => Status::too_large(format_args!("limit is {limit}")),
        error => Status::bad_request(format_args!("the body cannot be read: {error}")),
    })?;
    keelson_registry::make_way_for(whole.len()).await;
    Ok(whole)
}

/// Takes in a body that was refused or not needed. Many clients send it all before they read, and
/// would see a reset connection in place of the answer.
pub(crate) async fn discard(body: Incoming) {
    const PATIENCE: Duration = Duration::from_secs(1);
    let mut body = Limited::new(body, 2 * MAX_BODY_BYTES);
    _ = tokio::time::timeout(PATIENCE, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// The encoding of a whole object.
pub(crate) fn format(exchange: &Exchange<'_>) -> Result<Format, Status> {
    let sent = Clause::parse(exchange.header(CONTENT_TYPE)).media_type;
    let format =
        Format::ALL.iter().find(|format| sent.is_empty() || sent.eq_ignore_ascii_case(format.media_type()));
    format.copied().ok_or_else(|| {
        let known = Format::list(Format::ALL);
        Status::new(Reason::UnsupportedMediaType, format_args!("the Content-Type must be one of {known}"))
    })
}

pub(crate) fn patch_type(exchange: &Exchange<'_>, request: &Request) -> Result<PatchType, Status> {
    // A custom resource's schema says nothing of how to merge strategically.
    let is_offered = |patch_type| patch_type != PatchType::Strategic || request.resource.custom().is_none();
    let offered = PatchType::MEDIA_TYPES.iter().filter(|(_, patch_type)| is_offered(*patch_type));
    let sent = Clause::parse(exchange.header(CONTENT_TYPE)).media_type;
    let found = offered.clone().find(|(media_type, _)| *media_type == sent);
    found.map(|(_, patch_type)| *patch_type).ok_or_else(|| {
        let known = offered.map(|(media_type, _)| *media_type).collect::<Vec<_>>().join(", ");
        let refuse = if request.resource.custom().is_some() { Status::new } else { unrouted };
        refuse(Reason::UnsupportedMediaType, format!("the Content-Type of a patch must be one of {known}"))
    })
}

/// The object of a create or an update, in normal form.
pub(crate) fn object(
    format: Format,
    body: &[u8],
    request: &Request,
    validation: FieldValidation,
) -> Result<Value, Status> {
    let BodyType { api_version, kind, schema } = request.body_type();
    let refuse = |why: &dyn std::fmt::Display| {
        Status::bad_request(format_args!("the body cannot be handled as a {kind} of {api_version}: {why}"))
    };
    if format == Format::Protobuf && !request.has_protobuf() {
        let message = "a custom resource must be sent as application/json or application/yaml";
        return Err(Status::new(Reason::UnsupportedMediaType, message));
    }
    let Decoded { value, findings } = decode(format, body, schema).map_err(|error| refuse(&error))?;
    if !request.has_protobuf() {
        if let Some(field) =
            ["kind", "apiVersion"].into_iter().find(|field| declared(&value, field).is_none())
        {
            return Err(refuse(&format_args!("it has no {field}")));
        }
        request.check_custom_type(&value, "kind")?;
    }
    if let Some(other) = declared(&value, "kind").filter(|sent| sent != kind) {
        return Err(refuse(&format_args!("its kind is {:?}", clipped(other))));
    }
    if let Some(other) = declared(&value, "apiVersion").filter(|sent| !request.body_type().accepts(sent)) {
        return Err(refuse(&format_args!("its apiVersion is {:?}", clipped(other))));
    }
    validation.judge(findings.iter(), &request.warnings).map_err(|why| refuse(&why))?;
    request.note_sent_empty(findings.sent_empty);
    Ok(value)
}

/// A body, if there is one, replaces the query's options. It may name any `apiVersion`.
pub(crate) fn delete_options(exchange: &Exchange<'_>, body: &[u8]) -> Result<DeleteOptions, Status> {
    if body.is_empty() {
        return DeleteOptions::from_query(&exchange.query);
    }
    let options = decode(format(exchange)?, body, &meta::DELETE_OPTIONS)?.value;
    match declared(&options, "kind") {
        None | Some("DeleteOptions") => {
            if let Some(trail) = &exchange.audit {
                trail.note_instructions(|| {
                    let mut typed = options.clone();
                    typed.ensure_map().insert("kind", "DeleteOptions");
                    // Stock shows this version, whichever was sent.
                    typed.ensure_map().insert("apiVersion", "meta.k8s.io/__internal");
                    Some(typed)
                });
            }
            DeleteOptions::from_body(&options)
        }
        Some(other) => {
            Err(Status::bad_request(format_args!("the body must be DeleteOptions, not {other:?}")))
        }
    }
}

fn decode(format: Format, body: &[u8], schema: &Schema) -> Result<Decoded, DecodeError> {
    match format {
        Format::Json => json::decode(body, schema),
        Format::Yaml => yaml::decode(body, schema),
        Format::Protobuf => {
            let Envelope { api_version, kind, message } = Envelope::open(body)?;
            let mut value = protobuf::decode(message, schema)?;
            value.ensure_map().insert("apiVersion", api_version);
            value.ensure_map().insert("kind", kind);
            Ok(Decoded { value, findings: Findings::default() })
        }
    }
}

fn declared<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object.get(field).and_then(Value::as_str).filter(|text| !text.is_empty())
}
