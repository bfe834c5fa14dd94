//! CustomResourceDefinition: its defaults, names and stored versions.

mod approval;
mod conversion;
mod defaults;
mod expressions;
mod keywords;
mod schemas;
mod structural;
mod versions;

pub use approval::{Approval, api_approval, is_protected_group};
use keelson_object::{Map, RawJson, Value, json};
use keelson_types::apiextensions::v1::{
    CustomResourceDefinition as Definition, CustomResourceDefinitionMut as DefinitionMut,
    CustomResourceDefinitionNames as Names, CustomResourceDefinitionSpec as Spec,
};
use keelson_types::view::Editor;
pub use schemas::structural_errors;

use super::schema::{Format, for_each_schema, kind_name};
use crate::Context;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::validation::{Errors, Seen, Warnings, dns_subdomain, dns1035_label, must};

pub(crate) struct Definitions;

impl Kind for Definitions {
    type Object = DefinitionMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &["metadata.name"];

    fn default(definition: &mut DefinitionMut) {
        let spec = definition.view().spec();
        let (kind, has_stored) =
            (spec.names().kind().get().to_owned(), !definition.view().status().stored_versions().is_empty());
        let spec = definition.spec().ensure();
        if !kind.is_empty() {
            let names = spec.names().ensure();
            names.singular().or_default(kind.to_lowercase());
            names.list_kind().or_default(format!("{kind}List"));
        }
        conversion::default(spec);
        if !has_stored {
            record_storage_version(definition);
        }
    }

    fn prepare(definition: &mut DefinitionMut, _: Option<Definition<'_>>, _: &Context<'_>) {
        record_storage_version(definition);
        if let Some(spec) = definition.view().spec().value().and_then(with_canonical_json) {
            definition.spec().set(spec);
        }
    }

    fn is_new_generation(definition: Definition<'_>, old: Definition<'_>) -> Option<bool> {
        Some(!definition.spec().same_as(&old.spec()))
    }

