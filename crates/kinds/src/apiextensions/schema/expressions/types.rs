//! The CEL type of a schema, with the bounds on size that the cost of a rule depends on.

use std::collections::HashSet;

use keelson_cel::Type;
use keelson_object::Str;

use crate::apiextensions::schema::{Additional, JsonType, Keyword, ListType, Node, is_resource_field};

/// Gives each set of rules the type of its `self`.
pub(crate) fn assign_types(root: &mut Node) {
    assign(root, None, None, true);
}

/// Under a schema that has rules, types are parts of its type, so that each is made once. There, as in
/// stock, nothing within a schema that has no type gets one.
fn assign(node: &mut Node, outer: Option<&Type>, inherited: Option<&Type>, is_root: bool) {
    if !node.keywords_within.contains(Keyword::Validations) {
        return;
    }
    let needs_type = outer.is_some() || node.rules.is_some();
    let own = inherited.cloned().or_else(|| needs_type.then(|| type_of(node, is_root))?);
    if needs_type && own.is_none() {
        return;
    }
    for (name, property) in &mut node.properties {
        assign(property, own.as_ref(), own.as_ref().and_then(|own| own.field(name)), false);
    }
    let values = if let Additional::Schema(values) = &mut node.additional { Some(values) } else { None };
    for element in values.into_iter().chain(&mut node.items) {
        assign(element, own.as_ref(), own.as_ref().and_then(Type::element), false);
    }
    if let Some(rules) = &mut node.rules {
        rules.scope = own;
    }
}

fn type_of(node: &Node, is_root: bool) -> Option<Type> {
    let limits = node.limits();
    let max_length = limits.and_then(|limits| limits.length.most());
    Some(match node.json_type {
        _ if node.has(Keyword::IntOrString) => Type::int_or_string(max_length),
        JsonType::Boolean => Type::BOOL,
        JsonType::Integer => Type::INT,
        JsonType::Number => Type::DOUBLE,
        JsonType::String => match limits.and_then(|limits| limits.format).map(|format| format.name) {
            Some("byte") => Type::bytes(max_length),
            Some("duration") => Type::DURATION,
            Some("date") => Type::DATE,
            Some("date-time") => Type::DATE_TIME,
            _ => {
                let choices =
                    limits.iter().flat_map(|limits| &limits.choices).filter(|_| max_length.is_none());
                match choices.map(|choice| choice.0.as_str().map_or(0, str::len)).max() {
                    Some(longest) => Type::STRING.with_max_size(longest as u64),
                    None => Type::string(max_length),
                }
            }
        },
        JsonType::Array => {
            let list_type = match node.list_type {
                Some(ListType::Set) => keelson_cel::ListType::Set,
                Some(ListType::Map) => keelson_cel::ListType::Map(node.list_keys.to_vec()),
                _ => keelson_cel::ListType::Atomic,
            };
            Type::list(
                type_of(node.items.as_ref()?, false)?,
                list_type,
                limits.and_then(|it| it.items.most()),
            )
        }
        JsonType::Object => match node.values() {
            Some(values) => Type::map(type_of(values, false)?, limits.and_then(|it| it.properties.most())),
            None => object_type(node, is_root || node.has(Keyword::EmbeddedResource)),
        },
        JsonType::Unset | JsonType::Null | JsonType::Unknown => return None,
    })
}

/// A rule sees a resource's type and names. Their declared bounds count only if all four are declared.
fn object_type(node: &Node, is_resource: bool) -> Type {
    let is_text =
        |parent: &Node, name| parent.property(name).is_some_and(|it| it.json_type == JsonType::String);
    let has_names = |metadata: &Node| is_text(metadata, "name") && is_text(metadata, "generateName");
    let implies = is_resource
        && !(is_text(node, "apiVersion")
            && is_text(node, "kind")
            && node.property("metadata").is_some_and(has_names));

    let required: HashSet<&str> = node.required.iter().map(Str::as_str).collect();
    let declared = node.properties.iter().filter(|(name, _)| !(implies && is_resource_field(name)));
    let declared = declared.filter_map(|(name, property)| {
        let is_spelled_out = property.default.is_none() && required.contains(name.as_str());
        Some((name.clone(), type_of(property, false)?, is_spelled_out))
    });
    let implied = implies.then(|| {
        let metadata = Type::object([("name", Type::STRING, false), ("generateName", Type::STRING, false)]);
        [("apiVersion", Type::STRING), ("kind", Type::STRING), ("metadata", metadata)]
            .map(|(name, field)| (Str::new_static(name), field, required.contains(name)))
    });
    Type::object(declared.chain(implied.into_iter().flatten()))
}
