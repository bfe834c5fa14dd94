//! The documents for one state of the catalog. What a change leaves alone is carried over, written or not.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use keelson_object::{Status, Value, json};
use keelson_types::openapi::{Definitions, Dialect};

use super::operations::{self, Operation};
use super::packed::{self, Packed};
use super::{document, gnostic};
use crate::discovery::groups::{Group, Version};
use crate::etag::Etag;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

/// Something that is written in each encoding when that is first asked for.
type Written<T> = [OnceLock<Result<T, Status>>; 2];

pub(super) struct Library {
    /// By the path that each describes, such as `/apis/apps/v1`. Each is a version 3 document.
    pub(super) sections: BTreeMap<String, Arc<Section>>,
    pub(super) v2_etag: Etag,
    /// The version 2 document of the built-in API, which never changes.
    built_in: Arc<Written<(Packed, Share)>>,
}

pub(super) struct Section {
    subject: Subject,
    /// It comes from what the section is made of, so that the index needs none to be written.
    pub(super) etag: Etag,
    v3: Written<Bytes>,
    v2: Written<Share>,
}

enum Subject {
    Path(Box<Operation>),
    Version(Version),
}

/// What some resources add to the version 2 document.
struct Share {
    definitions: Packed,
    paths: Packed,
}

impl Library {
    pub(super) fn new(groups: &[Group], previous: Option<&Self>) -> Self {
        let is_built_in = |group: &&Group| !group.versions.iter().all(Version::is_custom);
        let plain = operations::fixed()
            .into_iter()
            .chain(groups.iter().filter(is_built_in).map(operations::of_group));
        let plain = plain.map(|it| (it.path.trim_end_matches('/').to_owned(), Subject::Path(Box::new(it))));
        let versions = groups.iter().flat_map(|group| {
            group.versions.iter().map(|version| (group.path_of(version), Subject::Version(version.clone())))
        });
        let section = |(path, subject): (String, Subject)| {
            let earlier = previous.and_then(|previous| previous.sections.get(&path));
            let kept = earlier.filter(|earlier| earlier.subject.is_same(&subject)).cloned();
            (path, kept.unwrap_or_else(|| Arc::new(Section::new(subject))))
        };
        let sections: BTreeMap<_, _> = plain.chain(versions).map(section).collect();
        let v2_etag = Etag::of(sections.values().map(|section| section.etag.as_str()).collect::<Vec<_>>());
        Self {
            sections,
            v2_etag,
            built_in: previous.map(|previous| previous.built_in.clone()).unwrap_or_default(),
        }
    }

