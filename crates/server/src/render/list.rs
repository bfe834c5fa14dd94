//! Writes a list a chunk at a time, so that a long one takes little memory and gives way to others.

use std::borrow::Cow;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::StatusCode;
use keelson_object::protobuf::{self, ListMeta};
use keelson_object::{Status, TypeMeta, Value, json, value, yaml};
use keelson_registry::{Body, Items, Listing, Served};

use super::{PARTIAL, Presenter, wrong_shape};
use crate::gzip;
use crate::media::{Format, Shape};
use crate::response::{self, Response};

/// A chunk ends with the item that takes it past this. So whatever is streamed is worth compressing.
const CHUNK_BYTES: usize = gzip::THRESHOLD;

const ITEMS_MEASURED_PER_TURN: u64 = 512;
/// A row of a table is short, and yet costs the decoding of its object.
const ITEMS_WRITTEN_PER_TURN: u64 = 128;

impl Presenter {
    pub(crate) async fn list(self, Listing { metadata, items }: Listing) -> Result<Response, Status> {
        if let Some(trail) = self.audit.as_ref().filter(|trail| trail.keeps_response()) {
            trail.note_response(Box::pin(self.compact_list(metadata.clone(), items.clone())).await?);
        }
        let content_type = self.wanted.format.media_type();
        let mut writer = ListWriter { presenter: self, items, is_first: true, has_ended: false };
        let mut first = Vec::new();
        writer.begin(metadata, &mut first).await?;
        let first = writer.fill(first).await?;
        if writer.has_ended {
            return Ok(response::bytes(StatusCode::OK, content_type, first));
        }
        let rest = stream::try_unfold(writer, |mut writer| async {
            if writer.has_ended {
                return Ok(None);
            }
            tokio::task::yield_now().await;
            Ok(Some((writer.fill(Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 4)).await?, writer)))
        });
        Ok(response::chunks(content_type, stream::iter([Ok(first)]).chain(rest)))
    }

    /// The whole list in compact JSON, whichever encoding the client gets.
    async fn compact_list(&self, metadata: Value, items: Items) -> Result<Vec<u8>, Status> {
        let wanted = crate::media::Wanted { format: Format::Json, pretty: false, ..self.wanted };
        let presenter = Self { wanted, resource: self.resource.clone(), audit: None, ..*self };
        let mut writer = ListWriter { presenter, items, is_first: true, has_ended: false };
        let mut whole = Vec::new();
        writer.begin(metadata, &mut whole).await?;
        while !writer.has_ended {
            whole.extend_from_slice(&writer.fill(Vec::new()).await?);
            tokio::task::yield_now().await;
        }
        whole.truncate(whole.trim_ascii_end().len());
        Ok(whole)
    }
}

struct ListWriter {
    presenter: Presenter,
    items: Items,
    is_first: bool,
    has_ended: bool,
}

impl ListWriter {
    /// Writes all that comes before the items. In text, that ends with their key and its colon.
    async fn begin(&self, mut metadata: Value, out: &mut Vec<u8>) -> Result<(), Status> {
        let Presenter { wanted, resource, .. } = &self.presenter;
        let list_kind = resource
            .custom()
            .map_or_else(|| [&resource.kind, "List"].concat(), |it| it.list_kind.to_string());
        if resource.custom().is_some() && wanted.shape == Shape::Whole && metadata.get("continue").is_none() {
            // Stock writes it even when it is empty.
            metadata.ensure_map().insert("continue", "");
        }
        let type_meta = match wanted.shape {
            Shape::Whole => TypeMeta { api_version: &resource.api_version, kind: &list_kind },
            Shape::Table => self.presenter.meta_type("Table"),
            Shape::MetadataList => self.presenter.meta_type("PartialObjectMetadataList"),
            Shape::Metadata => return Err(wrong_shape(PARTIAL, "a list")),
        };
        if wanted.format == Format::Protobuf {
            return self.begin_message(type_meta, &metadata, out).await;
        }
        let (head, key) = match wanted.shape {
            Shape::Table => (self.presenter.table_head(metadata, true), "rows"),
            _ => (
                value!({"apiVersion": type_meta.api_version, "kind": type_meta.kind, "metadata": metadata}),
                "items",
            ),
        };
        let opening = if wanted.format == Format::Yaml {
            yaml::encode(&head, out);
            format!("{key}:")
        } else if wanted.pretty {
            json::pretty(&json::to_vec(&head), out);
            out.truncate(out.len().saturating_sub("\n}".len()));
            format!(",\n  \"{key}\": ")
        } else {
            json::encode(&head, out);
            out.pop();
            format!(",\"{key}\":")
        };
        out.extend_from_slice(opening.as_bytes());
        Ok(())
    }

