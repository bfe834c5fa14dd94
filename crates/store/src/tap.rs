//! One listener to every change in every collection, who also learns where each came from.

use std::any::Any;
use std::sync::Arc;

use keelson_object::Str;

use crate::Entry;
use crate::change::Change;
use crate::index::Shared;

/// It is called on the writer's thread, or in etcd's feed, so it must be quick and must not wait.
pub trait Tap: Send + Sync {
    /// The change is durable, and not yet acknowledged.
    fn changed(&self, change: Tapped<'_>);

    /// Some changes went by unseen.
    fn lost_track(&self);
}

pub struct Tapped<'a> {
    pub collection: &'a Str,
    pub old: Option<&'a Arc<Entry>>,
    /// The new entry or, for a deletion, the final object. Its revision is the change's.
    pub entry: &'a Arc<Entry>,
    pub is_deletion: bool,
    pub source: Source,
}

/// Whatever a writer wants the tap to know. It is not stored.
pub type Note = Arc<dyn Any + Send + Sync>;

pub enum Source {
    /// A write to this store.
    Own(Option<Note>),
    /// Another server's write, or one of several that would all have made the same change.
    Unknown,
}

impl Shared {
    pub(crate) fn tell_tap(&self, collection: &Str, change: &Change, source: Source) {
        if let Some(tap) = self.tap.get() {
            let (old, entry, is_deletion) =
                (change.old.as_ref(), &change.entry, change.new_entry().is_none());
            tap.changed(Tapped { collection, old, entry, is_deletion, source });
        }
    }

    pub(crate) fn lose_track(&self) {
        self.tap.get().inspect(|tap| tap.lost_track());
    }
}
