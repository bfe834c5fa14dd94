//! A structural schema gives every field one type, outside of any `allOf`, `anyOf`, `oneOf` or `not`.
//! Pruning, defaults, field ownership and CEL all rely on that.

use Keyword::*;

use crate::apiextensions::location::Location;
use crate::apiextensions::schema::{Additional, JsonType, Keyword, Keywords, MAX_ERRORS, Node};
use crate::validation::Errors;

pub(super) const UNSUPPORTED: [Keyword; 7] =
    [Id, Dialect, Ref, PatternProperties, Dependencies, AdditionalItems, Definitions];
pub(super) const JUNCTORS: [Keyword; 4] = [AllOf, AnyOf, OneOf, Not];

/// What a branch may not say, since it would change the shape or the meaning of a value.
const NOT_IN_BRANCHES: [Keyword; 12] = [
    Type,
    Default,
    Title,
    Description,
    Nullable,
    PreserveUnknownFields,
    EmbeddedResource,
    IntOrString,
    ListMapKeys,
    ListType,
    MapType,
    Validations,
];

/// Keywords that mean nothing to the server.
const IGNORED: Keywords = Keywords::of(&[Example, ExternalDocs]);

pub(super) fn validate(root: &Node, at: Location<'_>, errors: &mut Errors) {
    let earlier = errors.len();
    validate_readable(root, at, errors);
    if errors.len() == earlier {
        validate_shape(root, at, errors);
    }
}

pub(super) fn validate_readable(root: &Node, at: Location<'_>, errors: &mut Errors) {
    if let Some(keyword) = UNSUPPORTED.into_iter().find(|keyword| root.keywords_within.contains(*keyword)) {
        errors.invalid(at, format!("'{}' is not supported", keyword.as_str()));
    } else if let Some(fault) = unreadable(root) {
        errors.invalid(at, fault);
    }
}

fn unreadable(node: &Node) -> Option<&'static str> {
    if node.has(Items) && node.items.is_none() {
        return Some("'items' must be a schema, but is an array");
    }
    if node.has(PreserveUnknownFields) && !node.preserves_unknown_fields {
        return Some("'x-kubernetes-preserve-unknown-fields' must be true or undefined");
    }
    node.children().find_map(unreadable)
}

pub(super) fn validate_shape(root: &Node, at: Location<'_>, errors: &mut Errors) {
    skeleton(root, true, at, errors);
    if root.has(AdditionalProperties) {
        errors.forbidden(at.name("additionalProperties"), "must not be used at the root");
    }
    if !matches!(root.json_type, JsonType::Unset | JsonType::Object) {
        errors.invalid(at.name("type"), "must be object at the root");
    }
    if let Some(metadata) = root.property("metadata") {
        let only_names = metadata.properties.iter().all(|(name, _)| name == "name" || name == "generateName");
        if !only_names || !says_only(metadata, &[Type, Default, Properties]) {
            errors.forbidden(
                at.property("metadata"),
                "must not specify anything other than name and generateName",
            );
        }
    }
    branches_declare_nothing(root, root, at, at, errors);
}

fn skeleton(node: &Node, is_root: bool, at: Location<'_>, errors: &mut Errors) {
    if errors.len() >= MAX_ERRORS {
        return;
    }
    let is_embedded = node.has(EmbeddedResource);
    match node.json_type {
        JsonType::Array if node.items.is_none() => errors.required(at.name("items"), "must be specified"),
        JsonType::Unset if !is_embedded && !node.has(IntOrString) && !node.preserves_unknown_fields => {
            errors.required(at.name("type"), "must not be empty, unless unknown fields are preserved");
        }
        _ => {}
    }
    if node.has(IntOrString) {
        for keyword in
            [PreserveUnknownFields, EmbeddedResource].into_iter().filter(|keyword| node.has(*keyword))
        {
            errors.invalid(at.name(keyword.as_str()), "must be false if x-kubernetes-int-or-string is true");
        }
    }
    if is_embedded {
        require_type(node, JsonType::Object, EmbeddedResource, at, errors);
        if node.has(AdditionalProperties) {
            errors.forbidden(at.name("additionalProperties"), "must not be used in an embedded resource");
        }
        if !node.preserves_unknown_fields && node.properties.is_empty() {
            errors.required(
                at.name("properties"),
                "an embedded resource must have some, or preserve unknown fields",
            );
        }
    }
    if is_embedded || is_root {
        for (name, wanted) in
            [("apiVersion", JsonType::String), ("kind", JsonType::String), ("metadata", JsonType::Object)]
        {
            if node.property(name).is_some_and(|property| property.json_type != wanted) {
                errors.invalid(at.property(name).name("type"), format!("must be {}", wanted.as_str()));
            }
        }
    }
    value_checks(node, true, at, errors);
    if let Some(items) = &node.items {
        skeleton(items, false, at.name("items"), errors);
    }
    if let Some(values) = node.values() {
        skeleton(values, false, at.name("additionalProperties"), errors);
    }
    for (name, property) in &node.properties {
        skeleton(property, false, at.property(name), errors);
    }
}

