//! Writes operations, and the definitions that they refer to, as an OpenAPI document.

use std::collections::BTreeMap;
use std::sync::Arc;

use keelson_kinds::{Gates, Resource};
use keelson_object::{Map, RawJson, Status, Str, Value, value};
use keelson_types::openapi::{Definitions, Dialect};

use super::operations::Operation;
use super::parameters::{self, Parameter, Place};
use super::{custom, history};
use crate::discovery::groups::split_api_version;

/// `custom` are the custom resources that the operations are about.
pub(super) fn write(
    operations: &[Operation],
    custom: &[Arc<Resource>],
    dialect: Dialect,
    gates: &Gates,
) -> Result<Value, Status> {
    let mut writer = Writer { dialect, shared_parameters: Map::new() };
    let paths = writer.paths(operations);
    let definitions = definitions(operations, custom, dialect, gates)?;
    let info = value!({"title": "Kubernetes", "version": gates.release().to_string()});
    let schemes = value!({"BearerToken": {
        "type": "apiKey",
        "in": "header",
        "name": "authorization",
        "description": "The word Bearer, a space, and a token.",
    }});
    Ok(match dialect {
        Dialect::V2 => value!({
            "swagger": "2.0",
            "info": info,
            "paths": paths,
            "definitions": definitions,
            "parameters": writer.shared_parameters,
            "securityDefinitions": schemes,
            "security": [{"BearerToken": []}],
        }),
        Dialect::V3 => {
            let mut components = value!({});
            components.ensure_map().assign("securitySchemes", custom.is_empty().then_some(schemes));
            components.ensure_map().assign("schemas", (!definitions.is_empty()).then(|| definitions.into()));
            value!({"openapi": "3.0.0", "info": info, "paths": paths, "components": components})
        }
    })
}

/// The definitions and paths that custom resources add to the version 2 document of the built-in ones.
pub(super) fn share(operations: &[Operation], custom: &[Arc<Resource>]) -> Result<[Value; 2], Status> {
    let mut own: Map =
        custom.iter().flat_map(|resource| custom::definitions(resource, Dialect::V2)).collect();
    if own.keys().any(|name| name.starts_with("io.k8s.")) {
        let built_in = Definitions::unpack(Dialect::V2).map_err(Status::internal)?;
        own.retain(|name, _| built_in.get(name).is_none());
    }
    Ok([own.into(), Writer { dialect: Dialect::V2, shared_parameters: Map::new() }.paths(operations).into()])
}

/// The definitions that can be reached from the operations.
fn definitions(
    operations: &[Operation],
    custom: &[Arc<Resource>],
    dialect: Dialect,
    gates: &Gates,
) -> Result<Map, Status> {
    let mut built_in = Definitions::unpack(dialect).map_err(Status::internal)?;
    history::revise(&mut built_in, gates)?;
    let reference = format!("\"$ref\":\"{}", dialect.reference_prefix());
    let bodies = operations.iter().filter_map(|operation| Some(operation.body.as_ref()?.definition.as_str()));
    let answers = operations.iter().filter_map(|operation| operation.answer.as_deref());
    let own: Map = custom.iter().flat_map(|resource| custom::definitions(resource, dialect)).collect();
    let mut wanted: Vec<_> = bodies.chain(answers).filter(|name| !own.contains_key(name)).collect();
    wanted.extend([custom::OBJECT_META, custom::LIST_META].into_iter().filter(|_| !own.is_empty()));
    let mut found = BTreeMap::new();
    while let Some(name) = wanted.pop() {
        let json =
            built_in.get(name).ok_or_else(|| Status::internal(format_args!("{name:?} has no definition")))?;
        if found.insert(name, json).is_none() {
            wanted.extend(json.split(&reference).skip(1).filter_map(|rest| rest.split('"').next()));
        }
    }
    let found =
        found.into_iter().map(|(name, json)| (Str::from(name), Value::from(RawJson::from_trusted(json))));
    let mut all: Map = own.entries().iter().cloned().chain(found).collect();
    if !own.is_empty() {
        custom::narrow_delete_options(&mut all)?;
    }
    Ok(all)
}

struct Writer {
    dialect: Dialect,
    /// In version 2, where one document has every path, most parameters are written only once.
    shared_parameters: Map,
}

impl Writer {
    fn paths(&mut self, operations: &[Operation]) -> Map {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for operation in operations {
            by_path.entry(&operation.path).or_default().push(operation);
        }
        Map::from_sorted(
            by_path.iter().map(|(path, operations)| (Str::from(*path), self.path_item(path, operations))),
        )
    }

