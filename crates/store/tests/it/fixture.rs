//! A store of toy objects. An object is the text `TIER NODE PAYLOAD`, served as `REVISION:TEXT`.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_store::{
    Attributes, Backend, Codec, Collection, Entry, Event, Expected, Filter, Key, Loaded, OpenError, Options,
    Revision, Store, Watch, Write,
};

pub(crate) struct Toy;

impl Codec for Toy {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        let text = str::from_utf8(stored).map_err(|error| error.to_string())?;
        Ok(Loaded { bytes: self.stamp(collection, stored, revision), attributes: attributes(text) })
    }

    fn stamp(&self, _: &str, bytes: &[u8], revision: Revision) -> Bytes {
        let text = String::from_utf8_lossy(bytes);
        format!("{revision}:{}", text.rsplit(':').next().unwrap()).into()
    }

    fn indexed_field(&self, collection: &str) -> Option<&'static str> {
        (collection == "pods").then_some("node")
    }
}

fn attributes(text: &str) -> Attributes {
    let mut words = text.split(' ');
    Attributes::new(words.next().map(|tier| ("tier", tier)), words.next().map(|node| ("node", node)))
}

pub(crate) fn open(backend: Backend, options: Options) -> Result<Store, OpenError> {
    Store::open(backend, Arc::new(Toy), options)
}

pub(crate) fn open_directory(directory: &Path, log_bytes: u32) -> Result<Store, OpenError> {
    open(Backend::Embedded(directory.into()), Options { log_bytes, ..Options::default() })
}

pub(crate) fn key(path: &str) -> Key {
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    Key::new(namespace, name)
}

pub(crate) fn filter(namespace: &str, labels: &str, fields: &str) -> Filter {
    Filter {
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        labels: LabelSelector::parse(labels).unwrap(),
        fields: FieldSelector::parse(fields).unwrap(),
    }
}

pub(crate) fn swap(collection: &Collection, path: &str, expected: Expected, text: &str) -> Write {
    Write::put(collection, key(path), expected, text.to_owned().into(), attributes(text))
}

/// Creates or replaces.
pub(crate) fn put(collection: &Collection, path: &str, text: &str) -> Write {
    let expected = collection.get(&key(path)).map_or(Expected::Absent, |entry| Expected::At(entry.revision));
    swap(collection, path, expected, text)
}

pub(crate) fn delete(collection: &Collection, path: &str) -> Write {
    Write::delete(collection, key(path), collection.get(&key(path)).unwrap().revision)
}

pub(crate) fn show(entry: &Entry) -> String {
    format!("{} {}", entry.key, String::from_utf8_lossy(&entry.bytes.whole()))
}

pub(crate) fn show_event(event: &Event) -> String {
    format!("{} {}", event.kind.as_str(), show(&event.entry))
}

pub(crate) fn contents(collection: &Collection) -> Vec<String> {
    collection.snapshot().iter().map(|entry| show(entry)).collect()
}

/// Waits for at least `count` events.
pub(crate) async fn events(watch: &mut Watch, count: usize) -> Vec<String> {
    let mut events = Vec::new();
    while events.len() < count {
        events.extend(watch.next().await.unwrap().events.iter().map(show_event));
    }
    events
}
