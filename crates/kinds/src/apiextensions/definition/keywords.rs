//! Which keywords a schema may use, where, and together with which others.

use super::expressions::{self, Costs};
use super::structural::{UNSUPPORTED, for_each_branch, require_type};
use crate::apiextensions::location::Location;
use crate::apiextensions::schema::{
    Additional, JsonType, Keyword, Keywords, ListType, MAX_ERRORS, MapType, Node, OVERSIZED_DEFAULTS,
    is_resource_field,
};
use crate::validation::{Errors, Seen};
use crate::vocabulary::Vocabulary;

pub(super) fn validate(
    root: &Node,
    compiles_rules: bool,
    vocabulary: &Vocabulary,
    at: Location<'_>,
    errors: &mut Errors,
) {
    if root.has(Keyword::Nullable) {
        errors.forbidden(at.name("nullable"), "nullable cannot be true at the root");
    }
    let mut costs = Costs::new(vocabulary);
    let position = Position { is_root: true, compiles_rules, occurrences: Some(1), ..Position::default() };
    walk(root, position, at, &mut costs, errors);
    costs.conclude(at, errors);
}

/// What the schemas around one imply for it.
#[derive(Clone, Copy, Default)]
pub(super) struct Position<'a> {
    is_root: bool,
    /// Within a resource's `apiVersion`, `kind` or `metadata`.
    is_in_metadata: bool,
    /// Where this is, if it is a place that may have no default.
    refuses_defaults: Option<&'static str>,
    compiles_rules: bool,
    /// How many values in one object can have this schema, if there is a bound.
    pub(super) occurrences: Option<u64>,
    /// The outermost list or object around it whose parts cannot be told apart from one revision to the next.
    pub(super) uncorrelated: Option<&'a Location<'a>>,
}

fn walk(node: &Node, position: Position<'_>, at: Location<'_>, costs: &mut Costs<'_>, errors: &mut Errors) {
    let earlier = errors.len();
    if earlier >= MAX_ERRORS {
        return;
    }
    validate_own(node, position, at, errors);
    validate_topology(node, at, errors);

    let occurrences =
        position.occurrences.zip(most_parts(node)).map(|(outer, own)| outer.saturating_mul(own));
    let inner = Position { is_root: false, occurrences, ..position };
    if let Some(values) = node.values() {
        let refusal =
            position.is_in_metadata.then_some("inside additionalProperties applying to object metadata");
        let inner = Position { refuses_defaults: refusal.or(inner.refuses_defaults), ..inner };
        walk(values, inner, at.name("additionalProperties"), costs, errors);
    }
    for (name, property) in &node.properties {
        let uncorrelated = position.uncorrelated.or((node.map_type == Some(MapType::Unknown)).then_some(&at));
        let mut inner = Position { uncorrelated, ..inner };
        if (position.is_root || node.has(Keyword::EmbeddedResource)) && is_resource_field(name) {
            inner.is_in_metadata = true;
            inner.refuses_defaults =
                inner.refuses_defaults.or(position.is_root.then_some("in a resource's own type or metadata"));
        }
        walk(property, inner, at.property(name), costs, errors);
    }
    if let Some(items) = &node.items {
        let uncorrelated = position.uncorrelated.or((node.list_type != Some(ListType::Map)).then_some(&at));
        walk(items, Position { uncorrelated, ..inner }, at.name("items"), costs, errors);
    }
    for_each_branch(node, at, |_, _, branch, at| {
        walk(branch, Position { compiles_rules: false, ..inner }, at, costs, errors)
    });

    if let Some(rules) = &node.rules {
        expressions::validate_sources(node, rules, at, errors);
        if position.compiles_rules && errors.len() == earlier {
            costs.compile(rules, position, at);
        }
    }
}

/// How many values with the schema of one of its parts a value can hold.
fn most_parts(node: &Node) -> Option<u64> {
    match node.json_type {
        JsonType::Array => node.limits()?.items.most(),
        JsonType::Object if node.has(Keyword::AdditionalProperties) => node.limits()?.properties.most(),
        _ => Some(1),
    }
}

fn validate_own(node: &Node, position: Position<'_>, at: Location<'_>, errors: &mut Errors) {
    if matches!(node.json_type, JsonType::Null | JsonType::Unknown) {
        errors.unsupported(at.name("type"), &JsonType::NAMES);
    }
    let mut refuse = |keyword: Keyword, applies: bool, why: &str| {
        if applies && node.has(keyword) {
            errors.forbidden(at.name(keyword.as_str()), why);
        }
    };
    if node.keywords.meets(const { Keywords::of(&UNSUPPORTED) }) {
        UNSUPPORTED
            .into_iter()
            .for_each(|keyword| refuse(keyword, keyword != Keyword::Dialect, "is not supported"));
    }
    if let Some(place) = position.refuses_defaults {
        refuse(Keyword::Default, true, &format!("must not be set {place}"));
    }
    refuse(Keyword::Type, node.json_type == JsonType::Null, "cannot be null: use nullable");
    refuse(Keyword::Items, node.items.is_none(), "must be a schema object and not an array");
    refuse(
        Keyword::EmbeddedResource,
        position.is_in_metadata,
        "must not be used inside of a resource's metadata",
    );
    refuse(Keyword::UniqueItems, true, "cannot be true: use x-kubernetes-list-type: set");
    let is_mixed = !node.properties.is_empty() && !matches!(node.additional, Additional::Allowed);
    refuse(
        Keyword::AdditionalProperties,
        is_mixed,
        "additionalProperties and properties are mutual exclusive",
    );
    if node.has_oversized_default() {
        errors.forbidden(at.name("default"), OVERSIZED_DEFAULTS);
    }
    if node.empty_keywords.contains(Keyword::Dependencies) {
        errors.forbidden(at.name(Keyword::Dependencies.as_str()), "is not supported");
    }
    if node.has(Keyword::PreserveUnknownFields) && !node.preserves_unknown_fields {
        errors.invalid(at.name(Keyword::PreserveUnknownFields.as_str()), "must be true or undefined");
    }
}

