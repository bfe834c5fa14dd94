//! Applies manifests to a test server. They pass admission and validation, but no HTTP.

mod read;

use std::sync::Arc;

use keelson_kinds::Verb;
use keelson_object::{Status, Value, json};
use keelson_registry::{Patch, PatchType, Registry, Request, Stored, WriteOptions};

use self::read::Manifest;
pub(super) use self::read::Source;
use crate::Error;

/// What other objects need to be there before them, in this order. Admission refuses a Pod without the last three.
const FIRST: [(&str, &str); 5] = [
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("v1", "ServiceAccount"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
];
/// What `kubectl get` prints, and an apply would be refused for.
const OF_ANOTHER_SERVER: [&str; 3] = ["managedFields", "resourceVersion", "uid"];

/// Reads all of them before it writes any, and stops at the first that is refused.
pub(super) async fn apply(registry: &Registry, sources: &[Source]) -> Result<(), Error> {
    let mut manifests = Vec::new();
    for source in sources {
        source.read(&mut manifests)?;
    }
    manifests.sort_by_key(|Manifest { object, .. }| {
        let kind = (text(object, "apiVersion"), text(object, "kind"));
        FIRST.iter().position(|first| *first == kind).unwrap_or(FIRST.len())
    });
    for Manifest { place, object } in manifests {
        let name = text(&object, "metadata.name");
        let title = format!("{} {name:?}", text(&object, "kind"));
        let outcome = Box::pin(write(registry, &place, object)).await;
        outcome.map_err(|status| Error::verbatim(format_args!("{place}: cannot apply {title}: {status}")))?;
    }
    Ok(())
}

async fn write(registry: &Registry, place: &str, mut object: Value) -> Result<(), Status> {
    if let Some(metadata) = object.as_map_mut().and_then(|it| it.get_mut("metadata")?.as_map_mut()) {
        metadata.retain(|field, _| !OF_ANOTHER_SERVER.contains(&field.as_str()));
    }
    let (catalog, api_version, kind) =
        (registry.objects().catalog(), text(&object, "apiVersion"), text(&object, "kind"));
    let resource = catalog.for_kind(api_version, kind);
    let resource =
        resource.filter(|it| it.is_served && it.verbs.contains(&Verb::Patch)).ok_or_else(|| {
            let remedy = "check the spelling, or apply its CustomResourceDefinition too";
            Status::bad_request(format_args!("the server stores no such kind in {api_version:?}; {remedy}"))
        })?;
    let namespace = match text(&object, "metadata.namespace") {
        _ if !resource.namespaced => "",
        "" => "default",
        given => given,
    };
    let request = Request::internal(&resource, namespace, text(&object, "metadata.name"));
    let mut options = WriteOptions::default();
    if request.name.is_empty() {
        // It may have a `generateName`, which an apply does not take.
        let decoded = json::decode(&json::to_vec(&object), &resource.schema)?;
        options.validation.judge(decoded.findings.iter(), &request.warnings).map_err(Status::bad_request)?;
        request.note_sent_empty(decoded.findings.sent_empty);
        registry.create(&request, decoded.value, &options).await?;
    } else {
        options.force = true;
        registry.patch(&request, Patch::new(PatchType::Apply, object)?, &options).await?;
    }
    for warning in request.warnings.take() {
        tracing::warn!(place, kind = &*resource.kind, name = &*request.name, "{warning}");
    }
    if catalog.definitions().is_ok_and(|definitions| Arc::ptr_eq(definitions, &resource)) {
        check_names(registry.objects().get(&resource, "", &request.name))?;
    }
    Ok(())
}

/// A definition whose names are taken is stored, and not served. The test would fail later, and less clearly.
fn check_names(definition: Option<Stored>) -> Result<(), Status> {
    let status = definition.map(|stored| stored.to_value()).unwrap_or_default();
    let conditions = status.at(["status", "conditions"]).and_then(Value::as_list).unwrap_or_default();
    match conditions.iter().find(|it| (text(it, "type"), text(it, "status")) == ("NamesAccepted", "False")) {
        Some(refusal) => Err(Status::bad_request(text(refusal, "message"))),
        None => Ok(()),
    }
}

/// The string at a dotted path, or `""`.
fn text<'a>(object: &'a Value, path: &str) -> &'a str {
    object.at(path.split('.')).and_then(Value::as_str).unwrap_or_default()
}
