//! The schemas of a definition's versions, and the selectable fields that point into them.

use std::collections::{HashMap, HashSet};

use keelson_object::{FieldError, FieldPath, List, Value};
use keelson_types::apiextensions::v1::{
    CustomResourceDefinition as Definition, CustomResourceDefinitionSpec as Spec,
    CustomResourceDefinitionVersion as Version, SelectableField,
};
use keelson_types::view::{ListOf, View};

use super::versions::parts;
use super::{defaults, keywords, structural};
use crate::Context;
use crate::apiextensions::location::Location;
use crate::apiextensions::schema::{JsonType, Keyword, MAX_ERRORS, Node};
use crate::validation::{Errors, Place, Seen, must};
use crate::vocabulary::Vocabulary;

const ROOT: &str = "openAPIV3Schema";
const MAX_SELECTABLE_FIELDS: usize = 8;

/// A schema is compared with this many of the valid ones before it, to spare it the checks.
const REMEMBERED: usize = 8;

/// Why the schemas of a stored definition are not structural. Only those from before `v1` can fail.
pub fn structural_errors(definition: &Value) -> Vec<FieldError> {
    Errors::of(|errors| {
        for schema in
            Definition::new(definition).spec().versions().iter().map(|it| it.schema().open_api_v3_schema())
        {
            if let Some(root) = schema.value().map(Node::read) {
                let path = schema.path();
                structural::validate(&root, Location::new(path.as_str()), errors);
            }
        }
    })
}

pub(super) fn validate(spec: Spec<'_>, old: Option<Spec<'_>>, context: &Context<'_>, errors: &mut Errors) {
    let old_versions = old.into_iter().flat_map(|old| old.versions().iter());
    if old_versions.clone().all(|version| schema_of(version).is_some()) {
        spec.versions().iter().for_each(|version| _ = errors.set(version.schema().open_api_v3_schema()));
    }
    let stored: HashMap<_, _> =
        old_versions.filter_map(|it| Some((it.name().get(), schema_of(it)?))).collect();
    let any_has_status = spec.versions().iter().any(has_status);
    let vocabulary = &Vocabulary::of(context, old.and_then(|old| old.value()));

    let mut valid: Vec<Value> = Vec::new();
    for (version, _, path) in parts(spec, Version::schema, "validation") {
        let Some(schema) = &as_sent(version, context.sent_empty) else { continue };
        let is_shared = path.as_str() == "spec.validation";
        let path = path.child(ROOT);
        let at = Location::new(path.as_str());
        if has_status(version) || is_shared && any_has_status {
            validate_root_with_status(schema, at, errors);
        }
        let stored = stored.get(version.name().get()).copied();
        if stored == Some(schema) || valid.iter().rev().take(REMEMBERED).any(|known| known == schema) {
            continue;
        }
        let mut found = faults(schema, spec, vocabulary, at);
        if found.is_empty() {
            valid.push(schema.clone());
        } else if let Some((stored, old)) = stored.zip(old).filter(|_| found.len() < MAX_ERRORS) {
            // What an older release let in may stay, unless there is so much that it could hide a new fault.
            let known: HashSet<_> =
                faults(stored, old, vocabulary, at).into_iter().map(|it| (it.path, it.detail)).collect();
            found.retain(|error| !known.contains(&(error.path.clone(), error.detail.clone())));
        }
        errors.extend(found);
    }
    validate_selectable_fields(spec, errors);
}

fn schema_of(version: Version<'_>) -> Option<&Value> {
    version.schema().open_api_v3_schema().value()
}

/// The version's schema, with a `[]` for each keyword that was sent empty.
fn as_sent(version: Version<'_>, sent_empty: &[FieldPath]) -> Option<Value> {
    let mut schema = schema_of(version)?.clone();
    let root = version.schema().open_api_v3_schema().path();
    for path in sent_empty {
        let Some((parent, keyword)) =
            path.as_str().strip_prefix(root.as_str()).and_then(|it| it.rsplit_once('.'))
        else {
            continue;
        };
        if let Some(parent) = descend(&mut schema, parent).and_then(Value::as_map_mut) {
            parent.insert(keyword, List::new());
        }
    }
    Some(schema)
}

/// Follows a path such as `.anyOf[0].properties.a`. One through a name with a dot leads nowhere.
fn descend<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    path.split(['.', '[']).skip(1).try_fold(value, |value, step| match step.strip_suffix(']') {
        Some(index) => value.as_list_mut()?.make_mut().get_mut(index.parse::<usize>().ok()?),
        None => value.as_map_mut()?.get_mut(step),
    })
}

