//! Tells whether the etcd that answers still has the history that the index was built from.
//!
//! A cluster that was restored can have the same ID and, once others have written to it, a higher revision.
//! But it will not have made the same last changes at the same revisions.

use bytes::Bytes;
use keelson_client::grpc::{Code, Status};

use super::Client;
use super::wire::{Event, KeyValue, Range};
use crate::Revision;

#[derive(Default)]
pub(super) struct Witness {
    last_put: Option<KeyValue>,
    /// The key of the last deletion, if that came later.
    last_deleted: Option<Bytes>,
}

impl Witness {
    pub(super) fn note_put(&mut self, item: &KeyValue) {
        if self.last_put.as_ref().is_none_or(|last| last.mod_revision <= item.mod_revision) {
            // Copied, or it would keep its whole message in memory.
            let [key, value] = [&item.key, &item.value].map(|bytes| Bytes::copy_from_slice(bytes));
            *self = Self { last_put: Some(KeyValue { key, value, ..*item }), last_deleted: None };
        }
    }

    pub(super) fn note(&mut self, events: &[Event]) {
        let last_put = events.iter().rposition(|event| !event.is_deletion);
        for Event { is_deletion, item } in events.iter().skip(last_put.unwrap_or(0)) {
            if *is_deletion {
                self.last_put.take_if(|put| put.key == item.key);
                self.last_deleted = Some(Bytes::copy_from_slice(&item.key));
            } else {
                self.note_put(item);
            }
        }
    }

    /// Also false if etcd has compacted `revision` away. `absent` is a key that never exists.
    pub(super) async fn holds(
        &self,
        client: &Client,
        revision: Revision,
        absent: Bytes,
    ) -> Result<bool, Status> {
        // A renewed address lease has the same value each time, but never the same lease.
        let marks = |item: &KeyValue| (item.mod_revision, item.lease, item.value.clone());
        let put = self.last_put.as_ref().map(|put| (put.key.clone(), Some(marks(put))));
        for (key, expected) in put.into_iter().chain([(self.last_deleted.clone().unwrap_or(absent), None)]) {
            let page = match client.range(&Range { revision: revision.0, ..Range::of(key) }).await {
                Err(status) if status.code == Code::OUT_OF_RANGE => return Ok(false),
                answer => answer?,
            };
            if page.items.first().map(marks) != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
