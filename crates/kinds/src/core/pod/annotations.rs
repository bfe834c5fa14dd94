//! The annotations that mean something on a Pod.

use std::cell::LazyCell;

use keelson_object::{Map, Value};
use keelson_types::core::v1::{PodSpec, Toleration};
use keelson_types::view::{ListOf, MapOf, Text, View};
use serde_json::Value as Json;

use super::all_containers;
use super::profiles::{self, CONTAINER_APPARMOR, CONTAINER_SECCOMP, POD_SECCOMP};
use crate::core::toleration::validate_tolerations;
use crate::references::MIRROR;
use crate::validation::{Below, Errors, Place, Seen, Verdict, must};
use crate::{Context, Gate};

pub(super) type Annotations<'a> = MapOf<'a, Text<'a>>;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";

/// `old` is unset in a create.
pub(super) fn validate<'a>(
    annotations: Annotations<'a>,
    old: Annotations<'_>,
    spec: PodSpec<'a>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let containers =
        LazyCell::new(|| all_containers(spec).map(|container| container.name().get()).collect::<Seen<_>>());
    for (key, text) in annotations.iter() {
        if key == MIRROR && spec.node_name().is_empty() {
            errors.invalid(text, "a mirror pod must set spec.nodeName");
        } else if key == DELETION_COST
            && context.is_on(Gate::PodDeletionCost)
            && old.get(key).is_none_or(|cost| deletion_cost(cost).is_ok())
        {
            errors.check(text, deletion_cost);
        } else if key == TOLERATIONS && !text.is_empty() {
            validate_annotated_tolerations(annotations, text.get(), errors);
        } else if key == POD_SECCOMP || key.starts_with(CONTAINER_SECCOMP) {
            errors.check_within(Below(annotations, key), text.get(), profiles::seccomp_annotation);
        } else if let Some(container) = key.strip_prefix(CONTAINER_APPARMOR) {
            if !containers.contains(&container) {
                errors.invalid(text.showing(container), "container not found");
            }
            errors.check(text, profiles::apparmor_annotation);
        }
    }
}

/// A Pod's confinement, and whether it is a mirror, are settled when it is created.
pub(super) fn validate_changes<'a>(annotations: Annotations<'a>, old: Annotations<'a>, errors: &mut Errors) {
    let added = annotations.keys().filter(|key| !old.contains_key(key));
    for key in old.keys().chain(added).filter(|key| *key == MIRROR || key.starts_with(CONTAINER_APPARMOR)) {
        if annotations.get(key) != old.get(key) {
            errors.forbidden(annotations.at(key), "may not be added, changed or removed");
        }
    }
}

fn deletion_cost(text: &str) -> Verdict {
    must(
        text.parse::<i32>().is_ok() && (text == "0" || !text.starts_with(['+', '0'])),
        "must be a 32-bit integer, without a plus sign or leading zeros",
    )
}

fn validate_annotated_tolerations(annotations: Annotations<'_>, text: &str, errors: &mut Errors) {
    let parsed: Result<Option<Vec<Option<serde_json::Map<_, _>>>>, _> = serde_json::from_str(text);
    let items = parsed.ok().map(|items| items.into_iter().flatten().map(Option::unwrap_or_default));
    let Some(tolerations) =
        items.and_then(|items| items.map(|item| read_toleration(&item)).collect::<Option<Value>>())
    else {
        return errors.invalid(annotations.showing(TOLERATIONS), "must be a JSON list of tolerations");
    };
    let path = annotations.path().child(TOLERATIONS);
    validate_tolerations(ListOf::<Toleration>::new(&tolerations).reported_at(&path), errors);
}

/// Names match in any case here, and unknown ones are skipped.
fn read_toleration(members: &serde_json::Map<String, Json>) -> Option<Map> {
    const SECONDS: &str = "tolerationSeconds";
    let mut toleration = Map::new();
    for (name, member) in members.iter().filter(|(_, member)| !member.is_null()) {
        match ["effect", "key", "operator", "value", SECONDS]
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(name))
        {
            Some(SECONDS) => toleration.insert(SECONDS, member.as_i64()?),
            Some(name) if member != "" => toleration.insert(name, member.as_str()?),
            _ => {}
        }
    }
    Some(toleration)
}
