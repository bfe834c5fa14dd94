//! The kinds whose verbs read or write other objects.

mod binding;
mod component_status;
pub(crate) mod connection;
mod eviction;

pub(crate) mod scale;
mod service;

use keelson_kinds::is_system_priority_class;
use keelson_object::{Qualified, Status, Value};
use keelson_store::Write;
pub use service::{ServiceRanges, Unclaimed, keeps_address_bitmaps};

use crate::{DeleteOptions, Registry, Request};

/// Gives an object what it asks for of a shared pool, and the writes that record it.
pub(crate) fn claim(
    registry: &Registry,
    request: &Request,
    object: &mut Value,
    live: Option<&Value>,
    dry_run: bool,
) -> Result<Vec<Write>, Status> {
    if request.is_for("services") && request.subresource.is_empty() {
        return service::claim(registry, object, live, dry_run);
    }
    Ok(Vec::new())
}

/// The writes that go with an object's removal.
pub(crate) fn release(registry: &Registry, request: &Request, live: &Value) -> Result<Vec<Write>, Status> {
    if request.is_for("services") { service::release(registry, live) } else { Ok(Vec::new()) }
}

/// The objects, by name, of a resource that is read but not stored.
pub(crate) async fn computed(registry: &Registry, request: &Request) -> Option<Vec<(&'static str, Value)>> {
    if !request.is_for("componentstatuses") {
        return None;
    }
    // Boxed, or the probes' state would be part of every read's.
    Some(Box::pin(component_status::named(registry, &request.name)).await)
}

/// Carries out a POST that acts on the Pod `name`.
pub(crate) async fn perform(
    registry: &Registry,
    request: &Request,
    name: &str,
    body: &Value,
    dry_run: bool,
) -> Result<(), Status> {
    let kind = request.body_type().kind;
    if crate::metadata(body).name() != name {
        return Err(Status::bad_request(format_args!("name in URL does not match name in {kind} object")));
    }
    let pods = registry.objects().catalog().require("", "pods")?.clone();
    let mut pod = Request { resource: pods, subresource: "", name: name.into(), ..request.clone() };
    pod.sender.action = if kind == "Binding" { "binding" } else { request.subresource };
    match kind.as_str() {
        "Binding" => binding::bind(registry, &pod, body, dry_run).await,
        "Eviction" => eviction::evict(registry, &pod, body, dry_run).await,
        _ => Err(Status::method_not_allowed(request.resource.qualified(), "create")),
    }
}

pub(crate) fn warn_of_deletion(request: &Request, options: &DeleteOptions) {
    let resource = &request.resource;
    if resource.group == "batch" && resource.plural == "jobs" && options.propagation.is_none() {
        request.warnings.add(
            "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to \
             remove them or set propagationPolicy=Orphan to suppress this warning",
        );
    }
}

/// Static Pods of the control plane name the system's PriorityClasses, and could not start without them.
pub(crate) fn check_deletable(request: &Request) -> Result<(), Status> {
    let resource = request.resource.qualified();
    if resource == Qualified::new("scheduling.k8s.io", "priorityclasses")
        && is_system_priority_class(&request.name)
    {
        return Err(Status::forbidden(resource, &request.name, "a system priority class cannot be deleted"));
    }
    Ok(())
}
