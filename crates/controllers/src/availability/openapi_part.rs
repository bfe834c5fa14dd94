//! Takes an API's part out of its server's version 2 document.

use std::collections::BTreeMap;

use keelson_object::{Map, Str, Value, json, value};

const DEFINITIONS: &str = "#/definitions/";
const TYPES: [&str; 6] = ["object", "array", "string", "integer", "number", "boolean"];
/// A shared parameter is copied to each place that names it.
const MAX_SPELLED_OUT_BYTES: usize = 64 << 20;

/// In JSON, the paths under `prefix`, with their shared parameters spelled out, and the definitions that they lead to.
pub(super) fn extract(document: &Value, prefix: &str) -> Result<Vec<u8>, String> {
    let mut paths = document.get("paths").and_then(Value::as_map).cloned().unwrap_or_default();
    paths.retain(|path, _| path.starts_with(prefix));
    let mut room = MAX_SPELLED_OUT_BYTES;
    for (_, item) in paths.iter_mut() {
        spell_out_parameters(item, document, &mut room)?;
        for (_, operation) in item.as_map_mut().into_iter().flat_map(Map::iter_mut) {
            spell_out_parameters(operation, document, &mut room)?;
        }
    }
    let (paths, mut wanted, mut definitions) =
        (Value::from(paths), Vec::new(), BTreeMap::<Str, Value>::new());
    references(&paths, &mut wanted);
    while let Some(reference) = wanted.pop() {
        let name = reference.strip_prefix(DEFINITIONS).ok_or_else(|| dangling(reference))?;
        let definition = document.at(["definitions", name]).ok_or_else(|| dangling(reference))?;
        if definitions.insert(name.into(), definition.clone()).is_none() {
            if !is_readable(definition) {
                return Err(format!("the definition {name:?} is not a schema that clients can read"));
            }
            references(definition, &mut wanted);
        }
    }
    let part = json::to_vec(&value!({"paths": &paths, "definitions": Map::from_sorted(definitions)}));
    // It is read again to be served, and a failure then would take the whole document with it.
    json::parse(&part).map_err(|error| format!("with its parameters spelled out: {error}"))?;
    Ok(part)
}

fn spell_out_parameters(holder: &mut Value, document: &Value, room: &mut usize) -> Result<(), String> {
    let parameters = holder.as_map_mut().and_then(|holder| holder.get_mut("parameters")?.as_list_mut());
    for parameter in parameters.into_iter().flat_map(|parameters| parameters.make_mut()) {
        if let Some(reference) = parameter.get("$ref").and_then(Value::as_str) {
            let name = reference.strip_prefix("#/parameters/").ok_or_else(|| dangling(reference))?;
            *parameter = document.at(["parameters", name]).ok_or_else(|| dangling(reference))?.clone();
            let left = room.checked_sub(json::to_vec(&*parameter).len());
            *room = left.ok_or("its shared parameters take more than 64 MiB when spelled out")?;
        }
    }
    Ok(())
}

fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value.get("$ref").and_then(Value::as_str));
    let members = value.as_map().into_iter().flat_map(|members| members.iter().map(|(_, member)| member));
    members.chain(value.as_list().into_iter().flatten()).for_each(|inner| references(inner, found));
}

/// One schema that Go's clients cannot read makes them give up the whole document.
fn is_readable(schema: &Value) -> bool {
    let kind = schema.get("type").map_or(Some("object"), Value::as_str);
    let properties = schema.get("properties").and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let values = schema.get("additionalProperties").filter(|values| values.as_bool().is_none());
    schema.as_map().is_some()
        && kind.is_some_and(|kind| TYPES.contains(&kind))
        && (kind != Some("array") || schema.get("items").is_some_and(is_readable))
        && properties.map(|(_, property)| property).chain(values).all(is_readable)
}

fn dangling(reference: &str) -> String {
    format!("{reference:?} leads nowhere")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check_refused(shared: Value, reference: &str, uses: usize, cause: &str) {
        let uses = vec![value!({"$ref": reference}); uses];
        let paths = value!({"/g/a": {"get": {"parameters": uses}}});
        let document = value!({"paths": paths, "parameters": {"p": shared, "": {}}});
        let refusal = extract(&document, "/g/").map(|part| part.len()).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }

    #[test]
    fn a_part_that_could_not_be_served_is_refused() {
        let deep = (1..keelson_object::MAX_DOCUMENT_DEPTH - 2).fold(value!({}), |inner, _| value!([inner]));
        check_refused(deep, "#/parameters/p", 1, "with its parameters spelled out");
        check_refused(value!({"name": ("x".repeat(1 << 20))}), "#/parameters/p", 65, "64 MiB");
        check_refused(value!({}), "elsewhere", 1, "leads nowhere");
    }
}
