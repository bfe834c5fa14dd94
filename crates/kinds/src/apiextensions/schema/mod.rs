//! One version's `openAPIV3Schema`, in the form that every walk of an object uses.

mod correlation;
mod defaults;
pub(super) mod expressions;
mod field_path;
mod formats;
mod growth;
mod keyword;
mod layout;
mod reading;
mod resources;
mod values;

use std::sync::Arc;

pub(super) use defaults::StrayNulls;
pub(super) use formats::Format;
pub(super) use growth::OVERSIZED_DEFAULTS;
use keelson_cel::Pattern;
use keelson_object::{Ordered, Str, Value};
pub(super) use keyword::{Keyword, Keywords};
pub(super) use reading::{for_each_schema, without_prose};
pub(super) use resources::{is_resource_field, kind_name, validate_resource};

/// No more errors of one sort are reported about one object.
pub(super) const MAX_ERRORS: usize = keelson_object::Status::MAX_CAUSES;

/// A schema as it was written, valid or not.
#[derive(Default)]
pub(super) struct Node {
    pub(super) keywords: Keywords,
    /// The keywords that are there as `[]`. They say nothing, and yet a few rules refuse them.
    pub(super) empty_keywords: Keywords,
    /// The keywords of this schema and of all within it.
    pub(super) keywords_within: Keywords,
    pub(super) json_type: JsonType,
    pub(super) preserves_unknown_fields: bool,
    pub(super) default: Option<Value>,
    /// The size of the default as it is filled in.
    default_bytes: u32,
    /// Sorted by name.
    pub(super) properties: Box<[(Str, Node)]>,
    /// The positions of the properties that have a default.
    defaulted: Box<[usize]>,
    pub(super) required: Box<[Str]>,
    pub(super) additional: Additional,
    /// Absent too if `items` is an array of schemas, which is refused.
    pub(super) items: Option<Box<Node>>,
    pub(super) list_type: Option<ListType>,
    pub(super) list_keys: Box<[Str]>,
    pub(super) map_type: Option<MapType>,
    limits: Option<Box<Limits>>,
    junctors: Option<Box<Junctors>>,
    pub(super) rules: Option<Box<expressions::RuleSet>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum JsonType {
    #[default]
    Unset,
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    Null,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListType {
    Atomic,
    Set,
    Map,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MapType {
    Atomic,
    Granular,
    Unknown,
}

/// What `additionalProperties` says.
#[derive(Default)]
pub(super) enum Additional {
    #[default]
    Unset,
    Allowed,
    Forbidden,
    Schema(Box<Node>),
}

/// The keywords that bound one value.
#[derive(Default)]
pub(super) struct Limits {
    /// Absent too if it is not a known one.
    format: Option<&'static Format>,
    /// Sorted.
    choices: Vec<Ordered<Value>>,
    pub(super) pattern: Option<(Str, Arc<Result<Pattern, String>>)>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    multiple_of: Option<f64>,
    length: Bounds,
    pub(super) items: Bounds,
    pub(super) properties: Bounds,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    min: Option<i64>,
    max: Option<i64>,
}

/// The keywords that combine schemas.
#[derive(Default)]
struct Junctors {
    all_of: Vec<Node>,
    any_of: Vec<Node>,
    one_of: Vec<Node>,
    not: Vec<Node>,
}

impl Node {
    pub(super) fn has(&self, keyword: Keyword) -> bool {
        self.keywords.contains(keyword)
    }

    pub(super) fn property(&self, name: &str) -> Option<&Node> {
        let found = match self.properties.len() {
            // A scan wins, because few names have the right length.
            ..=24 => self.properties.iter().position(|(own, _)| own == name),
            _ => self.properties.binary_search_by(|(own, _)| own.as_str().cmp(name)).ok(),
        };
        self.properties.get(found?).map(|(_, property)| property)
    }

    /// The schema of a map's values.
    pub(super) fn values(&self) -> Option<&Node> {
        if let Additional::Schema(values) = &self.additional { Some(values) } else { None }
    }

    /// The schema of an object's member, be it a property or a map's value.
    fn member(&self, name: &str) -> Option<&Node> {
        self.property(name).or_else(|| self.values())
    }

    /// The schemas directly within this one.
    pub(super) fn children(&self) -> impl Iterator<Item = &Node> {
        let junctors = self.junctors.iter().flat_map(|all| [&all.all_of, &all.any_of, &all.one_of, &all.not]);
        let properties = self.properties.iter().map(|(_, property)| property);
        properties.chain(self.values()).chain(self.items.as_deref()).chain(junctors.flatten())
    }

    pub(super) fn limits(&self) -> Option<&Limits> {
        self.limits.as_deref()
    }

    /// The schemas under `allOf`, `anyOf`, `oneOf` or `not`.
    pub(super) fn branches(&self, junctor: Keyword) -> &[Node] {
        match (self.junctors.as_deref(), junctor) {
            (Some(junctors), Keyword::AllOf) => &junctors.all_of,
            (Some(junctors), Keyword::AnyOf) => &junctors.any_of,
            (Some(junctors), Keyword::OneOf) => &junctors.one_of,
            (Some(junctors), Keyword::Not) => &junctors.not,
            _ => &[],
        }
    }
}

impl Bounds {
    /// The upper bound as a count.
    pub(super) fn most(self) -> Option<u64> {
        self.max.map(|max| max.max(0).unsigned_abs())
    }
}

impl JsonType {
    pub(super) const NAMES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

    fn parse(name: &str) -> Self {
        match name {
            "object" => Self::Object,
            "array" => Self::Array,
            "string" => Self::String,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "null" => Self::Null,
            _ => Self::Unknown,
        }
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Int(_) => Self::Integer,
            Value::Float(_) => Self::Number,
            Value::Str(_) => Self::String,
            Value::List(_) => Self::Array,
            Value::Map(_) | Value::Raw(_) => Self::Object,
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Null => "null",
            Self::Unset | Self::Unknown => "",
        }
    }
}