/// The keywords that say how a list or a map is merged.
fn validate_topology(node: &Node, at: Location<'_>, errors: &mut Errors) {
    if let Some(map_type) = node.map_type {
        require_type(node, JsonType::Object, Keyword::MapType, at, errors);
        if map_type == MapType::Unknown {
            errors.unsupported(at.name(Keyword::MapType.as_str()), &["atomic", "granular"]);
        }
    }
    let list_type_at = at.name(Keyword::ListType.as_str());
    let keyed_rule = "must be map if x-kubernetes-list-map-keys is non-empty";
    let Some(list_type) = node.list_type else {
        if !node.list_keys.is_empty() {
            errors.required(list_type_at, keyed_rule);
        }
        return;
    };
    require_type(node, JsonType::Array, Keyword::ListType, at, errors);
    if list_type != ListType::Map && !node.list_keys.is_empty() {
        errors.invalid(list_type_at, keyed_rule);
    }
    match list_type {
        ListType::Atomic => return,
        ListType::Unknown => return errors.unsupported(list_type_at, &["atomic", "set", "map"]),
        ListType::Set => validate_set(node, at.name("items"), errors),
        ListType::Map => validate_keyed_list(node, at, errors),
    }
    if node.items.as_ref().is_some_and(|items| items.has(Keyword::Nullable)) {
        errors.forbidden(at.name("items").name("nullable"), "cannot be nullable in a set or a map list");
    }
}

fn validate_set(set: &Node, items_at: Location<'_>, errors: &mut Errors) {
    let Some(items) = set.items.as_ref().filter(|_| set.json_type == JsonType::Array) else { return };
    let keyword = match items.json_type {
        JsonType::Array if items.list_type.is_some_and(|own| own != ListType::Atomic) => Keyword::ListType,
        JsonType::Object if items.map_type != Some(MapType::Atomic) => Keyword::MapType,
        _ => return,
    };
    errors.invalid(
        items_at.name(keyword.as_str()),
        "must be atomic as item of a list with x-kubernetes-list-type=set",
    );
}

fn validate_keyed_list(list: &Node, at: Location<'_>, errors: &mut Errors) {
    let (keys_at, items_at) = (at.name(Keyword::ListMapKeys.as_str()), at.name("items"));
    if list.list_keys.is_empty() {
        errors.required(keys_at, "must not be empty if x-kubernetes-list-type is map");
    }
    // Each item is told from the others by all of them, whether it has them or not.
    const MAX_KEYS: usize = 64;
    if list.list_keys.len() > MAX_KEYS {
        return errors.invalid(keys_at, format!("must have at most {MAX_KEYS} entries"));
    }
    let Some(items) = &list.items else {
        let rule = "must be a single schema if x-kubernetes-list-type is map";
        return if list.keywords.union(list.empty_keywords).contains(Keyword::Items) {
            errors.invalid(items_at, rule)
        } else {
            errors.required(items_at, rule)
        };
    };
    let is_object = items.json_type == JsonType::Object;
    if !is_object {
        errors
            .invalid(items_at.name("type"), "must be object if parent array's x-kubernetes-list-type is map");
    }
    let required: Seen<_> = items.required.iter().collect();
    let mut seen = Seen::default();
    for name in &list.list_keys {
        if is_object && !seen.insert(name) {
            errors.invalid(keys_at, "must not contain duplicate entries");
        }
        let Some(key) = items.property(name) else {
            if is_object {
                errors.invalid(
                    keys_at,
                    format!("entries must all be names of item properties, and {name:?} is not"),
                );
            }
            continue;
        };
        let at = items_at.property(name);
        if is_object && matches!(key.json_type, JsonType::Array | JsonType::Object) {
            errors.invalid(
                at.name("type"),
                "must be a scalar type, as this property is in x-kubernetes-list-map-keys",
            );
        }
        if key.default.is_none() && !required.contains(&name) {
            errors.required(
                at.name("default"),
                "a property in x-kubernetes-list-map-keys must have a default or be required",
            );
        }
        if key.has(Keyword::Nullable) {
            errors.forbidden(
                at.name("nullable"),
                "a property in x-kubernetes-list-map-keys cannot be nullable",
            );
        }
    }
}
