//! Stock's record of which values of a range are taken: one big-endian number, whose lowest bit is the first.

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::value;
use keelson_store::{Attributes, Collection, Expected, Key, Write};
use keelson_types::core::v1::{RANGE_ALLOCATION, RangeAllocation};
use keelson_types::view::View;

use crate::{Objects, codec};

pub(super) struct Bitmap {
    collection: Collection,
    name: &'static str,
    expected: Expected,
    range: String,
    /// The lowest byte first.
    bytes: Vec<u8>,
    is_changed: bool,
}

impl Bitmap {
    /// If there is no record yet, or the range has changed, the offsets `in_use` are the truth.
    pub(super) fn read(
        objects: &Objects,
        name: &'static str,
        range: String,
        in_use: impl FnOnce() -> Vec<usize>,
    ) -> Self {
        let collection = objects.store().collection(codec::RANGES);
        let entry = collection.get(&Key::new("", name));
        let expected = entry.as_ref().map_or(Expected::Absent, |entry| Expected::At(entry.revision));
        let record =
            entry.map(|entry| codec::decode_as(&RANGE_ALLOCATION, &entry.bytes.whole())).unwrap_or_default();
        let record = RangeAllocation::new(&record);
        let mut bitmap = Self { collection, name, expected, range, bytes: Vec::new(), is_changed: false };
        if record.range() != bitmap.range() {
            in_use().into_iter().for_each(|offset| _ = bitmap.set(offset, true));
        } else {
            bitmap.bytes = record.data().decode();
            bitmap.bytes.reverse();
        }
        bitmap
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn range(&self) -> &str {
        &self.range
    }

    pub(super) fn is_taken(&self, offset: usize) -> bool {
        self.bytes.get(offset / 8).is_some_and(|byte| byte >> (offset % 8) & 1 == 1)
    }

    pub(super) fn taken(&self) -> impl Iterator<Item = usize> {
        let bytes = self.bytes.iter().enumerate().filter(|(_, byte)| **byte != 0);
        bytes.flat_map(|(index, _)| index * 8..index * 8 + 8).filter(|offset| self.is_taken(*offset))
    }

    /// Says whether that was a change.
    pub(super) fn set(&mut self, offset: usize, taken: bool) -> bool {
        if self.is_taken(offset) == taken {
            return false;
        }
        self.bytes.resize(self.bytes.len().max(offset / 8 + 1), 0);
        self.bytes[offset / 8] ^= 1 << (offset % 8);
        self.is_changed = true;
        true
    }

    /// The swap that stores it, unless it is stored as it is.
    pub(super) fn into_write(mut self) -> Option<Write> {
        self.is_changed.then(|| {
            self.bytes.truncate(self.bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
            self.bytes.reverse();
            let data = BASE64_STANDARD.encode(&self.bytes);
            let record =
                value!({"apiVersion": "v1", "kind": "RangeAllocation", "range": self.range, "data": data});
            let bytes = codec::encode_as(&RANGE_ALLOCATION, &record);
            Write::put(&self.collection, Key::new("", self.name), self.expected, bytes, Attributes::default())
        })
    }
}
