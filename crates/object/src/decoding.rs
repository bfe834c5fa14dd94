//! What the decoders have in common: their limits, their errors, and what they report about fields.

use std::fmt::{self, Display, Write};

use crate::normal::rules;
use crate::schema::Field;
use crate::{FieldPath, Schema, Status, Value};

/// How many lists and maps may nest in an object.
///
/// Trees are walked recursively, and a walk this deep fits a 2 MiB stack even in a debug build.
pub const MAX_DEPTH: usize = 200;

/// Raw JSON may go a little deeper, because managedFields repeats an object's shape inside its metadata.
pub(crate) const MAX_RAW_DEPTH: usize = MAX_DEPTH + 8;

/// The limit without a schema, which leaves room for a patch, list or review around any object.
pub const MAX_DOCUMENT_DEPTH: usize = MAX_RAW_DEPTH + 8;

/// How many values one decoding may make. Two bytes of input can stand for a struct with many fields.
pub const MAX_VALUES: usize = 2_000_000;

const MAX_FINDINGS: usize = 100;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decoded {
    pub value: Value,
    pub findings: Findings,
}

/// Why input was refused. As a [`Status`], it is a bad request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError(Box<(FieldPath, String)>);

impl DecodeError {
    #[cold]
    pub(crate) fn new(problem: impl Display) -> Self {
        Place::ROOT.error(problem)
    }

    /// The field at fault. It is empty when the fault is in the syntax.
    pub fn path(&self) -> &FieldPath {
        &self.0.0
    }

    pub fn problem(&self) -> &str {
        &self.0.1
    }
}

impl Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path().as_str() {
            "" => f.write_str(self.problem()),
            path => write!(f, "{path}: {}", self.problem()),
        }
    }
}

impl std::error::Error for DecodeError {}

impl From<DecodeError> for Status {
    fn from(error: DecodeError) -> Self {
        Self::bad_request(error)
    }
}

/// A field that decoding passed over, which `fieldValidation` makes a warning or an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Unknown(FieldPath),
    Duplicate(FieldPath),
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(path) => write!(f, "unknown field {:?}", path.as_str()),
            Self::Duplicate(path) => write!(f, "duplicate field {:?}", path.as_str()),
        }
    }
}

/// The first hundred distinct findings. `Display` joins them with commas.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    distinct: Vec<Finding>,
    /// Repeats included, since it takes time to tell that a finding is one.
    reported: usize,
    /// The first hundred fields that were sent as `[]` or `{}`, and that the normal form leaves out.
    /// A few rules tell these from fields that were not sent.
    pub sent_empty: Vec<FieldPath>,
}

impl Findings {
    pub fn push(&mut self, finding: Finding) {
        if self.distinct.len() < MAX_FINDINGS && !self.distinct.contains(&finding) {
            self.distinct.push(finding);
        }
    }

    /// Notes the field at `place` if `value` is an empty list or map that the normal form leaves out.
    #[inline]
    pub(crate) fn note_if_empty(&mut self, field: &Field, value: &Value, place: &Place<'_>) {
        if matches!(*field.schema, Schema::List(_) | Schema::Map(_)) && rules::omits(field, value) {
            self.note_empty(place);
        }
    }

    pub(crate) fn note_empty(&mut self, place: &Place<'_>) {
        if self.sent_empty.len() < MAX_FINDINGS {
            self.sent_empty.push(place.path());
        }
    }

    #[cold]
    pub(crate) fn report(&mut self, kind: fn(FieldPath) -> Finding, place: &Place<'_>) {
        self.reported += 1;
        if self.reported <= 10 * MAX_FINDINGS {
            self.push(kind(place.path()));
        }
    }
}

impl std::ops::Deref for Findings {
    type Target = [Finding];

    fn deref(&self) -> &[Finding] {
        &self.distinct
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.distinct.into_iter()
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, finding) in self.iter().enumerate() {
            write!(f, "{}{finding}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

/// Where a walk is. Each level lives on the stack, and a path is spelled only to report something.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    parent: Option<&'a Place<'a>>,
    step: Step<'a>,
    /// How many lists and maps enclose this place.
    pub(crate) depth: usize,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Place<'a> {
    pub(crate) const ROOT: Place<'static> = Place { parent: None, step: Step::Key(""), depth: 0 };

    #[inline]
    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self { parent: Some(self), step: Step::Key(key), depth: self.depth + 1 }
    }

    #[inline]
    pub(crate) fn index(&'a self, index: usize) -> Self {
        Self { parent: Some(self), step: Step::Index(index), depth: self.depth + 1 }
    }

    /// Checks that a list or map may begin here.
    #[inline]
    pub(crate) fn may_nest(&self, limit: usize) -> Result<(), DecodeError> {
        if self.depth < limit { Ok(()) } else { Err(too_deep()) }
    }

    #[cold]
    pub(crate) fn error(&self, problem: impl Display) -> DecodeError {
        DecodeError(Box::new((self.path(), problem.to_string())))
    }

    fn path(&self) -> FieldPath {
        let mut path = String::new();
        self.spell(&mut path);
        FieldPath::new(path)
    }

    fn spell(&self, path: &mut String) {
        let Some(parent) = self.parent else { return };
        parent.spell(path);
        let Some(room) = MAX_PATH_BYTES.checked_sub(path.len()) else { return };
        match self.step {
            Step::Key(key) => {
                path.extend([
                    if parent.depth == 0 { "" } else { "." },
                    &key[..key.floor_char_boundary(room)],
                ]);
            }
            Step::Index(index) => drop(write!(path, "[{index}]")),
        }
    }
}

#[cold]
pub(crate) fn too_deep() -> DecodeError {
    DecodeError::new(format_args!("exceeded the maximum depth of {MAX_DEPTH} nested lists and maps"))
}
