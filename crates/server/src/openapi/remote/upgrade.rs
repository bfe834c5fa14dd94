//! Writes a version 3 document for an aggregated API whose server has only version 2.

use keelson_object::{Map, Value, value};
use keelson_types::openapi::Dialect;

use super::for_each_reference;

/// A parameter's other members describe its value.
const OF_PARAMETER: [&str; 4] = ["description", "in", "name", "required"];

const METHODS: [&str; 7] = ["delete", "get", "head", "options", "patch", "post", "put"];

/// A schema is repeated for each, so a remote server could otherwise multiply its document's size.
const MAX_MEDIA_TYPES: usize = 16;

pub(in crate::openapi) fn to_v3(mut part: Value) -> Value {
    // Version 3 ignores whatever stands beside a reference.
    for_each_reference(&mut part, &|schema, name| {
        let reference = format!("{}{name}", Dialect::V3.reference_prefix());
        if schema.len() == 1 {
            return schema.insert("$ref", reference);
        }
        schema.remove("$ref");
        schema.insert("allOf", value!([{"$ref": reference}]));
    });
    let mut paths = part.ensure_map().remove("paths").unwrap_or_default();
    for item in maps_in(&mut paths) {
        let common_body = take_body(item);
        for (_, operation) in item.iter_mut().filter(|(method, _)| METHODS.contains(&method.as_str())) {
            operation.as_map_mut().into_iter().for_each(|operation| upgrade(operation, common_body.as_ref()));
        }
    }
    value!({
        "openapi": "3.0.0",
        "info": {"title": "Kubernetes", "version": "unversioned"},
        "paths": paths,
        "components": {"schemas": part.get("definitions").cloned()},
    })
}

fn upgrade(operation: &mut Map, common_body: Option<&Value>) {
    let [consumes, produces, _] = ["consumes", "produces", "schemes"].map(|name| operation.remove(name));
    if let Some(body) = take_body(operation).as_ref().or(common_body) {
        let mut request = value!({"content": content(body.get("schema"), consumes.as_ref())});
        request.ensure_map().assign("required", body.get("required").cloned());
        operation.insert("requestBody", request);
    }
    for response in operation.get_mut("responses").into_iter().flat_map(maps_in) {
        let schema = response.remove("schema");
        response.assign("content", schema.map(|schema| content(Some(&schema), produces.as_ref())));
    }
}

/// Takes the body out of the parameters, and gives each of the others a schema.
fn take_body(holder: &mut Map) -> Option<Value> {
    let parameters = holder.remove("parameters")?;
    let is_body = |parameter: &&Value| parameter.get("in").and_then(Value::as_str) == Some("body");
    let (bodies, others): (Vec<_>, Vec<_>) = parameters.as_list()?.iter().partition(is_body);
    let upgraded = others.into_iter().filter_map(Value::as_map).map(|parameter| {
        let (mut own, mut schema) = (parameter.clone(), parameter.clone());
        own.retain(|name, _| OF_PARAMETER.contains(&name.as_str()));
        schema.retain(|name, _| !own.contains_key(name));
        own.insert("schema", schema);
        own
    });
    holder.insert("parameters", upgraded.collect::<Value>());
    bodies.first().copied().cloned()
}

fn content(schema: Option<&Value>, media_types: Option<&Value>) -> Value {
    let (any, described) = ([Value::from("*/*")], value!({"schema": schema.cloned()}));
    let media_types = media_types.and_then(Value::as_list).unwrap_or(&any).iter().filter_map(Value::as_str);
    Value::Map(media_types.take(MAX_MEDIA_TYPES).map(|media_type| (media_type, described.clone())).collect())
}

fn maps_in(holder: &mut Value) -> impl Iterator<Item = &mut Map> {
    holder.as_map_mut().into_iter().flat_map(Map::iter_mut).filter_map(|(_, member)| member.as_map_mut())
}

#[cfg(test)]
mod tests {
    use keelson_object::yaml;

    use super::*;

    #[test]
    fn bodies_parameters_and_references_move() {
        let v2 = "
            definitions: {A: {properties: {a: {$ref: '#/definitions/A', description: d}}}}
            paths:
              /p:
                parameters: [{name: name, in: path, required: true, type: string}]
                patch:
                  consumes: [a/b]
                  schemes: [https]
                  x-kubernetes-action: patch
                  parameters: [{name: body, in: body, required: true, schema: {$ref: '#/definitions/A'}}]
                  responses: {'200': {description: OK, schema: {type: string}}, '401': {description: Who}}";
        let v3 = "
            openapi: 3.0.0
            info: {title: Kubernetes, version: unversioned}
            components: {schemas: {A: {properties: {a: {allOf: [{$ref: '#/components/schemas/A'}], description: d}}}}}
            paths:
              /p:
                parameters: [{name: name, in: path, required: true, schema: {type: string}}]
                patch:
                  x-kubernetes-action: patch
                  parameters: []
                  requestBody: {required: true, content: {a/b: {schema: {$ref: '#/components/schemas/A'}}}}
                  responses:
                    '200': {description: OK, content: {'*/*': {schema: {type: string}}}}
                    '401': {description: Who}";
        assert_eq!(to_v3(yaml::parse(v2.as_bytes()).unwrap()), yaml::parse(v3.as_bytes()).unwrap());
    }
}