    /// An envelope starts with its length, which takes a first pass over the items.
    async fn begin_message(
        &self,
        type_meta: TypeMeta<'_>,
        metadata: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), Status> {
        let text = |field| metadata.get(field).and_then(Value::as_str).unwrap_or_default();
        let mut head = Vec::new();
        ListMeta {
            resource_version: text("resourceVersion"),
            continue_token: text("continue"),
            remaining_item_count: metadata.get("remainingItemCount").and_then(Value::as_int),
        }
        .encode(&mut head);
        let mut length = head.len();
        for (count, item) in (1..).zip(self.items.clone()) {
            if count % ITEMS_MEASURED_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
            let item = item?;
            length += protobuf::item_len(self.held(&item).map_or_else(|| self.shown(&item).len(), Body::len));
        }
        protobuf::envelope_head(type_meta, length, out);
        out.reserve(length.min(CHUNK_BYTES) + protobuf::ENVELOPE_TAIL.len());
        out.append(&mut head);
        Ok(())
    }

    async fn fill(&mut self, mut chunk: Vec<u8>) -> Result<Bytes, Status> {
        let mut written = 0;
        while chunk.len() <= CHUNK_BYTES && !self.has_ended {
            written += 1;
            if written % ITEMS_WRITTEN_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
            match self.items.next() {
                Some(item) => self.write_item(&item?, &mut chunk)?,
                None => self.end(&mut chunk),
            }
        }
        Ok(chunk.into())
    }

    fn write_item(&mut self, item: &Served, out: &mut Vec<u8>) -> Result<(), Status> {
        let wanted = self.presenter.wanted;
        let is_first = std::mem::take(&mut self.is_first);
        let separator = if is_first { b'[' } else { b',' };
        match wanted.format {
            Format::Protobuf if let Some(held) = self.held(item) => {
                protobuf::item_head(held.len(), out);
                held.append_to(out);
            }
            Format::Protobuf => {
                let shown = self.shown(item);
                protobuf::item_head(shown.len(), out);
                out.extend_from_slice(&shown);
            }
            Format::Json if !wanted.pretty => {
                out.push(separator);
                self.write_json(item, out)?;
            }
            Format::Json => {
                let mut text = Vec::new();
                json::pretty(&self.to_json(item)?, &mut text);
                out.push(separator);
                for line in text.split(|byte| *byte == b'\n') {
                    out.extend_from_slice(b"\n    ");
                    out.extend_from_slice(line);
                }
            }
            Format::Yaml => {
                out.extend(is_first.then_some(b'\n'));
                let tree = json::parse(&self.to_json(item)?).map_err(Status::internal)?;
                yaml::encode(&vec![tree].into(), out);
            }
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Vec<u8>) {
        let wanted = self.presenter.wanted;
        // Stock writes these two as null, and clients must cope with it there.
        let no_items = match wanted.shape {
            Shape::MetadataList => "null",
            Shape::Table if self.presenter.has_default_columns() => "null",
            _ => "[]",
        };
        let parts = match (wanted.format, wanted.pretty, self.is_first) {
            (Format::Protobuf, ..) => {
                out.extend_from_slice(protobuf::ENVELOPE_TAIL);
                &[][..]
            }
            (Format::Yaml, _, true) => &[" ", no_items, "\n"],
            (Format::Yaml, _, false) => &[],
            (Format::Json, true, true) => &[no_items, "\n}\n"],
            (Format::Json, true, false) => &["\n  ]\n}\n"],
            (Format::Json, false, true) => &[no_items, "}\n"],
            (Format::Json, false, false) => &["]}\n"],
        };
        out.extend(parts.iter().flat_map(|part| part.bytes()));
        self.has_ended = true;
    }

    fn write_json(&self, item: &Served, out: &mut Vec<u8>) -> Result<(), Status> {
        let presenter = &self.presenter;
        match presenter.wanted.shape {
            Shape::Whole => item.write_json_item(out),
            Shape::Table => presenter.write_row(item, out),
            Shape::Metadata | Shape::MetadataList => presenter.write_metadata(item, out),
        }
    }

    fn to_json(&self, item: &Served) -> Result<Vec<u8>, Status> {
        let mut compact = Vec::new();
        self.write_json(item, &mut compact).map(|()| compact)
    }

    fn held<'a>(&self, item: &'a Served) -> Option<&'a Body> {
        item.held_message().filter(|_| self.presenter.wanted.shape == Shape::Whole)
    }

    /// The part of an item's message that is wanted.
    fn shown<'a>(&self, item: &'a Served) -> Cow<'a, [u8]> {
        if self.presenter.wanted.shape == Shape::Whole { item.message() } else { item.partial_message() }
    }
}
