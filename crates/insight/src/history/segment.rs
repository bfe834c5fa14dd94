//! The format of one file of the history.
//!
//! ```text
//! file     "keelson history 1\n", a frame for each block, and once it is closed, a frame for its summary
//! frame    length: u32, then that many bytes: CRC-32 of the rest, and a block or a summary
//! block    'B', last ID: u64, length of the heads: u32, heads in LZ4, bodies in LZ4, 0: u32
//! summary  'S', a protobuf message, length of this frame: u32
//! ```
//!
//! A search reads the summary to skip the file, and the heads to skip the bodies. A block ends in zeros, or
//! an object at the end of an open file could pass for its summary.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::{Buf, Bytes};
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};
use prost::Message as _;
use prost_derive::Message;

use super::record::{Head, Kind, put_part, take_part};

pub(super) const MAGIC: &[u8] = b"keelson history 1\n";
/// Before compression. A block ends with the record that fills it.
pub(super) const BLOCK_BYTES: usize = 256 << 10;

const BLOCK: u8 = b'B';
const SUMMARY: u8 = b'S';

/// A block that is being filled.
#[derive(Default)]
pub(super) struct Draft {
    heads: Vec<u8>,
    bodies: Vec<u8>,
    /// The first ID and the last.
    pub(super) ids: Option<(u64, u64)>,
}

impl Draft {
    pub(super) fn push(&mut self, mut head: Head, body: &[u8]) {
        head.length = body.len() as u64;
        // Only a buffer that cannot grow fails.
        _ = head.encode_length_delimited(&mut self.heads);
        self.bodies.extend_from_slice(body);
        self.ids = Some((self.ids.map_or(head.id, |(first, _)| first), head.id));
    }

    pub(super) fn is_full(&self) -> bool {
        self.heads.len() + self.bodies.len() >= BLOCK_BYTES
    }

    /// Leaves it empty, with its room.
    pub(super) fn take_frame(&mut self) -> Vec<u8> {
        let last = self.ids.take().map_or(0, |(_, last)| last);
        let frame = frame(BLOCK, |out| {
            out.extend(last.to_le_bytes());
            put_part(out, |out| out.extend(compress_prepend_size(&self.heads)));
            out.extend(compress_prepend_size(&self.bodies));
            out.extend(0u32.to_le_bytes());
        });
        self.heads.clear();
        self.bodies.clear();
        frame
    }
}

pub(super) struct Block {
    pub(super) last: u64,
    heads: Bytes,
    bodies: Bytes,
}

impl Block {
    /// Each head, and where its body is in [`Self::bodies`].
    pub(super) fn heads(&self) -> impl Iterator<Item = (Head, Range<usize>)> + use<> {
        let (heads, mut at, mut end) =
            (decompress_size_prepended(&self.heads).unwrap_or_default(), 0, 0usize);
        std::iter::from_fn(move || {
            let mut rest = heads.get(at..).filter(|rest| !rest.is_empty())?;
            let head = Head::decode_length_delimited(&mut rest).ok()?;
            let start = end;
            (at, end) = (heads.len() - rest.len(), start.saturating_add(head.length as usize));
            Some((head, start..end))
        })
    }

    pub(super) fn bodies(&self) -> Vec<u8> {
        decompress_size_prepended(&self.bodies).unwrap_or_default()
    }
}

/// A file as far as it is sound.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) blocks: Vec<Block>,
    /// Where the last of them ends.
    pub(super) length: u64,
    pub(super) is_closed: bool,
}

impl Contents {
    /// One in another format is empty.
    pub(super) fn parse(file: &Bytes) -> Self {
        let mut contents = Self::default();
        let Some(mut rest) = file.strip_prefix(MAGIC) else { return contents };
        let block = |mut payload: &[u8]| {
            let (last, heads) = (payload.try_get_u64_le().ok()?, take_part(&mut payload)?);
            let (bodies, _) = payload.split_last_chunk::<4>()?;
            Some(Block { last, heads: file.slice_ref(heads), bodies: file.slice_ref(bodies) })
        };
        while let Some((tag, payload)) = take_frame(&mut rest) {
            contents.is_closed = tag == SUMMARY;
            let Some(block) = (tag == BLOCK).then(|| block(payload)).flatten() else { break };
            contents.blocks.push(block);
            contents.length = (file.len() - rest.len()) as u64;
        }
        contents
    }

