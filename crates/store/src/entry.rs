//! One stored object: its key, its revision, its bytes, and what selectors can see of it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use keelson_object::Str;
use parking_lot::Mutex;

use crate::{Body, Codec, Loaded, Seal};

pub(crate) const NAME_FIELD: &str = "metadata.name";
pub(crate) const NAMESPACE_FIELD: &str = "metadata.namespace";

/// One version of an object.
pub struct Entry {
    pub key: Key,
    /// The revision that last wrote it.
    pub revision: Revision,
    /// The object as it is served, with its resourceVersion.
    pub bytes: Body,
    pub attributes: Attributes,
    pub(crate) seal: Seal,
    /// Boxed, because nearly all entries have none.
    renditions: Mutex<Option<Box<Renditions>>>,
    /// Only history has it, and has been charged for it, so it must not grow.
    is_past: AtomicBool,
}

#[derive(Default)]
struct Renditions(Vec<(u64, Arc<Entry>)>);

impl Entry {
    pub fn new(key: Key, revision: Revision, bytes: impl Into<Body>, attributes: Attributes) -> Self {
        Self {
            key,
            revision,
            bytes: bytes.into(),
            attributes,
            seal: Seal::PLAIN,
            renditions: Mutex::default(),
            is_past: false.into(),
        }
    }

    /// One that the store is to hold, and that so shares what it can with others.
    pub(crate) fn held(codec: &dyn Codec, key: Key, revision: Revision, loaded: Loaded) -> Self {
        let repeated = codec.repeated(&loaded.bytes);
        Self::new(key, revision, Body::sharing(loaded.bytes, repeated), loaded.attributes)
    }

    /// The key under which it is stored.
    pub fn seal(&self) -> Seal {
        self.seal
    }

    pub(crate) fn under(self, seal: Seal) -> Self {
        Self { seal, ..self }
    }

    /// The same object in another form, such as another version, if one was kept under this number.
    pub fn rendition(&self, edition: u64) -> Option<Arc<Self>> {
        let renditions = self.renditions.lock();
        renditions.as_ref()?.0.iter().find(|(kept, _)| *kept == edition).map(|(_, entry)| entry.clone())
    }

    /// Keeps a rendition for as long as this entry lives, and drops those of editions before `oldest`.
    /// An entry that has been replaced or deleted takes no more.
    pub fn keep_rendition(&self, edition: u64, rendition: Arc<Self>, oldest: u64) {
        let mut renditions = self.renditions.lock();
        if self.is_past.load(Ordering::Relaxed) {
            return;
        }
        let Renditions(kept) = &mut **renditions.get_or_insert_default();
        kept.retain(|(other, _)| *other >= oldest && *other != edition);
        kept.reserve_exact(1);
        kept.push((edition, rendition));
    }

    /// A selectable field. One that the object lacks is empty.
    pub fn field(&self, name: &str) -> &str {
        match name {
            NAME_FIELD => self.key.name(),
            NAMESPACE_FIELD => self.key.namespace(),
            _ => self.attributes.field(name).unwrap_or_default(),
        }
    }

    /// About how much memory it holds if nothing is shared, without its renditions.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + self.attributes.size()
    }

    /// Ends its growth, and counts its renditions too.
    pub(crate) fn final_footprint(&self) -> usize {
        let renditions = self.renditions.lock();
        self.is_past.store(true, Ordering::Relaxed);
        let kept = renditions.iter().flat_map(|kept| &kept.0);
        self.footprint() + kept.map(|(_, entry)| entry.footprint()).sum::<usize>()
    }
}

/// Leaves out the bytes, which may be a Secret's.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key, self.revision)
    }
}

/// A position in the log of all changes. It is what clients see as a resourceVersion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub u64);

impl Revision {
    /// The revision of an empty store. To clients, 0 means "any".
    pub(crate) const FIRST: Self = Self(1);

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where an object is in its collection. Keys sort as the text `namespace/name`, as in etcd.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    path: Str,
    /// Part of the identity, so that a name with a slash never reaches into a namespace.
    name_start: usize,
}

impl Key {
    /// The namespace of a cluster-scoped object is empty.
    pub fn new(namespace: &str, name: &str) -> Self {
        if namespace.is_empty() {
            return Self { path: name.into(), name_start: 0 };
        }
        Self { path: [namespace, "/", name].into_iter().collect(), name_start: namespace.len() + 1 }
    }

    /// The reverse of [`Self::as_str`], for a name without a slash.
    pub fn parse(path: &str) -> Option<Self> {
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        (!name.is_empty() && !name.contains('/') && !path.starts_with('/'))
            .then(|| Self::new(namespace, name))
    }

