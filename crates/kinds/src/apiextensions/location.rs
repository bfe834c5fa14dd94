//! Where a walk of a schema or a custom resource is. Each level lives on the stack, and a path is spelled
//! only when a rule is broken.

use keelson_object::FieldPath;

use crate::validation::{At, Place};

/// A name is cut to this length, since each of many errors repeats it.
const MAX_NAME_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Location<'a> {
    parent: Option<&'a Location<'a>>,
    step: Step<'a>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Name(&'a str),
    Key(&'a str),
    Index(usize),
    Property(&'a str),
}

impl<'a> Location<'a> {
    pub(super) const ROOT: Location<'static> = Location::new("");

    pub(super) const fn new(path: &'a str) -> Self {
        Self { parent: None, step: Step::Name(path) }
    }

    pub(super) fn name(&'a self, name: &'a str) -> Self {
        self.step(Step::Name(name))
    }

    pub(super) fn key(&'a self, key: &'a str) -> Self {
        self.step(Step::Key(key))
    }

    pub(super) fn index(&'a self, index: usize) -> Self {
        self.step(Step::Index(index))
    }

    /// `properties[name]`, within a schema.
    pub(super) fn property(&'a self, name: &'a str) -> Self {
        self.step(Step::Property(name))
    }

    /// Clients know the object as a whole as `<nil>`.
    pub(super) fn path(&self) -> FieldPath {
        Some(self.spell()).filter(|path| !path.as_str().is_empty()).unwrap_or_else(|| FieldPath::new("<nil>"))
    }

    fn step(&'a self, step: Step<'a>) -> Self {
        Self { parent: Some(self), step }
    }

    fn spell(&self) -> FieldPath {
        let path = self.parent.map(Location::spell).unwrap_or_default();
        match self.step {
            Step::Name(name) => path.child(clipped(name, MAX_NAME_BYTES)),
            Step::Key(key) => path.key(clipped(key, MAX_NAME_BYTES)),
            Step::Index(index) => path.index(index),
            Step::Property(name) => path.child("properties").key(clipped(name, MAX_NAME_BYTES)),
        }
    }
}

impl Place for Location<'_> {
    fn locate(self) -> At {
        self.path().into()
    }
}

pub(super) fn clipped(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}
