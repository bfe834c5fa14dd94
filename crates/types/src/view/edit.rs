//! Typed editing: `pod.spec().ensure().dns_policy().or_default("ClusterFirst")`.

use std::marker::PhantomData;

use keelson_object::{Map, Schema, Str, Value};
use ref_cast::RefCast;

use super::{Name, Node, View};

/// A struct of the API that is being edited. Each of its fields is a method that gives a [`Slot`].
pub trait Editor: RefCast<From = Value> + AsRef<Value> + AsMut<Value> + 'static {
    type View<'a>: View<'a>;

    fn schema() -> &'static Schema;

    fn new(object: &mut Value) -> &mut Self {
        Self::ref_cast_mut(object)
    }

    /// Reads what is being edited. Paths start here.
    fn view(&self) -> Self::View<'_> {
        View::new(self.as_ref())
    }
}

/// Declares the editor of a struct, given its view and its schema.
macro_rules! editor {
    ($name:ident, $view:ident, $schema:ident) => {
        #[derive(::ref_cast::RefCast)]
        #[repr(transparent)]
        pub struct $name(::keelson_object::Value);

        impl AsRef<::keelson_object::Value> for $name {
            #[inline]
            fn as_ref(&self) -> &::keelson_object::Value {
                &self.0
            }
        }

        impl AsMut<::keelson_object::Value> for $name {
            #[inline]
            fn as_mut(&mut self) -> &mut ::keelson_object::Value {
                &mut self.0
            }
        }

        impl $crate::view::Editor for $name {
            type View<'a> = $view<'a>;

            #[inline]
            fn schema() -> &'static ::keelson_object::Schema {
                &$schema
            }
        }
    };
}
pub(crate) use editor;

/// The content of a slot that holds a leaf, or any JSON.
pub struct Scalar;
/// The content of a slot that holds a list.
pub struct Items<T>(PhantomData<T>);
/// The content of a slot that holds a map.
pub struct Members<T>(PhantomData<T>);

/// One field of a struct, whether it is set or not. A change that changes nothing copies nothing.
pub struct Slot<'a, T> {
    parent: &'a mut Map,
    name: &'static str,
    content: PhantomData<T>,
}

impl<'a, T> Slot<'a, T> {
    #[inline]
    pub(crate) fn new(parent: &'a mut Value, name: Name) -> Self {
        Self { parent: parent.ensure_map(), name: name.as_str(), content: PhantomData }
    }

    pub fn is_set(&self) -> bool {
        self.value().is_some()
    }

    pub fn set(self, value: impl Into<Value>) {
        let value = value.into();
        if self.parent.get(self.name) != Some(&value) {
            *self.entry() = value;
        }
    }

    pub fn clear(self) {
        self.parent.remove(self.name);
    }

    /// Sets the field unless it is set. In a normalized object, an optional field at zero is not.
    pub fn or_default(self, value: impl Into<Value>) {
        if !self.is_set() {
            *self.entry() = value.into();
        }
    }

    /// Makes the field what `source` is, set or not.
    pub fn copy_from<'s>(self, source: impl View<'s>) {
        match Node::value(&source) {
            Some(value) => *self.entry() = value.clone(),
            None => self.clear(),
        }
    }

    fn value(&self) -> Option<&Value> {
        self.parent.get(self.name).filter(|value| !value.is_null())
    }

    fn existing(self) -> Option<&'a mut Value> {
        self.parent.get_mut(self.name).filter(|value| !value.is_null())
    }

    fn entry(self) -> &'a mut Value {
        self.parent.entry(Str::new_static(self.name))
    }
}

impl Slot<'_, Scalar> {
    /// Sets the field if it is unset, empty or 0: the default of a field that JSON always writes.
    pub fn or_if_zero(self, value: impl Into<Value>) {
        if self.value().is_none_or(|now| now.as_str() == Some("") || now.as_int() == Some(0)) {
            self.set(value);
        }
    }
}

impl<'a, T: Editor> Slot<'a, T> {
    /// The struct, if it is set.
    pub fn get(self) -> Option<&'a mut T> {
        self.existing().map(T::new)
    }

    /// The struct, added empty if it is unset.
    pub fn ensure(self) -> &'a mut T {
        let value = self.entry();
        value.ensure_map();
        T::new(value)
    }
}

impl<'a, T> Slot<'a, Items<T>> {
    pub fn push(self, item: impl Into<Value>) {
        self.entry().ensure_list().push(item.into());
    }

    /// Keeps the items that pass. A list that ends up empty is unset.
    pub fn retain_values(self, mut keep: impl FnMut(&Value) -> bool) {
        let Some(items) = self.parent.get_mut(self.name).and_then(Value::as_list_mut) else { return };
        items.retain(|item| keep(item));
        if items.is_empty() {
            self.clear();
        }
    }

    pub fn values_mut(self) -> &'a mut [Value] {
        self.existing().and_then(Value::as_list_mut).map_or(&mut [], |items| items.make_mut())
    }
}

impl<'a, T: Editor> Slot<'a, Items<T>> {
    pub fn each(self) -> impl Iterator<Item = &'a mut T> {
        self.values_mut().iter_mut().map(T::new)
    }

    pub fn retain(self, mut keep: impl FnMut(T::View<'_>) -> bool) {
        self.retain_values(|item| keep(View::new(item)));
    }
}

impl<'a, T> Slot<'a, Members<T>> {
    pub fn insert(self, key: impl Into<Str>, value: impl Into<Value>) {
        self.entry().ensure_map().insert(key, value);
    }

    /// Removes one member. A map that ends up empty is unset.
    pub fn remove(self, key: &str) {
        let Some(map) = self.parent.get_mut(self.name).and_then(Value::as_map_mut) else { return };
        if map.remove(key).is_some() && map.is_empty() {
            self.clear();
        }
    }

    pub fn map_mut(self) -> Option<&'a mut Map> {
        self.existing()?.as_map_mut()
    }
}

impl<'a, T: Editor> Slot<'a, Members<T>> {
    pub fn each(self) -> impl Iterator<Item = &'a mut T> {
        self.map_mut().into_iter().flat_map(Map::iter_mut).map(|(_, value)| T::new(value))
    }
}
