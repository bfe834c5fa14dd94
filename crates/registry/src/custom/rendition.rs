//! A stored custom resource as one version shows it now: pruned, defaulted and converted.
//!
//! An entry that was written in that version, under today's schema, is its own rendition. Any other is
//! redone when it is first read, and the result is kept with it until the definition changes.

use std::sync::Arc;

use bytes::Bytes;
use keelson_kinds::Resource;
use keelson_object::{Status, Value, json};
use keelson_store::Entry;

use super::Definition;
use crate::{Registry, Stored, codec};

/// The bytes of stale entries that are trees at once. They share one call to a conversion webhook.
const BATCH_BYTES: usize = 1 << 20;

impl Registry {
    /// The object as its resource serves it. Only a custom resource can differ from what is stored.
    pub async fn refreshed(&self, mut stored: Stored) -> Result<Stored, Status> {
        if !codec::is_current(&stored.resource, &stored.entry) {
            let definition = self.definition(&stored.resource)?;
            self.render(&definition, &stored.resource, std::slice::from_mut(&mut stored.entry)).await?;
        }
        Ok(stored)
    }

    /// Replaces each entry by its rendition in the version of `resource`.
    pub(crate) async fn render(
        &self,
        definition: &Definition,
        resource: &Arc<Resource>,
        entries: &mut [Arc<Entry>],
    ) -> Result<(), Status> {
        let Some(edition) = resource.custom().map(|custom| custom.edition) else { return Ok(()) };
        let (mut stale, mut size) = (Vec::new(), 0);
        for entry in entries.iter_mut().filter(|entry| !codec::is_current(resource, entry)) {
            match entry.rendition(edition) {
                Some(rendition) => *entry = rendition,
                None => {
                    size += entry.bytes.len();
                    stale.push(entry);
                }
            }
            if size >= BATCH_BYTES {
                size = 0;
                Box::pin(self.redo(definition, resource, edition, std::mem::take(&mut stale))).await?;
                tokio::task::yield_now().await;
            }
        }
        if stale.is_empty() {
            Ok(())
        } else {
            Box::pin(self.redo(definition, resource, edition, stale)).await
        }
    }

    async fn redo(
        &self,
        definition: &Definition,
        resource: &Arc<Resource>,
        edition: u64,
        entries: Vec<&mut Arc<Entry>>,
    ) -> Result<(), Status> {
        let mut objects =
            entries.iter().map(|entry| read(definition, resource, entry)).collect::<Result<Vec<_>, _>>()?;
        self.convert_all(definition, &mut objects, resource).await?;
        for (entry, object) in entries.into_iter().zip(objects) {
            let text = json::to_vec(&object);
            let bytes = if entry.bytes.whole() == text {
                entry.bytes.to_bytes()
            } else {
                Bytes::from(text.into_boxed_slice())
            };
            let attributes = codec::attributes(resource, &object, false);
            let rendition = Arc::new(Entry::new(entry.key.clone(), entry.revision, bytes, attributes));
            entry.keep_rendition(edition, rendition.clone(), definition.first_edition);
            *entry = rendition;
        }
        Ok(())
    }
}

/// The object in the version in which it was stored, whose defaults are the ones that apply.
fn read(definition: &Definition, wanted: &Arc<Resource>, entry: &Entry) -> Result<Value, Status> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Status::internal(format_args!("{} {}: {why}", wanted.qualified(), entry.key))
    };
    let text = entry.bytes.whole();
    let api_version = json::member(&text, "apiVersion").and_then(|text| json::parse(text).ok());
    let api_version = api_version.as_ref().and_then(Value::as_str).unwrap_or_default();
    let version =
        if wanted.api_version == api_version { Some(wanted) } else { definition.version(api_version) };
    let version = version.ok_or_else(|| {
        unreadable(&format_args!("it is stored as {api_version}, which its definition lacks"))
    })?;
    let mut object = json::decode(&text, &version.schema).map_err(|error| unreadable(&error))?.value;
    version.rules.default(&mut object);
    Ok(object)
}
