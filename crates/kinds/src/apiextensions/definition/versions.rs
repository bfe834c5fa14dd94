//! A definition's versions, but for their schemas.

use keelson_object::FieldPath;
use keelson_types::apiextensions::v1::{
    CustomResourceColumnDefinition as Column, CustomResourceDefinitionSpec as Spec,
    CustomResourceDefinitionVersion as Version, CustomResourceSubresourceScale as Scale,
};
use keelson_types::view::{Text, View};

use crate::validation::{Below, Errors, Seen, Verdict, at, dns1035_label, must, no_longer_than, non_empty};

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] =
    ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

/// Each version's `part`, with the path that errors about it have. A part that all versions share is
/// checked once, and known by the path that `v1beta1` had for it.
pub(super) fn parts<'a, V: View<'a>>(
    spec: Spec<'a>,
    part: fn(Version<'a>) -> V,
    shared_name: &str,
) -> impl Iterator<Item = (Version<'a>, V, FieldPath)> {
    let versions = spec.versions();
    let is_shared = versions.iter().skip(1).all(|version| part(version).same_as(&part(versions.at(0))));
    versions.iter().take(if is_shared { 1 } else { usize::MAX }).map(move |version| {
        let path = if is_shared { spec.path().child(shared_name) } else { part(version).path() };
        (version, part(version), path)
    })
}

pub(super) fn validate(spec: Spec<'_>, errors: &mut Errors) {
    let versions = spec.versions();
    for version in versions.iter() {
        errors.check(version.name(), dns1035_label);
        let warning = version.deprecation_warning();
        errors.check_if_set(warning, |text| {
            must(version.deprecated().get(), "can only be set for deprecated versions")?;
            non_empty(text)?;
            let is_printable =
                |letter: char| letter == ' ' || !(letter.is_control() || letter.is_whitespace());
            must(text.chars().all(is_printable), "must only contain printable characters")?;
            no_longer_than(256)(text)
        });
    }
    if let Some(first) = versions.at(0).name().non_empty().filter(|name| dns1035_label(name).is_err()) {
        errors.check_within(at("spec.version"), first, dns1035_label);
    }
    let mut seen = Seen::default();
    if !versions.iter().all(|version| seen.insert(version.name().get())) {
        errors.invalid(versions, "must contain unique version names");
    }
    if versions.iter().filter(|version| version.storage().get()).count() != 1 {
        errors.invalid(versions, "must have exactly one version marked as storage version");
    }
    for (_, subresources, path) in parts(spec, Version::subresources, "subresources") {
        if let Some(scale) = subresources.reported_at(&path).scale().if_set() {
            validate_scale(scale, errors);
        }
    }
    for (_, columns, path) in parts(spec, Version::additional_printer_columns, "additionalPrinterColumns") {
        columns.reported_at(&path).iter().for_each(|column| validate_column(column, errors));
    }
}

fn validate_scale(scale: Scale<'_>, errors: &mut Errors) {
    let under = |path: &str, top: &str| path.strip_prefix(top).is_some_and(|rest| rest.starts_with('.'));
    errors.require(scale.spec_replicas_path(), |path| {
        must(under(path, ".spec"), "should be a json path under .spec")
    });
    errors.require(scale.status_replicas_path(), |path| {
        must(under(path, ".status"), "should be a json path under .status")
    });
    errors.check_unless_blank(scale.label_selector_path(), |path| {
        must(
            under(path, ".spec") || under(path, ".status"),
            "should be a json path under either .spec or .status",
        )
    });
}

fn validate_column(column: Column<'_>, errors: &mut Errors) {
    fn among(choices: &[&str]) -> impl Fn(&str) -> Result<(), String> {
        move |text| {
            if choices.contains(&text) {
                Ok(())
            } else {
                Err(format!("must be one of {}", choices.join(",")))
            }
        }
    }
    errors.present(column.name());
    errors.require(column.r#type(), among(&COLUMN_TYPES));
    errors.check_unless_blank(column.format(), among(&COLUMN_FORMATS));
    let path: Text<'_> = column.json_path();
    errors.relocating(path, Below(column, "JSONPath"), |errors| _ = errors.require(path, simple_json_path));
}

fn simple_json_path(path: &str) -> Verdict {
    must(path.starts_with('.'), "must be a simple json path starting with .")
}
