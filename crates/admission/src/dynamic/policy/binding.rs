//! A policy's binding, and the parameters that it refers to.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Attempt, Filter, Objects, Stored};
use keelson_types::admissionregistration::v1::{ParamRef, ValidatingAdmissionPolicyBinding};
use keelson_types::view::View;

use crate::dynamic::configurations::Configuration;
use crate::dynamic::matching::{Criteria, selector};
use crate::dynamic::subject::namespace_of;

pub(super) struct Binding {
    pub(super) name: Str,
    policy: Str,
    pub(super) criteria: Criteria,
    /// Some of `Deny`, `Warn` and `Audit`.
    pub(super) actions: Vec<Str>,
    reference: Option<Reference>,
}

struct Reference {
    /// Empty for the request's.
    namespace: Str,
    /// Empty if the labels choose.
    name: Str,
    labels: LabelSelector,
    is_required: bool,
}

impl Configuration for Binding {
    type Context = ();

    fn read(object: &Value, (): &()) -> Self {
        let binding = ValidatingAdmissionPolicyBinding::new(object);
        let reference = |given: ParamRef<'_>| Reference {
            namespace: given.namespace().get().into(),
            name: given.name().get().into(),
            labels: selector(*given.selector()),
            is_required: given.parameter_not_found_action() == "Deny",
        };
        let spec = binding.spec();
        Self {
            name: binding.metadata().name().get().into(),
            policy: spec.policy_name().get().into(),
            criteria: Criteria::of_policy(spec.match_resources()),
            actions: spec.validation_actions().strings().map(Str::from).collect(),
            reference: spec.param_ref().if_set().map(reference),
        }
    }

    fn rank(&self) -> &str {
        &self.policy
    }
}

impl Binding {
    /// The policy is evaluated once with each. Without a `paramKind` or a `paramRef` there is one, null.
    pub(super) async fn parameters(
        &self,
        objects: &Objects,
        resource: Option<&Arc<Resource>>,
        attempt: &Attempt<'_>,
    ) -> Result<Vec<Value>, String> {
        let (Some(resource), Some(reference)) = (resource, &self.reference) else {
            return Ok(vec![Value::Null]);
        };
        let namespace = match (resource.namespaced, reference.namespace.as_str(), namespace_of(attempt)) {
            (false, "", _) => "",
            (false, ..) => {
                return Err("paramRef.namespace must not be provided for a cluster-scoped paramKind".into());
            }
            (true, "", "") => return Err("paramRef.namespace is needed for a cluster-scoped resource".into()),
            (true, "", namespace) | (true, namespace, _) => namespace,
        };
        let found: Vec<_> = if reference.name.is_empty() {
            let namespace = resource.namespaced.then(|| namespace.into());
            objects
                .list(resource, Filter { namespace, labels: reference.labels.clone(), ..Filter::default() })
                .collect()
        } else {
            objects.get(resource, namespace, &reference.name).into_iter().collect()
        };
        if found.is_empty() && reference.is_required {
            return Err("no params found for policy binding with `Deny` parameterNotFoundAction".into());
        }
        as_served(objects, resource, found).await.map_err(super::words)
    }
}

async fn as_served(
    objects: &Objects,
    resource: &Arc<Resource>,
    found: Vec<Stored>,
) -> Result<Vec<Value>, Status> {
    let (registry, mut served) = (objects.registry()?, Vec::with_capacity(found.len()));
    for stored in found {
        served.push(registry.convert(registry.refreshed(stored).await?.to_value(), resource).await?);
    }
    Ok(served)
}
