//! The documents for one state of the catalog. What a change leaves alone is carried over, written or not.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use keelson_kinds::{Gate, Gates};
use keelson_object::{Status, Str, Value, json};
use keelson_registry::Directory;
use keelson_types::openapi::{Definitions, Dialect};

use super::operations::{self, Operation};
use super::packed::{self, Packed};
use super::{document, gnostic, remote};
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
    pub(super) remote: Remote,
    gates: Gates,
}

/// What the aggregated APIs add.
#[derive(Default)]
pub(super) struct Remote {
    /// By path, the links to the version 3 documents that their servers answer with.
    pub(super) links: Vec<(String, Str)>,
    parts: Vec<Bytes>,
    v2: Written<Share>,
}

pub(super) struct Section {
    subject: Subject,
    gates: Gates,
    /// It comes from what the section is made of, so that the index needs none to be written.
    pub(super) etag: Etag,
    v3: Written<Bytes>,
    v2: Written<Share>,
}

enum Subject {
    Path(Box<Operation>),
    Version(Version),
    /// The version 2 part of an aggregated API whose server has no version 3.
    Remote(Bytes),
}

/// What some resources add to the version 2 document.
struct Share {
    definitions: Packed,
    paths: Packed,
    /// Those of the definitions.
    names: Vec<Str>,
}

impl Library {
    pub(super) fn new(groups: &[Group], gates: Gates, previous: Option<&Self>) -> Self {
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
            (path, kept.unwrap_or_else(|| Arc::new(Section::new(subject, gates))))
        };
        let sections: BTreeMap<_, _> = plain.chain(versions).map(section).collect();
        let v2_etag = Etag::of(sections.values().map(|section| section.etag.as_str()).collect::<Vec<_>>());
        Self {
            sections,
            v2_etag,
            built_in: previous.map(|previous| previous.built_in.clone()).unwrap_or_default(),
            remote: Remote::default(),
            gates,
        }
    }

    /// A remote API hides custom resources of its group and version. Built-in ones keep their description.
    pub(super) fn with_remote(&self, directory: &Directory) -> Self {
        let (mut sections, mut remote) = (self.sections.clone(), Remote::default());
        for api in directory.remote() {
            let (path, link) = (api.path(), api.advertised.openapi_v3.clone());
            remote.links.extend(link.clone().map(|link| (path.clone(), link)));
            if sections.get(&path).is_some_and(|own| own.subject.custom().is_none()) {
                continue;
            }
            sections.remove(&path);
            let Some(part) = api.advertised.openapi_v2.clone() else { continue };
            remote.parts.push(part.clone());
            sections.extend(
                link.is_none().then(|| (path, Arc::new(Section::new(Subject::Remote(part), self.gates)))),
            );
        }
        let v2_etag = Etag::of((self.v2_etag.as_str(), sections.len(), &remote.parts));
        Self { sections, v2_etag, built_in: self.built_in.clone(), remote, gates: self.gates }
    }

    /// The whole version 2 document, gzipped. It blocks.
    pub(super) fn v2(&self, encoding: Encoding) -> Result<Bytes, Status> {
        let (custom, built_in): (Vec<_>, Vec<_>) =
            self.sections.values().partition(|it| it.subject.custom().is_some());
        let (head, first) = written(&self.built_in, encoding, || {
            let operations: Vec<_> =
                built_in.iter().flat_map(|section| section.subject.operations()).collect();
            let mut whole = document::write(&operations, &[], Dialect::V2, &self.gates)?;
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
        if !self.remote.parts.is_empty() {
            let share = written(&self.remote.v2, encoding, || {
                let read = |part: &Bytes| Ok(adapted(json::parse(part)?, Dialect::V2, encoding));
                let parts = self.remote.parts.iter().map(read).collect::<Result<_, Status>>()?;
                Share::new(remote::merge(parts, shares.iter().flat_map(|share| &share.names)), encoding, b",")
            })?;
            shares.push(share);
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
    fn new(subject: Subject, gates: Gates) -> Self {
        static BUILD: LazyLock<Etag> =
            LazyLock::new(|| Etag::of((env!("CARGO_PKG_VERSION"), Definitions::packed())));
        let build = (BUILD.as_str(), gates.release(), gates.is_on(Gate::OpenAPIEnums));
        let etag = match (&subject, subject.custom()) {
            (Subject::Remote(part), _) => Etag::of((build, part)),
            (_, Some(version)) => {
                let sources = version.resources.iter().filter_map(|resource| {
                    resource.custom().map(|custom| (&custom.spec_identity, &resource.kind, &custom.list_kind))
                });
                Etag::of((build, &version.name, sources.collect::<Vec<_>>()))
            }
            (_, None) => Etag::of((build, subject.operations())),
        };
        Self { subject, gates, etag, v3: Written::default(), v2: Written::default() }
    }

    /// Its version 3 document, gzipped. It blocks.
    pub(super) fn v3(&self, encoding: Encoding) -> Result<Bytes, Status> {
        let write = || {
            let resources = self.subject.custom().map_or(&[][..], |version| &version.resources);
            let document = match &self.subject {
                Subject::Remote(part) => adapted(remote::to_v3(json::parse(part)?), Dialect::V3, encoding),
                own => document::write(&own.operations(), resources, Dialect::V3, &self.gates)?,
            };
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
            Self::Remote(_) => Vec::new(),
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
        let names =
            maps[0].as_map().into_iter().flat_map(|definitions| definitions.keys()).cloned().collect();
        let [definitions, paths] = match encoding {
            Encoding::Json => maps.map(|map| match json::to_vec(&map).as_slice() {
                [_, members @ .., _] if !members.is_empty() => [separator, members].concat(),
                _ => Vec::new(),
            }),
            Encoding::Protobuf => gnostic::v2_shared(&maps)?,
        };
        Ok(Self { definitions: pack(&definitions)?, paths: pack(&paths)?, names })
    }
}

/// A remote server's document must not keep ours from being encoded.
fn adapted(mut document: Value, dialect: Dialect, encoding: Encoding) -> Value {
    if matches!(encoding, Encoding::Protobuf) {
        gnostic::make_encodable(&mut document, dialect);
    }
    document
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
