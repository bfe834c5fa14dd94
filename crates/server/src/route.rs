//! Finds the resource at a path, and refuses what it does not offer.

use std::sync::Arc;

use http::Method;
use keelson_kinds::{Resource, Role, Verb};
use keelson_object::Status;
use keelson_registry::{Objects, Request, UserInfo, Warnings};

use crate::exchange::{no_such_path, wrong_method};
use crate::target::{Target, is_safe_name};

pub(crate) async fn find(objects: &Objects, target: &Target<'_>) -> Result<Arc<Resource>, Status> {
    let known = || objects.catalog().find(target.group, target.version, target.resource);
    if let Some(resource) = known() {
        return Ok(resource);
    }
    // It may just have been defined through another server.
    if let Ok(definitions) = objects.catalog().definitions() {
        objects.catch_up_for(definitions).await?;
    }
    known().ok_or_else(no_such_path)
}

pub(crate) fn resolve(
    resource: Arc<Resource>,
    method: &Method,
    target: &Target<'_>,
    user: Arc<UserInfo>,
    warnings: &Warnings,
) -> Result<(Verb, Request), Status> {
    let is_named = !target.name.is_empty();
    let spans_namespaces = resource.namespaced && target.namespace.is_empty();
    let is_custom = resource.custom().is_some();
    let needs_namespace = is_named || (is_custom && !matches!(target.verb, Some(Verb::List | Verb::Watch)));
    if (spans_namespaces && needs_namespace) || (target.is_in_namespace && !resource.namespaced) {
        return Err(no_such_path());
    }

    let no_such_part =
        || if is_custom { Status::not_found(resource.qualified(), target.name) } else { no_such_path() };
    let part = match target.subresource {
        "" => None,
        name => Some(resource.subresource(name).filter(|_| !target.is_watch_path).ok_or_else(no_such_part)?),
    };
    let is_proxy = part.is_some_and(|part| part.role == Role::Connection && part.name == "proxy");
    if (target.has_tail && !is_proxy) || (part.is_some() && !is_named) {
        return Err(no_such_path());
    }

    let verb = target.verb.or((is_proxy && method == Method::OPTIONS).then_some(Verb::Get));
    let verb = verb.filter(|verb| part.map_or(resource.verbs, |part| part.verbs).contains(verb));
    let verb = verb.ok_or_else(wrong_method)?;
    let suits_path = match verb {
        // Stock answers a HEAD of no built-in resource.
        Verb::Get | Verb::List | Verb::Watch => method == Method::GET || is_proxy || is_custom,
        Verb::Create => !spans_namespaces && is_named == part.is_some(),
        Verb::Update | Verb::Patch | Verb::Delete => is_named,
        Verb::DeleteCollection => !spans_namespaces,
    };
    if !suits_path {
        return Err(wrong_method());
    }
    if !is_safe_name(target.name) {
        let name = target.name;
        return Err(Status::bad_request(format_args!(
            "invalid name {name:?}: may not be '.' or '..', or contain '%'"
        )));
    }

    if let Some(deprecation) = &resource.deprecation {
        warnings.add(deprecation.as_str());
    }
    let request = Request {
        user,
        resource: resource.clone(),
        subresource: part.map_or("", |part| part.name),
        namespace: if resource.namespaced { target.namespace } else { "" }.into(),
        name: target.name.into(),
        warnings: warnings.clone(),
        audit: Default::default(),
        sender: Default::default(),
        sent_empty: Default::default(),
    };
    Ok((verb, request))
}
