//! Which entries a list or a watch wants.

use keelson_object::Str;
use keelson_object::selector::{FieldSelector, LabelSelector};

use crate::Entry;
use crate::entry::NAMESPACE_FIELD;

/// The default lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` for all namespaces, and for a cluster-scoped collection.
    pub namespace: Option<Str>,
    pub labels: LabelSelector,
    pub fields: FieldSelector,
}

impl Filter {
    pub fn in_namespace(namespace: impl Into<Str>) -> Self {
        Self { namespace: Some(namespace.into()), ..Self::default() }
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        self.labels.matches_sorted(entry.attributes.labels())
            && self.fields.matches(|name| Some(entry.field(name)))
            && self.namespace.as_ref().is_none_or(|namespace| namespace == entry.key.namespace())
    }

    /// The value that `field` has in every entry that matches, if there is one.
    pub(crate) fn required_value(&self, field: &str) -> Option<&str> {
        match &self.namespace {
            Some(namespace) if field == NAMESPACE_FIELD => Some(namespace),
            _ => self.fields.required_value(field),
        }
    }

    /// The number of tests that its selectors make.
    pub(crate) fn requirements(&self) -> usize {
        self.labels.requirements().len() + self.fields.requirements().len()
    }
}
