//! A record as a key and a value of bytes, the same in a log and in the checkpoint.
//!
//! The key is the collection, the namespace and the name, with a zero between them. The value is a
//! checksum of all the rest, the revision, the deadline or 0, and then the object in LZ4, if any.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};

use crate::Revision;
use crate::journal::{Deadline, Record};

/// The latest value of each key.
pub(super) type Rows<'a> = BTreeMap<&'a [u8], &'a [u8]>;

const VALUE_HEAD: usize = 4 + 8 + 8;

pub(crate) fn key(record: &Record<'_>) -> Vec<u8> {
    [record.collection, record.namespace, record.name].map(str::as_bytes).join(&0)
}

pub(crate) fn value(key: &[u8], record: &Record<'_>) -> Vec<u8> {
    let object = record.bytes.map(lz4_flex::block::compress_prepend_size).unwrap_or_default();
    let numbers = [record.revision.0, record.deadline.map_or(0, |deadline| deadline.0)].map(u64::to_le_bytes);
    let mut value = Vec::with_capacity(VALUE_HEAD + object.len());
    value.put_u32_le(checksum(&[key, numbers.as_flattened(), &object]));
    value.put_slice(numbers.as_flattened());
    value.put_slice(&object);
    value
}

pub(super) fn is_deletion(value: &[u8]) -> bool {
    value.len() == VALUE_HEAD
}

pub(super) fn revision(value: &[u8]) -> Option<Revision> {
    value.get(4..)?.try_get_u64_le().ok().map(Revision)
}

/// `None` if the row is damaged. The object is expanded into `scratch`.
pub(crate) fn decode<'a>(key: &'a [u8], mut value: &[u8], scratch: &'a mut Vec<u8>) -> Option<Record<'a>> {
    if value.try_get_u32_le().ok()? != checksum(&[key, value]) {
        return None;
    }
    let mut parts = str::from_utf8(key).ok()?.splitn(3, '\0');
    let (collection, namespace, name) = (parts.next()?, parts.next()?, parts.next()?);
    let revision = Revision(value.try_get_u64_le().ok()?);
    let deadline = Some(Deadline(value.try_get_u64_le().ok()?)).filter(|deadline| deadline.0 != 0);
    let bytes = match value.try_get_u32_le() {
        Ok(length) => {
            scratch.resize(scratch.len().max(length as usize), 0);
            let length = lz4_flex::block::decompress_into(value, scratch).ok()?;
            Some(scratch.get(..length)?)
        }
        Err(_) => None,
    };
    Some(Record { collection, namespace, name, revision, deadline, bytes })
}

pub(super) fn checksum(parts: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}
