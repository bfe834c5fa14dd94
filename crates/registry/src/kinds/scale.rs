//! The `scale` subresource: a workload's replica count as an object of its own.

use keelson_object::ownership::Replicas;
use keelson_object::{Qualified, Status, Value, value};
use keelson_types::autoscaling::v1::{SCALE, Scale};
use keelson_types::view::View;

use crate::{Request, metadata, metadata_mut, version};

const REPLICAS: &[&str] = &["spec", "replicas"];

pub(crate) fn of(request: &Request, parent: &Value) -> Result<Value, Status> {
    let (wanted, running, selector) = (request.resource.rules.scale(parent))
        .ok_or_else(|| Status::bad_request(format_args!("{} has no scale", request.resource.qualified())))?;
    let own = metadata(parent);
    let scale = value!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {
            "name": own.name().get(),
            "namespace": own.namespace().get(),
            "uid": own.uid().get(),
            "resourceVersion": own.resource_version().get(),
            "creationTimestamp": own.creation_timestamp().value(),
        },
        "spec": {"replicas": wanted},
        "status": {"replicas": running, "selector": selector},
    });
    version::normalized(scale, &SCALE)
}

/// The Scale that a write starts from, which knows who owns the count.
pub(crate) fn with_ownership(request: &Request, parent: &Value) -> Result<Value, Status> {
    let mut scale = of(request, parent)?;
    let api_version = &request.resource.api_version;
    Replicas { api_version, paths: &[(api_version, REPLICAS)] }.to_scale(parent, &mut scale);
    Ok(scale)
}

/// The parent as `scale` would have it.
pub(crate) fn into_parent(request: &Request, scale: &Value, parent: &Value) -> Result<Value, Status> {
    let errors = keelson_kinds::validate_scale(scale);
    if !errors.is_empty() {
        return Err(Status::invalid(Qualified::new("autoscaling", "Scale"), &request.name, &errors));
    }
    let mut parent = parent.clone();
    let count = REPLICAS.iter().fold(&mut parent, |value, key| value.ensure_map().entry(*key));
    *count = Scale::new(scale).spec().replicas().get().into();
    metadata_mut(&mut parent).resource_version().copy_from(metadata(scale).resource_version());
    metadata_mut(&mut parent).uid().copy_from(metadata(scale).uid());
    let api_version = &request.resource.api_version;
    Replicas { api_version, paths: &[(api_version, REPLICAS)] }.to_parent(scale, &mut parent);
    Ok(parent)
}