    /// The whole version 2 document, gzipped. It blocks.
    pub(super) fn v2(&self, encoding: Encoding) -> Result<Bytes, Status> {
        let (custom, built_in): (Vec<_>, Vec<_>) =
            self.sections.values().partition(|it| it.subject.custom().is_some());
        let (head, first) = written(&self.built_in, encoding, || {
            let operations: Vec<_> =
                built_in.iter().flat_map(|section| section.subject.operations()).collect();
            let mut whole = document::write(&operations, &[], Dialect::V2)?;
            let [definitions, paths] =
                gnostic::V2_SHARED.map(|name| whole.ensure_map().remove(name).unwrap_or_default());
            let head = match encoding {
                Encoding::Json => {
                    json::to_vec(&whole).split_last().map(|(_, open)| open.to_vec()).unwrap_or_default()
                }
                Encoding::Protobuf => gnostic::encode(&whole, Dialect::V2)?,
            };
            Ok((pack(&head)?, Share::new([definitions, paths], encoding, b"")?))
        })?;
        let mut shares = vec![first];
        for section in custom {
            shares.push(written(&section.v2, encoding, || {
                let resources = section.subject.custom().map_or(&[][..], |version| &version.resources);
                Share::new(document::share(&section.subject.operations(), resources)?, encoding, b",")
            })?);
        }

        let definitions: Vec<_> = shares.iter().map(|share| &share.definitions).collect();
        let paths: Vec<_> = shares.iter().map(|share| &share.paths).collect();
        let length = |pieces: &[&Packed]| pieces.iter().map(|piece| piece.plain_len()).sum();
        let glue = match encoding {
            Encoding::Json => {
                [r#","definitions":{"#, r#"},"paths":{"#, "}}"].map(|text| text.as_bytes().to_vec())
            }
            Encoding::Protobuf => {
                let [definitions, paths] = gnostic::v2_shared_heads([length(&definitions), length(&paths)]);
                [definitions, paths, Vec::new()]
            }
        };
        let [opening, middle, closing] = [pack(&glue[0])?, pack(&glue[1])?, pack(&glue[2])?];
        Ok(packed::join(
            [head, &opening].into_iter().chain(definitions).chain([&middle]).chain(paths).chain([&closing]),
        ))
    }
}

impl Section {
    fn new(subject: Subject) -> Self {
        static BUILD: LazyLock<Etag> =
            LazyLock::new(|| Etag::of((env!("CARGO_PKG_VERSION"), Definitions::packed())));
        let etag = match subject.custom() {
            Some(version) => {
                let sources = version.resources.iter().filter_map(|resource| {
                    resource.custom().map(|custom| (&custom.spec_identity, &resource.kind, &custom.list_kind))
                });
                Etag::of((BUILD.as_str(), &version.name, sources.collect::<Vec<_>>()))
            }
            None => Etag::of((BUILD.as_str(), subject.operations())),
        };
        Self { subject, etag, v3: Written::default(), v2: Written::default() }
    }

    /// Its version 3 document, gzipped. It blocks.
    pub(super) fn v3(&self, encoding: Encoding) -> Result<Bytes, Status> {
        let write = || {
            let resources = self.subject.custom().map_or(&[][..], |version| &version.resources);
            let document = document::write(&self.subject.operations(), resources, Dialect::V3)?;
            let plain = match encoding {
                Encoding::Json => json::to_vec(&document),
                Encoding::Protobuf => gnostic::encode(&document, Dialect::V3)?,
            };
            Ok(packed::join([&pack(&plain)?]))
        };
        written(&self.v3, encoding, write).cloned()
    }
}

impl Subject {
    fn operations(&self) -> Vec<Operation> {
        match self {
            Self::Path(operation) => vec![Operation::clone(operation)],
            Self::Version(version) => operations::of_version(version),
        }
    }

    fn custom(&self) -> Option<&Version> {
        if let Self::Version(version) = self {
            Some(version).filter(|version| version.is_custom())
        } else {
            None
        }
    }

    /// `other` has the same path.
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Version(a), Self::Version(b)) => {
                a.resources.iter().map(Arc::as_ptr).eq(b.resources.iter().map(Arc::as_ptr))
            }
            _ => true,
        }
    }
}

impl Share {
    /// In JSON, `separator` goes before the members, if there are any.
    fn new(maps: [Value; 2], encoding: Encoding, separator: &[u8]) -> Result<Self, Status> {
        let [definitions, paths] = match encoding {
            Encoding::Json => maps.map(|map| match json::to_vec(&map).as_slice() {
                [_, members @ .., _] if !members.is_empty() => [separator, members].concat(),
                _ => Vec::new(),
            }),
            Encoding::Protobuf => gnostic::v2_shared(&maps)?,
        };
        Ok(Self { definitions: pack(&definitions)?, paths: pack(&paths)? })
    }
}

fn written<T>(
    slots: &Written<T>,
    encoding: Encoding,
    write: impl FnOnce() -> Result<T, Status>,
) -> Result<&T, Status> {
    slots[encoding as usize].get_or_init(write).as_ref().map_err(Status::clone)
}

fn pack(plain: &[u8]) -> Result<Packed, Status> {
    Packed::new(plain).map_err(Status::internal)
}