    pub fn namespace(&self) -> &str {
        self.path.get(..self.name_start.saturating_sub(1)).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.path.get(self.name_start..).unwrap_or_default()
    }

    /// `namespace/name`, or the name alone.
    pub fn as_str(&self) -> &str {
        &self.path
    }

    /// The least key that is greater than all of a namespace's: '0' follows '/'.
    pub(crate) fn past_namespace(namespace: &str) -> Self {
        Self { path: [namespace, "0"].into_iter().collect(), name_start: 0 }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// An object's labels and selectable fields, packed into one allocation.
///
/// Each string follows its length, which is written six bits to a byte so that the whole stays text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    packed: Box<str>,
    fields_start: usize,
}

const MORE_LENGTH: u8 = 0x40;

impl Attributes {
    /// Labels come in the order of their keys. The name and namespace need not be among the fields.
    pub fn new(
        labels: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let mut packed = String::new();
        for (key, value) in labels {
            pack(&mut packed, [key.as_ref(), value.as_ref()]);
        }
        let fields_start = packed.len();
        for (name, value) in fields {
            let (name, value) = (name.as_ref(), value.as_ref());
            if !value.is_empty() && name != NAME_FIELD && name != NAMESPACE_FIELD {
                pack(&mut packed, [name, value]);
            }
        }
        Self { packed: packed.into(), fields_start }
    }

    /// The labels and the fields, as they are packed.
    pub(crate) fn to_packed(&self) -> [&str; 2] {
        self.packed.split_at_checked(self.fields_start).unwrap_or_default().into()
    }

    pub(crate) fn from_packed(parts @ [labels, _]: [&str; 2]) -> Self {
        Self { packed: parts.concat().into(), fields_start: labels.len() }
    }

    pub(crate) fn size(&self) -> usize {
        self.packed.len()
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        pairs(self.packed.get(..self.fields_start).unwrap_or_default())
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(candidate, _)| *candidate == key).map(|(_, value)| value)
    }

    fn field(&self, name: &str) -> Option<&str> {
        pairs(self.packed.get(self.fields_start..)?).find(|(candidate, _)| *candidate == name).map(|(_, v)| v)
    }
}

fn pack(packed: &mut String, pair: [&str; 2]) {
    for text in pair {
        let mut length = text.len();
        while length >= usize::from(MORE_LENGTH) {
            packed.push(char::from(MORE_LENGTH | (length as u8 % MORE_LENGTH)));
            length >>= 6;
        }
        packed.push(char::from(length as u8));
        packed.push_str(text);
    }
}

fn pairs(mut packed: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || Some((unpack(&mut packed)?, unpack(&mut packed)?)))
}

fn unpack<'a>(packed: &mut &'a str) -> Option<&'a str> {
    let mut length = 0;
    for (position, byte) in packed.bytes().enumerate() {
        length |= usize::from(byte % MORE_LENGTH) << (6 * position);
        if byte < MORE_LENGTH {
            let (text, rest) = packed.get(position + 1..)?.split_at_checked(length)?;
            *packed = rest;
            return Some(text);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    #[test]
    fn attributes_keep_text_of_any_length() {
        for length in [0, 1, 31, 32, 63, 64, 2048, 5000] {
            let text = "é".repeat(length) + "\0";
            let attributes = Attributes::new([("a", ""), ("b", &text)], [("b", "field"), (&text, &text)]);
            assert_eq!(attributes.labels().collect::<Vec<_>>(), [("a", ""), ("b", text.as_str())]);
            assert_eq!(attributes.field(&text), Some(text.as_str()));
            assert_eq!((attributes.field("a"), attributes.label(&text)), (None, None));
        }
    }

    #[test]
    fn history_pays_for_every_rendition_that_it_holds() {
        let entry = || {
            Arc::new(Entry::new(
                Key::new("", "a"),
                Revision(2),
                Bytes::from(vec![0; 1000]),
                Attributes::default(),
            ))
        };
        let (past, one) = (entry(), entry().final_footprint());
        past.keep_rendition(1, entry(), 1);
        assert_eq!(past.final_footprint(), 2 * one);
        past.keep_rendition(2, entry(), 1);
        assert!(past.rendition(1).is_some() && past.rendition(2).is_none());
    }

    #[test]
    fn keys_sort_as_text_and_keep_their_parts() {
        assert!(Key::new("a-b", "z") < Key::new("a", "a"));
        assert!(Key::new("a", "é") < Key::past_namespace("a"));
        assert_ne!(Key::new("", "a/b"), Key::new("a", "b"));
        assert_eq!((Key::new("a", "b/c").namespace(), Key::new("a", "b/c").name()), ("a", "b/c"));
    }
}
