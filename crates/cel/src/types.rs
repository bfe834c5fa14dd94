//! The types that callers declare and the checker infers, with the size bounds that cost depends on.

use std::fmt;
use std::sync::Arc;

use keelson_object::Str;

/// No value is larger than the request that brought it.
const MAX_REQUEST: u64 = 3 * 1024 * 1024;
/// What is left of a request between a pair of quotes or brackets.
const MAX_CONTENT: u64 = MAX_REQUEST - 2;

/// A CEL type. Cloning is cheap.
///
/// Objects are nominal: two that were built separately differ, whatever their fields.
#[derive(Clone, Debug)]
pub struct Type {
    pub(crate) kind: Kind,
    /// The most bytes, items or entries that a value can have.
    pub(crate) max_size: u64,
    /// The length of the shortest JSON that a value can have.
    min_json: u64,
}

/// How the items of a list are identified, which decides what `==` and `+` do.
#[derive(Clone, Debug)]
pub enum ListType {
    Atomic,
    Set,
    /// With the names of the key fields.
    Map(Vec<Str>),
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Dyn,
    /// Like `dyn`, but no loop may range over it.
    Any,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(Arc<(Type, ListType)>),
    Map(Arc<[Type; 2]>),
    Object(Arc<Fields>),
    Optional(Arc<Type>),
    /// The type of a type's name, and of `type(x)`.
    Meta(Arc<Type>),
    /// A type that a library adds, by name.
    Library(&'static str),
    /// A type that the checker has yet to infer.
    Unknown(usize),
}

/// An object's fields, sorted by the names that JSON has for them.
#[derive(Debug)]
pub(crate) struct Fields(Vec<(Str, Type)>, Spelling);

/// How an expression writes the names of fields.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    Escaped,
    Verbatim,
}

impl Type {
    /// Any value, read as plain JSON.
    pub const DYN: Self = Self::new(Kind::Dyn, 0, 1);
    /// The type of a device's attributes: any scalar.
    pub const ANY: Self = Self::new(Kind::Any, 0, 1);
    pub const BOOL: Self = Self::new(Kind::Bool, 0, 4);
    pub const INT: Self = Self::new(Kind::Int, 0, 1);
    pub const DOUBLE: Self = Self::new(Kind::Double, 0, 1);
    /// A string with no `maxLength`.
    pub const STRING: Self = Self::new(Kind::String, MAX_CONTENT, 2);
    /// A string with `format: duration`.
    pub const DURATION: Self = Self::new(Kind::Duration, 32, 3);
    /// A string with `format: date`.
    pub const DATE: Self = Self::new(Kind::Timestamp, 12, 12);
    /// A string with `format: date-time`.
    pub const DATE_TIME: Self = Self::new(Kind::Timestamp, 32, 21);
    /// A string that holds a quantity, as the quantity library sees it.
    pub const QUANTITY: Self = Self::new(Kind::Library(crate::library::names::QUANTITY), 0, 8);

    const fn new(kind: Kind, max_size: u64, min_json: u64) -> Self {
        Self { kind, max_size, min_json }
    }

    /// A string of at most `max_length` characters. For an `enum` with no `maxLength`, give its longest
    /// value's length to [`Type::with_max_size`].
    pub fn string(max_length: Option<u64>) -> Self {
        Self::STRING.with_max_size(max_length.map_or(MAX_CONTENT, |characters| characters.saturating_mul(4)))
    }

    /// A string with `format: byte`.
    pub fn bytes(max_length: Option<u64>) -> Self {
        Self::new(Kind::Bytes, max_length.unwrap_or(MAX_CONTENT), 2)
    }

    pub fn int_or_string(max_length: Option<u64>) -> Self {
        Self::DYN.with_max_size(Self::string(max_length).max_size)
    }

    pub fn list(item: Type, list_type: ListType, max_items: Option<u64>) -> Self {
        let max_size = max_items.unwrap_or(MAX_CONTENT / item.min_json.saturating_add(1));
        Self::new(Kind::List(Arc::new((item, list_type))), max_size, 2)
    }

    /// A map with string keys. Kubernetes prices the keys as if they were empty.
    pub fn map(value: Type, max_properties: Option<u64>) -> Self {
        Self::keyed_map(Self::STRING.with_max_size(0), value, max_properties)
    }

    pub fn keyed_map(key: Type, value: Type, max_properties: Option<u64>) -> Self {
        let max_size = max_properties.unwrap_or(MAX_CONTENT / value.min_json.saturating_add(6));
        Self::new(Kind::Map(Arc::new([key, value])), max_size, 2)
    }

    /// An object, from each field's unescaped name, its type, and whether a request must spell it out:
    /// it is required and has no default.
    pub fn object<N: Into<Str>>(fields: impl IntoIterator<Item = (N, Type, bool)>) -> Self {
        Self::spelled_object(fields, Spelling::Escaped)
    }

    pub(crate) fn spelled_object<N: Into<Str>>(
        fields: impl IntoIterator<Item = (N, Type, bool)>,
        spelling: Spelling,
    ) -> Self {
        let mut min_json = 2u64;
        let mut sorted = Vec::new();
        for (name, field, is_spelled_out) in fields {
            let name: Str = name.into();
            if is_spelled_out {
                min_json = min_json.saturating_add(field.min_json).saturating_add(name.len() as u64 + 4);
            }
            sorted.push((name, field));
        }
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        Self::new(Kind::Object(Arc::new(Fields(sorted, spelling))), 0, min_json)
    }

    pub fn with_max_size(self, max_size: u64) -> Self {
        Self { max_size, ..self }
    }

    /// How many values of this type fit in one request: the bound on how often a rule runs, where the
    /// lists and maps above it give none.
    pub fn max_cardinality(&self) -> u64 {
        MAX_REQUEST / self.min_json.saturating_add(1)
    }

