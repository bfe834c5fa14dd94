//! A default must be a value that its own schema accepts as it is.

use std::ops::ControlFlow;

use keelson_object::{Map, Value};

use crate::apiextensions::location::Location;
use crate::apiextensions::schema::expressions::Evaluation;
use crate::apiextensions::schema::{Keyword, MAX_ERRORS, Node, is_resource_field, validate_resource};
use crate::table::join;
use crate::validation::Errors;

/// Makes a resource that holds a value at some place within its type or metadata.
type Surround<'a> = &'a dyn Fn(Value) -> Value;

pub(super) fn validate(root: &Node, at: Location<'_>, errors: &mut Errors) {
    let mut evaluation = Evaluation::new(false);
    _ = walk(root, true, None, at, &mut evaluation, errors);
    errors.extend(evaluation.errors);
}

/// As in stock, the defaults of a map's values go unchecked.
fn walk(
    node: &Node,
    is_root: bool,
    surround: Option<Surround<'_>>,
    at: Location<'_>,
    evaluation: &mut Evaluation,
    errors: &mut Errors,
) -> ControlFlow<()> {
    if !node.keywords_within.contains(Keyword::Default) || errors.len() >= MAX_ERRORS {
        return ControlFlow::Continue(());
    }
    let is_resource = is_root || node.has(Keyword::EmbeddedResource);
    let surround = surround.filter(|_| !is_resource);
    if let Some(default) = &node.default {
        let at = at.name("default");
        if surround.is_none() && node.has_unknown_fields(default, is_root, false) {
            errors.invalid(at, "must not have unknown fields");
        }
        if validate_default(node, default, is_root, surround, at, errors) {
            // It must pass both when it is kept by an update, and when it is new.
            let earlier = evaluation.errors.len();
            evaluation.run(node, default, Some(default), at)?;
            if evaluation.errors.len() == earlier {
                evaluation.run(node, default, None, at)?;
            }
        }
    }
    if let Some(items) = &node.items {
        let in_list = surround.map(|outer| move |item| outer(vec![item].into()));
        walk(
            items,
            false,
            in_list.as_ref().map(|it| it as Surround<'_>),
            at.name("items"),
            evaluation,
            errors,
        )?;
    }
    node.properties.iter().try_for_each(|(name, property)| {
        let outer = surround.or((is_resource && is_resource_field(name)).then_some(&resource));
        let in_object =
            outer.map(|outer| move |member: Value| outer(Map::from_sorted([(name.clone(), member)]).into()));
        walk(
            property,
            false,
            in_object.as_ref().map(|it| it as Surround<'_>),
            at.property(name),
            evaluation,
            errors,
        )
    })
}

/// Completes an object with a type, where it has none.
fn resource(mut object: Value) -> Value {
    for (name, filler) in [("apiVersion", "example.com/v1"), ("kind", "Example")] {
        if object.get(name).is_none() {
            object.ensure_map().insert(name, filler);
        }
    }
    object
}

/// Whether the default is sound enough for CEL rules to be run on it.
fn validate_default(
    node: &Node,
    default: &Value,
    is_root: bool,
    surround: Option<Surround<'_>>,
    at: Location<'_>,
    errors: &mut Errors,
) -> bool {
    let earlier = errors.len();
    match surround {
        Some(surround) => {
            let found =
                Errors::of(|errors| validate_resource(&surround(default.clone()), Location::ROOT, errors));
            if !found.is_empty() {
                errors.invalid(at, format!("must result in valid metadata: {}", join(found, ", ")));
            }
        }
        None if is_root && !node.has(Keyword::EmbeddedResource) && default.as_map().is_some() => {
            validate_resource(default, at, errors);
        }
        None => node.validate_embedded(default, at, errors),
    }
    if errors.len() == earlier {
        errors.extend(node.validate_value(default, None, at));
    }
    errors.len() == earlier
}
