//! Fills the index from all that etcd holds: at start, and when the changes since cannot be had.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use keelson_client::grpc::Code;
use keelson_object::Str;
use tokio::task::JoinSet;

use super::cluster::{Cluster, failure};
use super::wire::{KeyValue, Range};
use super::witness::Witness;
use crate::collection::{Contents, Fault};
use crate::{Entry, Error, Key, Revision};

const KEYS_PER_PAGE: u64 = 1000;
/// Pages are decoded on other threads while the next is fetched.
const PAGES_AT_ONCE: usize = 4;
/// A missing encryption key can make thousands of objects unreadable.
const FAULTS_LOGGED: usize = 10;

impl Cluster {
    pub(super) async fn load(self: &Arc<Self>) -> Result<Witness, Error> {
        let mut range = Some(Range { limit: KEYS_PER_PAGE, ..self.layout.everything() });
        let (mut revision, mut witness) = (None, Witness::default());
        let (mut decoding, mut all) = (JoinSet::new(), HashMap::<Str, Contents>::new());
        let marker = self.layout.migration_marker();
        while range.is_some() || !decoding.is_empty() {
            if let Some(wanted) = range.take_if(|_| decoding.len() < PAGES_AT_ONCE) {
                let page = self.measured("list", "", self.client.range(&wanted)).await;
                let page = page.map_err(|status| match status.code {
                    Code::OUT_OF_RANGE => {
                        Error::Unavailable("it was compacted while it was being read".into())
                    }
                    _ => failure(status),
                })?;
                // The garbage collector would take whatever is missing for deleted.
                if page.items.iter().any(|item| item.key == marker) {
                    return Err(Error::HalfCopied);
                }
                revision.get_or_insert(Revision(page.header.revision));
                page.items.iter().max_by_key(|item| item.mod_revision).inspect(|item| witness.note_put(item));
                range = wanted.after(&page);
                let cluster = self.clone();
                decoding.spawn_blocking(move || {
                    page.items.iter().filter_map(|item| cluster.decode(item)).collect()
                });
            } else if let Some(decoded) = decoding.join_next().await {
                let decoded: Vec<_> = decoded.map_err(|_| Error::writer_panicked())?;
                for (collection, key, found) in decoded {
                    all.entry(collection).or_default().insert(key, found);
                }
            }
        }
        let mut faults = all.values().flat_map(Contents::values).filter_map(|found| found.as_ref().err());
        faults.by_ref().take(FAULTS_LOGGED).for_each(|fault| tracing::error!("{}", fault.error));
        if let more @ 1.. = faults.count() {
            tracing::error!("{more} more stored objects cannot be read");
        }
        self.index.replace(all, revision.unwrap_or(Revision::FIRST));
        Ok(witness)
    }

    fn decode(&self, item: &KeyValue) -> Option<(Str, Key, Result<Arc<Entry>, Fault>)> {
        let ((collection, key), revision) = (self.layout.locate(&item.key)?, Revision(item.mod_revision));
        let opened = self.layout.sealing.open_blocking(collection, &key, &item.value);
        let entry = self.layout.entry(collection, &key, revision, opened);
        let found =
            entry.map(Arc::new).map_err(|cause| self.fault(collection, &key, revision, &item.value, &cause));
        Some((collection.into(), key, found))
    }

    pub(super) fn fault(
        &self,
        collection: &str,
        key: &Key,
        revision: Revision,
        stored: &[u8],
        cause: &str,
    ) -> Fault {
        let key = String::from_utf8_lossy(&self.layout.path(collection, key)).into();
        let error = Error::Unreadable { key, cause: cause.into() };
        Fault { revision, stored: Bytes::copy_from_slice(stored), error }
    }

    /// Tries the unreadable objects again: their key may have come since. It tells whether any remain.
    pub(super) async fn retry_faults(&self) -> bool {
        let mut remain = false;
        for collection in self.index.collections() {
            let (name, faults, mut healed) = (collection.name(), collection.faults(), Contents::new());
            for (key, Fault { revision, stored, .. }) in &faults {
                let opened = self.layout.sealing.open(name, key, stored).await;
                if let Ok(entry) = self.layout.entry(name, key, *revision, opened) {
                    healed.insert(key.clone(), Ok(Arc::new(entry)));
                }
            }
            remain |= healed.len() < faults.len();
            if !healed.is_empty() {
                let snapshot = collection.snapshot();
                let mut contents: Contents =
                    snapshot.iter().map(|it| (it.key.clone(), Ok(it.clone()))).collect();
                contents.extend(faults.into_iter().map(|(key, fault)| (key, Err(fault))).chain(healed));
                collection.replace(contents, snapshot.revision());
            }
        }
        remain
    }
}