    fn validate(
        definition: Definition<'_>,
        old: Option<Definition<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = definition.spec();
        // Each version is compiled and described from the whole definition.
        const MAX_VERSIONS: usize = 100;
        if spec.versions().len() > old.map_or(0, |old| old.spec().versions().len()).max(MAX_VERSIONS) {
            return errors.too_many(spec.versions(), spec.versions().len(), MAX_VERSIONS);
        }
        validate_identity(spec, errors);
        versions::validate(spec, errors);
        schemas::validate(spec, old.map(Definition::spec), context, errors);
        conversion::validate(spec, old, errors);
        approval::validate(definition, old, errors);
        validate_names(definition.status().accepted_names(), errors);
        validate_stored_versions(definition, errors);
        if !old.is_some_and(|old| old.spec().preserve_unknown_fields().get()) {
            let rule =
                "cannot be true: set x-kubernetes-preserve-unknown-fields in each version's schema instead";
            errors.report(spec.preserve_unknown_fields(), must(!spec.preserve_unknown_fields().get(), rule));
        }
        let Some(old) = old else {
            let expected = format!("{}.{}", spec.names().plural(), spec.group());
            for name in [definition.metadata().generate_name(), definition.metadata().name()] {
                errors.check_unless_blank(name, |name| {
                    must(name == expected, r#"must be spec.names.plural+"."+spec.group"#)
                });
            }
            return;
        };
        if is_established(old) {
            errors.immutable(spec.scope(), old.spec().scope());
            errors.immutable(spec.names().kind(), old.spec().names().kind());
        }
        errors.immutable(spec.group(), old.spec().group());
        errors.immutable(spec.names().plural(), old.spec().names().plural());
    }

    fn validate_status(definition: Definition<'_>, _: Definition<'_>, _: &Context<'_>, errors: &mut Errors) {
        validate_names(definition.status().accepted_names(), errors);
    }

    fn warn(definition: Definition<'_>, old: Option<Definition<'_>>, warnings: &mut Warnings) {
        let formats = unknown_formats(definition);
        let mut known: Seen<_> =
            old.filter(|_| !formats.is_empty()).into_iter().flat_map(unknown_formats).collect();
        for format in formats.into_iter().filter(|format| known.insert(format)) {
            warnings.add(format!("unrecognized format {format:?}"));
        }
    }

    fn unowned_fields(subresource: &str) -> Option<Paths> {
        (subresource == "status").then_some(SPEC_AND_METADATA)
    }
}

fn is_established(definition: Definition<'_>) -> bool {
    let mut conditions = definition.status().conditions().iter();
    conditions.find(|condition| condition.r#type() == "Established").is_some_and(|it| it.status() == "True")
}

fn record_storage_version(definition: &mut DefinitionMut) {
    let view = definition.view();
    let storage =
        view.spec().versions().iter().find(|version| version.storage().get()).map(|it| it.name().get());
    if let Some(name) =
        storage.filter(|name| !view.status().stored_versions().contains(name)).map(Value::from)
    {
        definition.status().ensure().stored_versions().push(name);
    }
}

/// Spells each default, example and choice in one way, so that sending it in another changes nothing.
fn with_canonical_json(value: &Value) -> Option<Value> {
    match value {
        Value::Raw(sent) => {
            let canonical = json::to_string(&value.unpacked());
            (canonical != sent.as_str()).then(|| RawJson::from_trusted(&canonical).into())
        }
        Value::List(items) => {
            let mut copy = None;
            for (index, item) in items.iter().enumerate() {
                if let Some(canonical) = with_canonical_json(item) {
                    *copy.get_or_insert_with(|| items.clone()).make_mut().get_mut(index)? = canonical;
                }
            }
            copy.map(Value::List)
        }
        Value::Map(members) => {
            let mut copy: Option<Map> = None;
            for (name, member) in members.iter() {
                if let Some(canonical) = with_canonical_json(member) {
                    copy.get_or_insert_with(|| members.clone()).insert(name.clone(), canonical);
                }
            }
            copy.map(Value::Map)
        }
        _ => None,
    }
}

fn validate_identity(spec: Spec<'_>, errors: &mut Errors) {
    errors.require(spec.group(), |group| {
        dns_subdomain(group).and(must(group.contains('.'), "should be a domain with at least one dot"))
    });
    errors.require_one_of(spec.scope(), &["Cluster", "Namespaced"]);
    let names = spec.names();
    for name in [names.plural(), names.singular(), names.kind(), names.list_kind()] {
        errors.present(name);
    }
    validate_names(names, errors);
}

fn validate_names(names: Names<'_>, errors: &mut Errors) {
    errors.check_unless_blank(names.plural(), dns1035_label);
    errors.check_unless_blank(names.singular(), dns1035_label);
    errors.check_unless_blank(names.kind(), kind_name);
    errors.check_unless_blank(names.list_kind(), kind_name);
    errors.check_unless_blank(names.list_kind(), |it| {
        must(names.kind() != it, "kind and listKind may not be the same")
    });
    errors.check_each(names.short_names(), dns1035_label);
    errors.check_each(names.categories(), dns1035_label);
}

fn validate_stored_versions(definition: Definition<'_>, errors: &mut Errors) {
    let (stored, versions) = (definition.status().stored_versions(), definition.spec().versions());
    if stored.is_empty() {
        return errors.invalid(stored, "must have at least one stored version");
    }
    let recorded: Seen<_> = stored.strings().collect();
    let mut declared = Seen::default();
    for (name, is_storage) in versions.iter().map(|version| (version.name().get(), version.storage().get())) {
        declared.insert(name);
        if is_storage && !recorded.contains(&name) {
            errors.invalid(stored, format!("must have the storage version {name}"));
        }
    }
    let rule = "must remain in spec.versions until its objects are migrated and it is removed from status.storedVersions";
    errors.check_each(stored, |name| must(declared.contains(&name), rule));
}

fn unknown_formats(definition: Definition<'_>) -> Vec<&str> {
    let mut formats = Vec::new();
    for schema in
        definition.spec().versions().iter().filter_map(|it| it.schema().open_api_v3_schema().value())
    {
        for_each_schema(schema, &mut |schema| {
            let text = |keyword| schema.get(keyword).and_then(Value::as_str);
            formats.extend(
                text("format").filter(|name| text("type") == Some("string") && Format::named(name).is_none()),
            );
        });
    }
    formats
}