fn has_status(version: Version<'_>) -> bool {
    version.subresources().status().is_set()
}

/// Each stage relies on those before it, and runs only if they pass.
fn faults(schema: &Value, spec: Spec<'_>, vocabulary: &Vocabulary, at: Location<'_>) -> Vec<FieldError> {
    let root = Node::read(schema);
    let errors = &mut Errors::default();
    let unreadable = Errors::of(|errors| structural::validate_readable(&root, at, errors));
    if unreadable.is_empty() {
        structural::validate_shape(&root, at, errors);
        if errors.len() == 0 {
            defaults::validate(&root, at, errors);
        }
    }
    let compiles_rules = unreadable.is_empty() && errors.len() == 0;
    keywords::validate(&root, compiles_rules, vocabulary, at, errors);
    if errors.len() == 0 {
        errors.extend(unreadable);
    }
    if spec.preserve_unknown_fields().get() && root.keywords_within.contains(Keyword::Default) {
        errors
            .invalid(spec.preserve_unknown_fields(), "must be false in order to use defaults in the schema");
    }
    errors.take()
}

/// A write to `status` is checked against that property alone, so the root may not tie it to the rest.
fn validate_root_with_status(schema: &Value, at: Location<'_>, errors: &mut Errors) {
    use Keyword::*;
    let is_allowed = |keyword| {
        let combines = matches!(keyword, AllOf | AnyOf | OneOf | Not | Enum | Default | Nullable);
        let counts_members = matches!(keyword, MinProperties | MaxProperties | AdditionalProperties);
        let extends = matches!(keyword, EmbeddedResource | IntOrString | ListType | ListMapKeys | MapType);
        !(combines || counts_members || extends || structural::UNSUPPORTED.contains(&keyword))
    };
    let mut keywords =
        schema.as_map().into_iter().flat_map(|all| all.keys()).filter_map(|name| Keyword::parse(name));
    let refused = keywords.find(|keyword| !is_allowed(*keyword));
    let is_object = schema.get("type").is_none_or(|name| name.as_str() == Some("object"));
    match refused {
        Some(keyword) if is_object || matches!(keyword, Id | Dialect | Ref) => {
            errors.invalid(
                at,
                format!(
                    "{} is not allowed at the root if the status subresource is enabled",
                    keyword.as_str()
                ),
            );
        }
        _ => {
            _ = errors.report(
                at.name("type"),
                must(is_object, "must be object if the status subresource is enabled"),
            )
        }
    }
}

/// As in stock, versions must have either both their schema and their fields in common, or neither.
fn validate_selectable_fields(spec: Spec<'_>, errors: &mut Errors) {
    if spec.versions().iter().all(|version| version.selectable_fields().is_empty()) {
        return;
    }
    let all_fields: Vec<_> = parts(spec, Version::selectable_fields, "selectableFields").collect();
    let is_paired = parts(spec, Version::schema, "").count() == all_fields.len();
    for (version, fields, path) in all_fields.iter().filter(|(_, fields, _)| !fields.is_empty()) {
        let fields = fields.reported_at(path);
        match schema_of(*version) {
            None => errors.invalid(fields, "may only be set in a version that has a schema"),
            Some(_) if !is_paired => {
                errors.invalid(fields, "must be the same in all versions if, and only if, their schemas are");
            }
            Some(schema) => validate_fields(fields, &Node::read(schema), errors),
        }
    }
}

fn validate_fields<'a>(fields: ListOf<'a, SelectableField<'a>>, root: &Node, errors: &mut Errors) {
    let (mut seen, mut count) = (Seen::default(), 0);
    for path in fields.iter().map(SelectableField::json_path) {
        if !errors.present(path) {
            continue;
        }
        let found = must(!path.get().contains('['), "array notation is not allowed")
            .and_then(|()| root.follow(path.get()));
        match found {
            Err(fault) => errors.invalid(path, format!("is an invalid path: {fault}")),
            Ok((_, node)) => {
                let is_scalar =
                    matches!(node.json_type, JsonType::String | JsonType::Boolean | JsonType::Integer);
                let is_metadata = path.get().split('.').nth(1) == Some("metadata");
                errors.report(path, must(!is_metadata, "must not point to fields in metadata"));
                errors.report(
                    path,
                    must(is_scalar, "must point to a field of type string, boolean or integer"),
                );
                count += usize::from(errors.unique(&mut seen, path.get(), path));
            }
        }
    }
    if count > MAX_SELECTABLE_FIELDS {
        errors.too_many(fields.redacted(), count, MAX_SELECTABLE_FIELDS);
    }
}
