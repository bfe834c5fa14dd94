//! The request that a question is about, as its query gives it.

use keelson_auth::{Access, ResourceAccess, Target};
use keelson_object::{Status, Value, value};
use keelson_registry::{Query, UserInfo};

const OF_A_RESOURCE: [&str; 5] = ["group", "resource", "subresource", "namespace", "name"];

pub(super) fn read<'a>(query: &'a dyn Query, user: &'a UserInfo) -> Result<Access<'a>, Status> {
    let (verb, path) = (query.text("verb"), query.text("path"));
    let parts = OF_A_RESOURCE.map(|key| query.text(key));
    let [group, resource, subresource, namespace, name] = parts;
    let refuse = |why| Err(Status::bad_request(why));
    let target = match path {
        _ if verb.is_empty() => return refuse("a verb is required"),
        "" if resource.is_empty() => return refuse("a resource or a path is required"),
        "" if resource.contains('/') => return refuse("a resource has no slash; give subresource or name"),
        "" => Target::Resource(ResourceAccess {
            group,
            resource,
            subresource,
            namespace,
            name,
            ..ResourceAccess::default()
        }),
        _ if !path.starts_with('/') => return refuse("a path starts with a slash"),
        _ if parts.iter().any(|part| !part.is_empty()) => {
            return refuse("a path has no group, resource, subresource, namespace or name");
        }
        _ => Target::Path(path),
    };
    Ok(Access { user, verb, target })
}

pub(super) fn to_value(access: &Access<'_>) -> Value {
    match access.target {
        Target::Path(path) => value!({"verb": access.verb, "path": path}),
        Target::Resource(ResourceAccess { group, resource, subresource, namespace, name, .. }) => value!({
            "verb": access.verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        }),
    }
}
