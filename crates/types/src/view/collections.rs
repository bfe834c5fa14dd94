//! Views of lists and maps.

use std::marker::PhantomData;
use std::ops::Deref;

use keelson_object::Value;

use super::{Node, Text, View};

/// A list whose items are viewed as `V`. Unset, it is empty.
#[derive(Clone, Copy)]
pub struct ListOf<'a, V>(Node<'a>, PhantomData<V>);

impl<'a, V: View<'a>> ListOf<'a, V> {
    pub fn len(self) -> usize {
        self.items().len()
    }

    pub fn is_empty(self) -> bool {
        self.items().is_empty()
    }

    /// The item at `index`, which is unset past the end.
    pub fn at(self, index: usize) -> V {
        self.descend(self.items().get(index), self.trail.index(index))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = V> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    pub fn items(self) -> &'a [Value] {
        self.value.and_then(Value::as_list).unwrap_or_default()
    }
}

impl<'a> ListOf<'a, Text<'a>> {
    pub fn strings(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.items().iter().map(|item| item.as_str().unwrap_or_default())
    }

    pub fn contains(self, text: &str) -> bool {
        self.strings().any(|item| item == text)
    }
}

/// A map whose values are viewed as `V`. Unset, it is empty.
#[derive(Clone, Copy)]
pub struct MapOf<'a, V>(Node<'a>, PhantomData<V>);

impl<'a, V: View<'a>> MapOf<'a, V> {
    pub fn len(self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(self) -> bool {
        self.entries().is_empty()
    }

    /// The value of `key`, which is unset if there is none.
    pub fn at(self, key: &'a str) -> V {
        self.descend(self.value.and_then(|map| map.get(key)), self.trail.key(key))
    }

    pub fn contains_key(self, key: &str) -> bool {
        self.value.is_some_and(|map| map.get(key).is_some())
    }

    pub fn keys(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.entries().iter().map(|(key, _)| key.as_str())
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, V)> + Clone {
        self.entries()
            .iter()
            .map(move |(key, value)| (key.as_str(), self.descend(Some(value), self.trail.key(key))))
    }
}

impl<'a> MapOf<'a, Text<'a>> {
    pub fn get(self, key: &str) -> Option<&'a str> {
        self.value?.get(key)?.as_str()
    }

    pub fn strings(self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + Clone {
        self.entries().iter().map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
    }
}

macro_rules! collection_view {
    ($($name:ident),+) => {$(
        impl<'a, V> Deref for $name<'a, V> {
            type Target = Node<'a>;

            fn deref(&self) -> &Node<'a> {
                &self.0
            }
        }

        impl<'a, V: Copy> View<'a> for $name<'a, V> {
            fn from_node(node: Node<'a>) -> Self {
                Self(node, PhantomData)
            }
        }
    )+};
}
collection_view!(ListOf, MapOf);
