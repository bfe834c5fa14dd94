//! One change as it is kept: a head, by which it is found, and a body, which may be encrypted.

use std::borrow::Cow;

use bytes::Buf;
use keelson_auth::ResourceAccess;
use keelson_object::{json, value};
use keelson_registry::{Commit, Mark};
use keelson_store::{Key, Seal, Sealing};
use prost_derive::{Enumeration, Message};

use crate::redaction;

#[derive(Clone, Message)]
pub(super) struct Head {
    /// The time, unless that would not be above the last ID. So it tells nothing of other changes.
    #[prost(uint64, tag = 1)]
    pub(super) id: u64,
    #[prost(uint64, tag = 2)]
    pub(super) time: u64,
    #[prost(enumeration = "Kind", tag = 3)]
    pub(super) kind: i32,
    #[prost(uint64, tag = 4)]
    pub(super) revision: u64,
    /// The revision of the version that it replaced, or 0.
    #[prost(uint64, tag = 5)]
    pub(super) previous: u64,
    /// Of the body.
    #[prost(uint64, tag = 6)]
    pub(super) length: u64,
    #[prost(uint64, tag = 7)]
    pub(super) seal: u64,
    #[prost(string, tag = 8)]
    pub(super) collection: String,
    #[prost(string, tag = 9)]
    pub(super) group: String,
    #[prost(string, tag = 10)]
    pub(super) resource: String,
    /// That of the versions' protobuf messages. It is empty if they are JSON.
    #[prost(string, tag = 11)]
    pub(super) api_version: String,
    #[prost(string, tag = 12)]
    pub(super) namespace: String,
    #[prost(string, tag = 13)]
    pub(super) name: String,
    #[prost(string, tag = 14)]
    pub(super) user: String,
    #[prost(string, tag = 15)]
    pub(super) impersonator: String,
    #[prost(string, tag = 16)]
    pub(super) client: String,
    #[prost(string, tag = 17)]
    pub(super) manager: String,
    #[prost(string, tag = 18)]
    pub(super) subresource: String,
    /// Of a gap.
    #[prost(string, tag = 19)]
    pub(super) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub(super) enum Kind {
    Gap = 0,
    Created = 1,
    Updated = 2,
    Deleted = 3,
    /// No reader sees it. It tells the next start how far the store had come.
    Stop = 4,
}

/// Each part but the last follows its length.
pub(super) struct Body<'a> {
    /// The API's `admission`, or nothing.
    pub(super) marks: &'a [u8],
    /// Only an update has it.
    pub(super) before: &'a [u8],
    pub(super) after: &'a [u8],
}

impl<'a> Body<'a> {
    pub(super) fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        Some(Self { marks: take_part(&mut bytes)?, before: take_part(&mut bytes)?, after: bytes })
    }
}

pub(super) fn put_part(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.extend([0; 4]);
    let start = out.len();
    fill(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

pub(super) fn take_part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.try_get_u32_le().ok()?;
    bytes.split_off(..length as usize)
}

impl Head {
    pub(super) fn gap(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    /// Appends the plain body to `body`.
    pub(super) fn of(commit: &Commit, body: &mut Vec<u8>) -> Self {
        let (Commit { entry, old, .. }, (group, resource)) = (commit, commit.resource());
        let kind = match old {
            _ if commit.is_deletion => Kind::Deleted,
            Some(_) => Kind::Updated,
            None => Kind::Created,
        };
        let mut head = Self {
            kind: kind.into(),
            revision: entry.revision.0,
            previous: old.as_ref().map_or(0, |old| old.revision.0),
            collection: commit.collection.as_str().into(),
            group: group.into(),
            resource: resource.into(),
            namespace: entry.key.namespace().into(),
            name: entry.key.name().into(),
            ..Self::default()
        };
        if let Some(author) = &commit.author {
            head.user = author.user.as_str().into();
            head.impersonator = author.sender.impersonator.as_str().into();
            head.client = author.sender.client.as_str().into();
            head.manager = author.manager.as_str().into();
            head.subresource = author.subresource.into();
        }
        let marks = commit.author.as_ref().map(|author| &author.marks).filter(|marks| !marks.is_empty());
        put_part(body, |out| marks.into_iter().for_each(|marks| encode_marks(marks, out)));

        let before = old.as_ref().filter(|_| kind == Kind::Updated);
        if redaction::applies_to(group, resource) {
            let before = before.map(|before| commit.decode(before));
            put_part(body, |out| before.iter().for_each(|it| json::encode(&redaction::of(it, None), out)));
            json::encode(&redaction::of(&commit.decode(entry), before.as_ref()), body);
        } else {
            head.api_version.extend(commit.built_in.as_ref().map(|it| it.api_version.as_str()));
            put_part(body, |out| before.into_iter().for_each(|before| before.bytes.append_to(out)));
            entry.bytes.append_to(body);
        }
        head
    }

    pub(super) fn object(&self) -> ResourceAccess<'_> {
        ResourceAccess::of_object(&self.group, &self.resource, &self.namespace, &self.name)
    }

    pub(super) fn is_change(&self) -> bool {
        !matches!(self.kind(), Kind::Gap | Kind::Stop)
    }

    /// Gives the body as the resource's objects would be stored now.
    pub(super) fn seal<'a>(&mut self, plain: &'a [u8], sealing: &Sealing) -> Result<Cow<'a, [u8]>, String> {
        let sealed = sealing.seal(&self.collection, &self.key(), plain)?;
        let (body, seal) = sealed.map_or((plain.into(), Seal::PLAIN), |(body, seal)| (body.into(), seal));
        self.seal = seal.0;
        Ok(body)
    }

    /// It may wait for a key service.
    pub(super) fn open<'a>(&self, body: &'a [u8], sealing: &Sealing) -> Result<Cow<'a, [u8]>, String> {
        if Seal(self.seal) == Seal::PLAIN {
            return Ok(body.into());
        }
        let opened = sealing.open_blocking(&self.collection, &self.key(), body);
        opened.map(|opened| opened.plain).map_err(|why| why.to_string())
    }

    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

fn encode_marks(marks: &[Mark], out: &mut Vec<u8>) {
    let describe = |Mark { name, configuration, paths }: &Mark| {
        let paths = paths.iter().collect::<keelson_object::Value>();
        match configuration.as_str() {
            "" => value!({"plugin": name, "paths": paths}),
            _ => value!({"webhook": name, "configuration": configuration, "paths": paths}),
        }
    };
    json::encode(&marks.iter().map(describe).collect(), out);
}