    fn path_item(&mut self, path: &str, operations: &[&Operation]) -> Value {
        let is_common =
            |parameter: &Parameter| operations.iter().all(|other| other.parameters.contains(parameter));
        let mut item = Map::new();
        for operation in operations {
            let own = operation.parameters.iter().copied().filter(|parameter| !is_common(parameter));
            let own = self.parameters(own);
            item.insert(operation.method, self.operation(operation, own));
        }
        let common = operations.iter().take(1).flat_map(|first| &first.parameters).copied().filter(is_common);
        let common = self.parameters(common.chain(parameters::in_path(path)));
        item.assign("parameters", unless_empty(common));
        item.into()
    }

    fn operation(&self, operation: &Operation, mut parameters: Vec<Value>) -> Value {
        let answer = match &operation.answer {
            Some(definition) => self.reference(definition),
            None => value!({"type": "string"}),
        };
        let answer = self.payload(answer, operation.produces);
        let mut responses = value!({"401": {"description": "Unauthorized"}});
        for &code in operation.codes {
            let mut response = answer.clone();
            let phrase = http::StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason());
            response.insert("description", phrase);
            responses.ensure_map().insert(code.to_string(), response);
        }

        let mut written = value!({
            "operationId": &operation.id,
            "description": &operation.description,
            "tags": [&operation.tag],
            "responses": responses,
        });
        let members = written.ensure_map();
        if let Some(subject) = &operation.subject {
            let (group, version) = split_api_version(&subject.api_version);
            members.insert("x-kubernetes-action", subject.action);
            members.insert(
                "x-kubernetes-group-version-kind",
                value!({"group": group, "version": version, "kind": &subject.kind}),
            );
        }
        if let Some(body) = &operation.body {
            let mut payload = self.payload(self.reference(&body.definition), operation.consumes);
            payload.assign("required", body.required.then_some(Value::Bool(true)));
            if self.dialect == Dialect::V2 {
                payload.insert("name", "body");
                payload.insert("in", "body");
                parameters.insert(0, payload.into());
            } else {
                members.insert("requestBody", payload);
            }
        }
        if self.dialect == Dialect::V2 {
            members.insert("schemes", value!(["https"]));
            members.assign("consumes", unless_empty(operation.consumes.to_vec()));
            members.assign("produces", unless_empty(operation.produces.to_vec()));
        }
        members.assign("parameters", unless_empty(parameters));
        written
    }

    /// The members that say what a request or response holds.
    fn payload(&self, schema: Value, media_types: &[&'static str]) -> Map {
        let described = Map::from_sorted([(Str::new_static("schema"), schema)]);
        if self.dialect == Dialect::V2 {
            return described;
        }
        let content = media_types.iter().map(|media_type| (Str::new_static(media_type), described.clone()));
        Map::from_sorted([(Str::new_static("content"), Value::Map(content.collect()))])
    }

    fn parameters(&mut self, parameters: impl Iterator<Item = Parameter>) -> Vec<Value> {
        let mut parameters: Vec<_> = parameters.collect();
        parameters.sort_unstable();
        parameters.into_iter().map(|parameter| self.parameter(parameter)).collect()
    }

    fn parameter(&mut self, parameter: Parameter) -> Value {
        // kubectl looks for these two, and follows no reference to find them.
        if self.dialect == Dialect::V3 || matches!(parameter.name, "dryRun" | "fieldValidation") {
            return self.spelled_out(parameter);
        }
        let key = format!("{}-{}", parameter.name, parameter.place.as_str());
        if !self.shared_parameters.contains_key(&key) {
            self.shared_parameters.insert(&key, self.spelled_out(parameter));
        }
        value!({"$ref": format!("#/parameters/{key}")})
    }

    fn spelled_out(&self, parameter: Parameter) -> Value {
        let schema = value!({"type": parameter.json_type, "uniqueItems": true});
        let mut written = if self.dialect == Dialect::V2 { schema } else { value!({"schema": schema}) };
        let members = written.ensure_map();
        members.insert("name", parameter.name);
        members.insert("in", parameter.place.as_str());
        members.insert("description", Str::new_static(parameter.description()));
        members.assign("required", (parameter.place == Place::Path).then_some(Value::Bool(true)));
        written
    }

    fn reference(&self, definition: &str) -> Value {
        value!({"$ref": format!("{}{definition}", self.dialect.reference_prefix())})
    }
}

fn unless_empty(items: Vec<impl Into<Value>>) -> Option<Value> {
    (!items.is_empty()).then(|| items.into())
}
