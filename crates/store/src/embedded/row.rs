//! A record as a key and a value of bytes, the same in a log and in the checkpoint.
//!
//! The key is the collection, the namespace and the name, with a zero between them. The value is a
//! checksum of all the rest, the revision, the deadline or 0, and then, if there are any, a summary
//! and the object in LZ4.

use std::collections::BTreeMap;

use bytes::Buf;

use crate::Revision;
use crate::journal::{Deadline, Record, Summary};

/// The latest value of each key.
pub(super) type Rows<'a> = BTreeMap<&'a [u8], &'a [u8]>;

const VALUE_HEAD: usize = 4 + 8 + 8;

/// The most bytes that one byte of LZ4 can stand for.
const MAX_EXPANSION: usize = 255;

/// Stands where the object's length would. The rules follow, and the labels and the fields after their lengths.
const SUMMARY: &[u8] = &[0xFF; 4];

pub(crate) fn key(record: &Record<'_>) -> Vec<u8> {
    [record.collection, record.namespace, record.name].map(str::as_bytes).join(&0)
}

pub(crate) fn value(key: &[u8], record: &Record<'_>) -> Vec<u8> {
    let object = record.bytes.map(lz4_flex::block::compress_prepend_size).unwrap_or_default();
    let numbers = [record.revision.0, record.deadline.map_or(0, |deadline| deadline.0)].map(u64::to_le_bytes);
    let summary = record.summary.map(encode_summary).unwrap_or_default();
    let sum = checksum(&[key, numbers.as_flattened(), &summary, &object]);
    [&sum.to_le_bytes(), numbers.as_flattened(), &summary, &object].concat()
}

pub(super) fn is_deletion(value: &[u8]) -> bool {
    value.len() == VALUE_HEAD
}

pub(super) fn revision(value: &[u8]) -> Option<Revision> {
    value.get(4..)?.try_get_u64_le().ok().map(Revision)
}

/// `None` if the row is damaged. The object is expanded into `scratch`.
pub(crate) fn decode<'a>(key: &'a [u8], mut value: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<Record<'a>> {
    if value.try_get_u32_le().ok()? != checksum(&[key, value]) {
        return None;
    }
    let mut parts = str::from_utf8(key).ok()?.splitn(3, '\0');
    let (collection, namespace, name) = (parts.next()?, parts.next()?, parts.next()?);
    let revision = Revision(value.try_get_u64_le().ok()?);
    let deadline = Some(Deadline(value.try_get_u64_le().ok()?)).filter(|deadline| deadline.0 != 0);
    let summary = match value.strip_prefix(SUMMARY) {
        Some(rest) => {
            value = rest;
            Some(take_summary(&mut value)?)
        }
        None => None,
    };
    let bytes = match value.try_get_u32_le() {
        Ok(length) if length as usize > value.len().saturating_mul(MAX_EXPANSION) => return None,
        Ok(length) => {
            scratch.resize(scratch.len().max(length as usize), 0);
            let length = lz4_flex::block::decompress_into(value, scratch).ok()?;
            Some(scratch.get(..length)?)
        }
        Err(_) => None,
    };
    Some(Record { collection, namespace, name, revision, deadline, bytes, summary })
}

fn encode_summary(Summary { rules, attributes: [labels, fields] }: Summary<'_>) -> Vec<u8> {
    let length = |text: &str| (text.len() as u32).to_le_bytes();
    [SUMMARY, &rules.to_le_bytes(), &length(labels), labels.as_bytes(), &length(fields), fields.as_bytes()]
        .concat()
}

fn take_summary<'a>(value: &mut &'a [u8]) -> Option<Summary<'a>> {
    let rules = value.try_get_u64_le().ok()?;
    let mut text = || str::from_utf8(take_counted(value)?).ok();
    Some(Summary { rules, attributes: [text()?, text()?] })
}

pub(super) fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.try_get_u32_le().ok()?;
    bytes.split_off(..length as usize)
}

pub(super) fn checksum(parts: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_sets_aside_no_more_than_its_bytes_can_fill() {
        let (zeros, mut scratch) = (vec![0; 1 << 20], Vec::new());
        let key = b"pods\0n\0a";
        let row = |object: &[u8]| {
            [&checksum(&[key, &[0; 16], object]).to_le_bytes()[..], &[0; 16], object].concat()
        };
        assert!(decode(key, &row(b"\0\0\0\x7f\x10a"), &mut scratch).is_none());
        assert!(scratch.is_empty());
        let densest = row(&lz4_flex::block::compress_prepend_size(&zeros));
        assert_eq!(decode(key, &densest, &mut scratch).unwrap().bytes, Some(&zeros[..]));
    }
}
