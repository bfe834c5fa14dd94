//! What the generated views are made of.
//!
//! A view is a borrowed, `Copy` position in a tree. It may be unset, in which case it reads as Go's
//! zero value and so does everything under it, so `pod.spec().security_context().run_as_user()` needs
//! no checks on the way. It knows its own path, which is spelled out only when a rule is broken.

mod collections;
mod edit;
mod scalars;
mod trail;

use std::ops::Deref;

pub use collections::{ListOf, MapOf};
pub(crate) use edit::editor;
pub use edit::{Editor, Items, Members, Scalar, Slot};
use keelson_object::{FieldPath, Value};
pub use scalars::{Amount, Binary, Flag, Float, Int, IntOrText, Text, Time};
pub use trail::Name;
use trail::Trail;

/// An untyped view. Every typed one dereferences to it.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    value: Option<&'a Value>,
    trail: Trail<'a>,
}

pub trait View<'a>: Copy + Deref<Target = Node<'a>> {
    fn from_node(node: Node<'a>) -> Self;

    /// Views a whole object.
    fn new(object: &'a Value) -> Self {
        Self::from_node(Node::root(Some(object)))
    }

    /// A view of nothing, which reads as the zero value.
    fn unset() -> Self {
        Self::from_node(Node::root(None))
    }

    /// This view, unless it is absent or null.
    fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    /// The same value under another path, for where clients know a field by a name that is not its own.
    fn reported_at(self, path: &'a FieldPath) -> Self {
        Self::from_node(Node { value: self.value, trail: Trail::from(path) })
    }

    /// The same place as another type with the same fields, such as an ephemeral container as a container.
    fn cast<V: View<'a>>(self) -> V {
        V::from_node(*self)
    }
}

impl<'a> Node<'a> {
    fn root(value: Option<&'a Value>) -> Self {
        Self { value: value.filter(|value| !value.is_null()), trail: Trail::default() }
    }

    /// Present and not null.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.value.is_some()
    }

    #[inline]
    pub fn value(&self) -> Option<&'a Value> {
        self.value
    }

    pub fn path(&self) -> FieldPath {
        self.trail.spell()
    }

    /// Whether the two hold the same value.
    pub fn same_as(&self, other: &Node<'_>) -> bool {
        self.value == other.value
    }

    /// The members of a struct that are set, such as which source a volume has.
    pub fn members(&self) -> impl Iterator<Item = (&'a str, Json<'a>)> + use<'a> {
        let parent = *self;
        let set = self.entries().iter().filter(|(_, value)| !value.is_null());
        set.map(move |(name, value)| (name.as_str(), parent.descend(Some(value), parent.trail.member(name))))
    }

    #[inline]
    pub(crate) fn field<V: View<'a>>(&self, name: Name) -> V {
        V::from_node(self.child(name))
    }

    /// Inlined into every rule, it would add a megabyte to the program.
    #[inline(never)]
    fn child(&self, name: Name) -> Self {
        let value = self.value.and_then(|value| value.get(name.as_str()));
        Self { value: value.filter(|value| !value.is_null()), trail: self.trail.field(name) }
    }

    fn descend<V: View<'a>>(&self, value: Option<&'a Value>, trail: Trail<'a>) -> V {
        V::from_node(Self { value: value.filter(|value| !value.is_null()), trail })
    }

    fn entries(&self) -> &'a [(keelson_object::Str, Value)] {
        self.value.and_then(Value::as_map).map_or(&[], |map| map.entries())
    }
}

/// Declares a typed view.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a>($crate::view::Node<'a>);

        impl<'a> ::std::ops::Deref for $name<'a> {
            type Target = $crate::view::Node<'a>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<'a> $crate::view::View<'a> for $name<'a> {
            #[inline]
            fn from_node(node: $crate::view::Node<'a>) -> Self {
                Self(node)
            }
        }
    };
}
pub(crate) use view;

view! {
    /// A field that holds any JSON.
    Json
}
