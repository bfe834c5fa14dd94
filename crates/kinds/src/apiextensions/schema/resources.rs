//! Objects that are embedded in a custom resource, and have a type and metadata of their own.

use keelson_object::{FieldError, FieldPath, Value, normalize, value};
use keelson_types::meta::v1::{OBJECT_META, PartialObjectMetadataMut};
use keelson_types::view::Editor;

use super::{Keyword, MAX_ERRORS, Node};
use crate::apiextensions::location::Location;
use crate::validation::{Errors, NameRule, Place, Verdict, dns1035_label, metadata, must, non_empty};

/// Whether every resource has this field, declared or not.
pub(crate) fn is_resource_field(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata")
}

pub(crate) fn kind_name(kind: &str) -> Result<(), String> {
    dns1035_label(&kind.to_lowercase()).map_err(|rule| format!("may have mixed case, but otherwise: {rule}"))
}

fn api_version(text: &str) -> Verdict {
    non_empty(text)?;
    must(text.matches('/').count() <= 1, "must be a version, or a group and a version with '/' between")
}

impl Node {
    pub(crate) fn validate_embedded(&self, value: &Value, at: Location<'_>, errors: &mut Errors) {
        if !self.keywords_within.contains(Keyword::EmbeddedResource) || errors.len() >= MAX_ERRORS {
            return;
        }
        if self.has(Keyword::EmbeddedResource) && value.as_map().is_some() {
            validate_resource(value, at, errors);
        }
        self.for_each_part(value, at, |schema, part, at| schema.validate_embedded(part, at, errors));
    }
}

/// An embedded object need not have a name, and may be in any namespace or none.
pub(crate) fn validate_resource(object: &Value, at: Location<'_>, errors: &mut Errors) {
    for name in ["apiVersion", "kind"] {
        match object.get(name).map(Value::as_str) {
            None => errors.required(at.name(name), ""),
            Some(None) => errors.invalid(at.name(name), "must be a string"),
            Some(Some(text)) if name == "kind" => _ = errors.check_within(at.name(name), text, kind_name),
            Some(Some(text)) => _ = errors.check_within(at.name(name), text, api_version),
        }
    }
    let Some(mut own) = object.get("metadata").cloned() else { return };
    if let Err(malformed) = normalize(&mut own, &OBJECT_META) {
        return errors.invalid(at.name("metadata").redacted(), malformed.to_string());
    }
    let mut named = value!({"metadata": own});
    PartialObjectMetadataMut::new(&mut named).metadata().ensure().name().or_default("unnamed");
    let own = metadata::of(&named);
    let found = Errors::of(|errors| {
        metadata::validate(own, None, NameRule::PATH_SEGMENT, own.namespace().is_set(), errors);
    });
    let relocate = |path: &FieldPath| at.name(path.as_str()).path();
    errors.extend(found.into_iter().map(|error| FieldError { path: relocate(&error.path), ..error }));
}