    /// The type of an object's field, by its unescaped name.
    pub fn field(&self, name: &str) -> Option<&Type> {
        if let Kind::Object(fields) = &self.kind { fields.get(name) } else { None }
    }

    /// The type of a list's items or a map's values.
    pub fn element(&self) -> Option<&Type> {
        match &self.kind {
            Kind::List(list) => Some(&list.0),
            Kind::Map(map) => Some(&map[1]),
            _ => None,
        }
    }

    pub fn is_bool(&self) -> bool {
        matches!(self.kind, Kind::Bool)
    }

    pub fn is_string(&self) -> bool {
        matches!(self.kind, Kind::String)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_any(&self) -> bool {
        matches!(self.kind, Kind::Any)
    }

    pub fn is_dyn(&self) -> bool {
        matches!(self.kind, Kind::Dyn)
    }

    pub(crate) const fn of(kind: Kind) -> Self {
        Self::new(kind, 0, 0)
    }

    pub(crate) fn list_of(item: Type) -> Self {
        Self::list(item, ListType::Atomic, None)
    }

    pub(crate) fn map_of(key: Type, value: Type) -> Self {
        Self::keyed_map(key, value, None)
    }

    pub(crate) fn optional(inner: Type) -> Self {
        Self::of(Kind::Optional(Arc::new(inner)))
    }

    pub(crate) fn meta(inner: Type) -> Self {
        Self::of(Kind::Meta(Arc::new(inner)))
    }

    pub(crate) fn parameters(&self) -> &[Type] {
        match &self.kind {
            Kind::List(list) => std::slice::from_ref(&list.0),
            Kind::Map(map) => map.as_slice(),
            Kind::Optional(inner) | Kind::Meta(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// This type with each of its parameters replaced.
    pub(crate) fn map_parameters(&self, mut replace: impl FnMut(&Type) -> Type) -> Type {
        match &self.kind {
            Kind::List(list) => Self::list_of(replace(&list.0)),
            Kind::Map(map) => Self::map_of(replace(&map[0]), replace(&map[1])),
            Kind::Optional(inner) => Self::optional(replace(inner)),
            Kind::Meta(inner) => Self::meta(replace(inner)),
            _ => self.clone(),
        }
    }

    /// The type that others see in a definition of this type. Kubernetes keeps only scalars, and lists
    /// and maps of them.
    pub(crate) fn as_field(&self) -> Type {
        match self.kind {
            Kind::Object(_) | Kind::Optional(_) | Kind::Meta(_) | Kind::Library(_) => Self::DYN,
            _ => self.map_parameters(Type::as_field),
        }
    }

    /// Whether both are the same but for their parameters.
    pub(crate) fn has_same_head(&self, other: &Type) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Object(a), Kind::Object(b)) => Arc::ptr_eq(a, b),
            (Kind::Library(a), Kind::Library(b)) => a == b,
            (Kind::Unknown(a), Kind::Unknown(b)) => a == b,
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
        }
    }

    pub(crate) fn is_exactly(&self, other: &Type) -> bool {
        self.has_same_head(other)
            && self.parameters().iter().zip(other.parameters()).all(|(a, b)| a.is_exactly(b))
    }
}

impl Kind {
    /// The name that an expression has for this type.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Dyn | Self::Unknown(_) => "dyn",
            Self::Any => "google.protobuf.Any",
            Self::Null => "null_type",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "google.protobuf.Duration",
            Self::Timestamp => "google.protobuf.Timestamp",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Object(_) => "object",
            Self::Optional(_) => "optional_type",
            Self::Meta(_) => "type",
            Self::Library(name) => name,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.kind {
            Kind::Null => "null",
            Kind::Duration => "duration",
            Kind::Timestamp => "timestamp",
            kind => kind.name(),
        };
        match self.parameters() {
            [only] => write!(f, "{name}({only})"),
            [key, value] => write!(f, "{name}({key}, {value})"),
            _ => f.write_str(name),
        }
    }
}

impl Fields {
    pub(crate) fn get(&self, name: &str) -> Option<&Type> {
        let index = self.0.binary_search_by(|(candidate, _)| candidate.as_str().cmp(name)).ok()?;
        self.0.get(index).map(|(_, field)| field)
    }

    /// The field that an expression calls `escaped`, with the name that JSON has for it.
    pub(crate) fn select(&self, escaped: &str) -> Option<(Str, &Type)> {
        let name = if self.1 == Spelling::Verbatim { escaped.into() } else { unescape(escaped)? };
        self.get(&name).map(|field| (name, field))
    }
}

/// Words that cannot name a variable. A field with such a name is `__word__`, or just `word`.
pub(crate) const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

const ESCAPES: [(&str, &str); 4] =
    [("__underscores__", "__"), ("__dot__", "."), ("__dash__", "-"), ("__slash__", "/")];

/// `None` unless escaping the name gives exactly this spelling.
pub(crate) fn unescape(escaped: &str) -> Option<Str> {
    if !escaped.contains("__") {
        return Some(escaped.into());
    }
    let word = escaped.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(word) = word.filter(|word| RESERVED.contains(word)) {
        return Some(word.into());
    }
    let name = respell(escaped, ESCAPES);
    (respell(&name, ESCAPES.map(|(escape, plain)| (plain, escape))) == escaped).then(|| name.into())
}

fn respell(mut rest: &str, replacements: [(&str, &str); 4]) -> String {
    let mut respelled = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let replaced = replacements.iter().find_map(|(from, to)| Some((*to, rest.strip_prefix(from)?)));
        let piece;
        (piece, rest) = replaced.unwrap_or(rest.split_at(first.len_utf8()));
        respelled.push_str(piece);
    }
    respelled
}