/// The type must be `wanted`, because the schema has the keyword `reason`.
pub(super) fn require_type(
    node: &Node,
    wanted: JsonType,
    reason: Keyword,
    at: Location<'_>,
    errors: &mut Errors,
) {
    let rule = || format!("must be {} if {} is specified", wanted.as_str(), reason.as_str());
    match node.json_type {
        JsonType::Unset => errors.required(at.name("type"), rule()),
        found if found != wanted => errors.invalid(at.name("type"), rule()),
        _ => {}
    }
}

/// A field may say `anyOf: [{type: integer}, {type: string}]`, directly or in the first of its `allOf`.
fn value_checks(node: &Node, may_be_either: bool, at: Location<'_>, errors: &mut Errors) {
    if let Some((_, pattern)) = node.limits().and_then(|limits| limits.pattern.as_ref())
        && let Err(fault) = &**pattern
    {
        errors.invalid(at.name("pattern"), format!("must be a valid regular expression, but isn't: {fault}"));
    }
    if !node.keywords.meets(const { Keywords::of(&JUNCTORS) }) {
        return;
    }
    for_each_branch(node, at, |junctor, index, branch, at| {
        if !(junctor == AnyOf && may_be_either && is_either(node)) {
            nested(branch, may_be_either && junctor == AllOf && index == 0, at, errors);
        }
    });
}

fn says_only(node: &Node, keywords: &[Keyword]) -> bool {
    let telling = Keywords::of(&[Required, ListMapKeys, Validations]);
    node.keywords.is_within(IGNORED.union(Keywords::of(keywords))) && !node.empty_keywords.meets(telling)
}

fn is_either(node: &Node) -> bool {
    // Stock overlooks `properties: {}` in metadata, but not here.
    let is_only = |branch: &Node, json_type| {
        branch.json_type == json_type
            && says_only(branch, &[Type])
            && !branch.empty_keywords.contains(Properties)
    };
    matches!(node.branches(AnyOf), [first, second] if is_only(first, JsonType::Integer) && is_only(second, JsonType::String))
}

fn nested(node: &Node, may_be_either: bool, at: Location<'_>, errors: &mut Errors) {
    if errors.len() >= MAX_ERRORS {
        return;
    }
    let declares_values = matches!(node.additional, Additional::Allowed | Additional::Schema(_));
    let refused = NOT_IN_BRANCHES.into_iter().filter(|keyword| node.has(*keyword));
    for keyword in refused.chain(declares_values.then_some(AdditionalProperties)) {
        errors.forbidden(at.name(keyword.as_str()), "must be undefined to be structural");
    }
    if node.property("metadata").is_some() {
        errors.forbidden(at.property("metadata"), "must not be specified in a nested context");
    }
    value_checks(node, may_be_either && is_either(node), at, errors);
    if let Some(items) = &node.items {
        nested(items, false, at.name("items"), errors);
    }
    for (name, property) in &node.properties {
        nested(property, false, at.property(name), errors);
    }
}

pub(super) fn for_each_branch(
    node: &Node,
    at: Location<'_>,
    mut visit: impl FnMut(Keyword, usize, &Node, Location<'_>),
) {
    for junctor in JUNCTORS {
        let at = at.name(junctor.as_str());
        for (index, branch) in node.branches(junctor).iter().enumerate() {
            visit(junctor, index, branch, if junctor == Not { at } else { at.index(index) });
        }
    }
}

/// Whatever the root's branches mention must be declared outside of them. Stock asks it of no others.
fn branches_declare_nothing(
    node: &Node,
    declared: &Node,
    at: Location<'_>,
    declared_at: Location<'_>,
    errors: &mut Errors,
) {
    for_each_branch(node, at, |_, _, branch, at| {
        is_declared(branch, Some(declared), at, declared_at, errors)
    });
}

fn is_declared(
    mention: &Node,
    declared: Option<&Node>,
    at: Location<'_>,
    declared_at: Location<'_>,
    errors: &mut Errors,
) {
    let Some(declared) = declared else {
        if errors.len() < MAX_ERRORS {
            errors.required(declared_at, format!("because it is defined in {}", at.path()));
        }
        return;
    };
    branches_declare_nothing(mention, declared, at, declared_at, errors);
    if let Some(items) = &mention.items {
        is_declared(items, declared.items.as_deref(), at.name("items"), declared_at.name("items"), errors);
    }
    for (name, property) in &mention.properties {
        is_declared(property, declared.property(name), at.property(name), declared_at.property(name), errors);
    }
}
