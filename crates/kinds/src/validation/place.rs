//! What an error is about: a view, or a path that no field has.

use std::ops::Deref;

use keelson_object::{FieldPath, Quantity, Value};
use keelson_types::view::{Amount, Int, IntOrText, ListOf, MapOf, Node, Text, View};

pub(crate) trait Place: Sized {
    fn locate(self) -> At;

    /// Clients know some fields by a path that is not theirs, such as one without an index.
    fn with_child(self, name: &str) -> At {
        At { path: self.locate().path.child(name), value: None }
    }

    fn with_index(self, index: usize) -> At {
        At { path: self.locate().path.index(index), value: None }
    }

    fn with_key(self, key: &str) -> At {
        At { path: self.locate().path.key(key), value: None }
    }

    /// The same path, with another value in the message.
    fn showing(self, value: impl Into<Value>) -> At {
        At { value: Some(value.into()), ..self.locate() }
    }

    /// The same path, with no value in the message. Secrets are reported so.
    fn redacted(self) -> At {
        At { value: None, ..self.locate() }
    }
}

/// A path that is spelled out, and the value that a message shows.
#[derive(Clone)]
pub(crate) struct At {
    pub(crate) path: FieldPath,
    pub(crate) value: Option<Value>,
}

pub(crate) fn at(path: &str) -> At {
    At { path: FieldPath::new(path), value: None }
}

impl Place for At {
    fn locate(self) -> At {
        self
    }
}

impl From<FieldPath> for At {
    fn from(path: FieldPath) -> Self {
        Self { path, value: None }
    }
}

impl<'a, V: Deref<Target = Node<'a>>> Place for V {
    fn locate(self) -> At {
        locate(&self)
    }
}

/// Only a leaf is shown: a struct can be as large as the request.
fn locate(node: &Node<'_>) -> At {
    let value = node.value().filter(|value| !matches!(value, Value::List(_) | Value::Map(_) | Value::Raw(_)));
    At { path: node.path(), value: value.cloned() }
}

/// A view whose content a rule can judge.
pub(crate) trait Content<'a>: View<'a> {
    type Read: Copy;

    /// The value, or its zero.
    fn read(self) -> Self::Read;

    /// Unset, empty or 0.
    fn is_blank(self) -> bool;
}

impl<'a> Content<'a> for Text<'a> {
    type Read = &'a str;

    fn read(self) -> &'a str {
        self.get()
    }

    fn is_blank(self) -> bool {
        self.is_empty()
    }
}

impl<'a> Content<'a> for Int<'a> {
    type Read = i64;

    fn read(self) -> i64 {
        self.get()
    }

    fn is_blank(self) -> bool {
        self.get() == 0
    }
}

impl<'a> Content<'a> for Amount<'a> {
    type Read = Quantity;

    fn read(self) -> Quantity {
        self.get()
    }

    fn is_blank(self) -> bool {
        self.get().is_zero()
    }
}

impl<'a> Content<'a> for IntOrText<'a> {
    type Read = Self;

    fn read(self) -> Self {
        self
    }

    fn is_blank(self) -> bool {
        self.as_text().map_or(self.as_int().unwrap_or(0) == 0, str::is_empty)
    }
}

macro_rules! collection_content {
    ($($collection:ident),+) => {$(
        impl<'a, V: View<'a>> Content<'a> for $collection<'a, V> {
            type Read = Self;

            fn read(self) -> Self {
                self
            }

            fn is_blank(self) -> bool {
                self.is_empty()
            }
        }
    )+};
}
collection_content!(ListOf, MapOf);
