//! Applies manifests to a test server. They pass admission and validation, but no HTTP.

mod read;

use keelson_kinds::Verb;
use keelson_object::{Status, Value, json};
use keelson_registry::{Patch, PatchType, Registry, Request, WriteOptions};

use self::read::Manifest;
pub(super) use self::read::Source;
use crate::Error;

/// What other objects need to be there before them.
const FIRST: [(&str, &str); 2] =
    [("v1", "Namespace"), ("apiextensions.k8s.io/v1", "CustomResourceDefinition")];

/// Reads all of them before it writes any, and stops at the first that is refused.
pub(super) async fn apply(registry: &Registry, sources: &[Source]) -> Result<(), Error> {
    let mut manifests = Vec::new();
    for source in sources {
        source.read(&mut manifests)?;
    }
    manifests.sort_by_key(|Manifest { object, .. }| {
        !FIRST.contains(&(text(object, "apiVersion"), text(object, "kind")))
    });
    for Manifest { place, object } in manifests {
        let name = text(&object, "metadata.name");
        let title = format!("{} {name:?}", text(&object, "kind"));
        let outcome = Box::pin(write(registry, object)).await;
        outcome.map_err(|status| Error::verbatim(format_args!("{place}: cannot apply {title}: {status}")))?;
    }
    Ok(())
}

async fn write(registry: &Registry, object: Value) -> Result<(), Status> {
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
        tracing::warn!(kind = &*resource.kind, name = &*request.name, "{warning}");
    }
    if catalog
        .definitions()
        .is_ok_and(|definitions| definitions.kind == resource.kind && definitions.group == resource.group)
        && !registry.settle_definition(&request.name).await?
    {
        return Err(Status::bad_request(
            "another CustomResourceDefinition of its group has one of its names",
        ));
    }
    Ok(())
}

/// The string at a dotted path, or `""`.
fn text<'a>(object: &'a Value, path: &str) -> &'a str {
    object.at(path.split('.')).and_then(Value::as_str).unwrap_or_default()
}
