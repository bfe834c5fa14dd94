//! What an object may hold, and how it is encoded and merged.
//!
//! Built-in schemas are statics, and may be recursive. Those of custom resources are made at run time.

use std::ops::Deref;
use std::sync::Arc;

use crate::value::is_same_key;
use crate::{Str, TypeMeta, Value};

/// A part of a schema that is either compiled in or shared.
pub enum Shared<T: ?Sized + 'static> {
    Static(&'static T),
    Counted(Arc<T>),
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Static(part) => part,
            Self::Counted(part) => part,
        }
    }
}

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Static(part) => Self::Static(part),
            Self::Counted(part) => Self::Counted(part.clone()),
        }
    }
}

pub enum Schema {
    /// Any JSON, held as a tree.
    Any,
    Bool,
    Int32,
    Int64,
    Float,
    String,
    /// Base64 in JSON and in the tree.
    Bytes,
    Quantity,
    IntOrString,
    /// RFC 3339 in UTC, to the second.
    Time,
    /// RFC 3339 in UTC, to the microsecond.
    MicroTime,
    /// Any JSON, held as [`Value::Raw`]. In protobuf, a message whose field 1 is the text.
    Raw,
    List(ListSchema),
    Map(MapSchema),
    Struct(StructSchema),
    /// One of two shapes, told apart by JSON type. In protobuf, a message with these two fields.
    Either(Shared<[Field]>),
}

pub struct ListSchema {
    pub items: Shared<Schema>,
    pub list_type: ListType,
    /// In protobuf, a message whose field 1 repeats, because a map's value cannot.
    pub wrapped: bool,
    /// The `apiVersion` and `kind` that every item is served with in JSON. Protobuf has no field for them.
    pub item_type: Option<TypeMeta<'static>>,
}

/// How field ownership tells a list's items apart.
pub enum ListType {
    Atomic,
    Set,
    Map { keys: Shared<[Str]> },
}

pub struct MapSchema {
    pub values: Shared<Schema>,
    pub atomic: bool,
}

pub struct StructSchema {
    /// The name in OpenAPI, such as `io.k8s.api.core.v1.Pod`. Empty in a custom resource.
    pub name: &'static str,
    /// Sorted by name, as a [`crate::Map`] is. The fields of embedded structs are among them.
    pub fields: Shared<[Field]>,
    /// The protobuf message, in ascending field number. Empty in a custom resource.
    pub wire: &'static [Wire],
    pub atomic: bool,
    pub preserves_unknown_fields: bool,
}

/// One field of a protobuf message.
pub struct Wire {
    pub number: u32,
    pub content: WireContent,
}

pub enum WireContent {
    /// An index into [`StructSchema::fields`].
    Field(usize),
    /// A nested message whose fields JSON shows inline, such as a volume's source.
    Embedded(&'static [Wire]),
}

pub struct Field {
    pub name: Str,
    pub schema: Shared<Schema>,
    /// Unset differs from zero, and protobuf leaves the field out when unset.
    pub nullable: bool,
    pub omit: Omit,
    /// Listed as required in OpenAPI.
    pub required: bool,
    /// The default that OpenAPI declares. Field ownership fills a missing list key from it.
    pub default: Option<Value>,
    pub patch: PatchStrategy,
    pub releases: Releases,
}

/// When JSON leaves a field out. Otherwise it is written, as its zero value or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omit {
    Never,
    /// When unset, or an empty scalar, list or map. A struct or time that is not nullable is never empty.
    Empty,
    /// As `Empty`, and also when it is a zero struct or time.
    Zero,
}

/// How a strategic merge patch treats a field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PatchStrategy {
    pub merge: bool,
    pub merge_key: Option<&'static str>,
    pub retain_keys: bool,
    pub replace: bool,
}

/// The minor releases of Kubernetes 1 that have a field or kind, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Releases {
    pub first: u8,
    pub last: u8,
}

impl Releases {
    pub const ALL: Self = Self { first: 0, last: u8::MAX };

    pub fn contains(self, minor: u8) -> bool {
        (self.first..=self.last).contains(&minor)
    }
}

impl Schema {
    pub fn as_struct(&self) -> Option<&StructSchema> {
        if let Self::Struct(fields) = self { Some(fields) } else { None }
    }

    /// The declared field `name`, if this is a struct that has it.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.as_struct()?.field(name)
    }
}

impl StructSchema {
    /// Whether this is a part of a custom resource, which is pruned but never respelled.
    #[inline]
    pub fn is_custom(&self) -> bool {
        self.name.is_empty()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.find(name).map(|(_, field)| field)
    }

    /// The field `name` and its index. In a small struct a scan wins, because few names have the right length.
    #[inline]
    pub(crate) fn find(&self, name: &str) -> Option<(usize, &Field)> {
        let index = if self.fields.len() <= 64 {
            self.fields.iter().position(|field| field.is_named(name))?
        } else {
            self.fields.binary_search_by(|field| field.name.as_str().cmp(name)).ok()?
        };
        Some((index, self.fields.get(index)?))
    }
}

impl Field {
    /// Whether this holds a built-in struct, as a custom resource's metadata does.
    pub(crate) fn is_built_in(&self) -> bool {
        self.schema.as_struct().is_some_and(|fields| !fields.is_custom())
    }

    #[inline]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        is_same_key(&self.name, name)
    }
}