    /// The last ID, or 0.
    pub(super) fn last(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.last)
    }

    pub(super) fn heads(&self) -> impl Iterator<Item = Head> {
        self.blocks.iter().flat_map(Block::heads).map(|(head, _)| head)
    }
}

/// What a search can ask for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Facet {
    Resource = 1,
    Namespace = 2,
    Name = 3,
    User = 4,
}

impl Facet {
    pub(super) const ALL: [(Self, &'static str); 4] = [
        (Self::Resource, "resource"),
        (Self::Namespace, "namespace"),
        (Self::Name, "name"),
        (Self::User, "user"),
    ];

    pub(super) fn of(self, head: &Head) -> &str {
        match self {
            Self::Resource => &head.resource,
            Self::Namespace => head.object().namespace,
            Self::Name => &head.name,
            Self::User => &head.user,
        }
    }

    fn hash(self, text: &str) -> u32 {
        crc32fast::hash(text.as_bytes()).wrapping_add(self as u32)
    }
}

#[derive(Clone, Message)]
pub(super) struct Summary {
    /// Of each facet of each record, in order.
    #[prost(fixed32, repeated, tag = 1)]
    hashes: Vec<u32>,
    #[prost(bool, tag = 2)]
    pub(super) has_gap: bool,
    #[prost(message, repeated, tag = 3)]
    pub(super) seals: Vec<SealInUse>,
}

#[derive(Clone, Message, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SealInUse {
    #[prost(string, tag = 1)]
    pub(super) collection: String,
    #[prost(uint64, tag = 2)]
    pub(super) seal: u64,
}

impl Summary {
    pub(super) fn of(heads: impl Iterator<Item = Head>) -> Self {
        let (mut summary, mut seals) = (Self::default(), BTreeSet::new());
        for head in heads {
            summary.has_gap |= head.kind() == Kind::Gap;
            if head.is_change() {
                summary.hashes.extend(Facet::ALL.map(|(facet, _)| facet.hash(facet.of(&head))));
                seals.insert(SealInUse { collection: head.collection, seal: head.seal });
            }
        }
        summary.hashes.sort_unstable();
        summary.hashes.dedup();
        summary.seals.extend(seals);
        summary
    }

    /// `None` unless the file is closed. It reads nothing else.
    pub(super) fn read(file: &File) -> Option<Self> {
        let (size, mut length) = (file.metadata().ok()?.len(), [0; 4]);
        file.read_exact_at(&mut length, size.checked_sub(4)?).ok()?;
        let length = u32::from_le_bytes(length);
        let (start, mut frame) = (size.checked_sub(length.into())?, vec![0; length as usize]);
        file.read_exact_at(&mut frame, start).ok()?;
        let (_, payload) = take_frame(&mut frame.as_slice()).filter(|(tag, _)| *tag == SUMMARY)?;
        Self::decode(payload.split_last_chunk::<4>()?.0).ok()
    }

    pub(super) fn to_frame(&self) -> Vec<u8> {
        frame(SUMMARY, |out| {
            out.extend(self.encode_to_vec());
            let length = out.len() as u32 + 4;
            out.extend(length.to_le_bytes());
        })
    }

    pub(super) fn may_have(&self, facet: Facet, text: &str) -> bool {
        self.hashes.binary_search(&facet.hash(text)).is_ok()
    }
}

fn frame(tag: u8, fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut frame = Vec::new();
    put_part(&mut frame, |out| {
        out.extend([0, 0, 0, 0, tag]);
        fill(out);
    });
    let checksum = crc32fast::hash(&frame[8..]);
    frame[4..8].copy_from_slice(&checksum.to_le_bytes());
    frame
}

fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (checksum, rest) = take_part(bytes)?.split_first_chunk()?;
    let (tag, payload) = rest.split_first()?;
    (crc32fast::hash(rest) == u32::from_le_bytes(*checksum)).then_some((*tag, payload))
}
