//! Whoever gives a ValidatingAdmissionPolicy its parameters must be able to read them, because a policy
//! can reveal them. This check has no name, cannot be disabled, and counts as part of validation.

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Access, Authorizer, ResourceAccess};
use keelson_object::{FieldError, FieldErrorKind, Status, Value};
use keelson_registry::{Attempt, Lookup, Objects};
use keelson_types::admissionregistration::v1::{
    ParamKind, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use keelson_types::view::{Node, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, writes};

const GROUP: &str = "admissionregistration.k8s.io";
const POLICIES: &str = "validatingadmissionpolicies";
const BINDINGS: &str = "validatingadmissionpolicybindings";
const ANY: &str = "*";

pub(crate) struct ParameterAccess {
    authorizer: Arc<Authorizer>,
    objects: Objects,
    policies: Lookup,
}

impl ParameterAccess {
    pub(crate) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
        let policies = setup.lookup(GROUP, POLICIES);
        Box::new(Self { authorizer: setup.authorizer.clone(), objects: setup.objects.clone(), policies })
    }

    /// A kind that is not known could turn out to be any.
    async fn require(
        &self,
        attempt: &Attempt<'_>,
        field: Node<'_>,
        kind: ParamKind<'_>,
        verb: &str,
        (namespace, name): (&str, &str),
    ) -> Verdict {
        let (api_version, request) = (kind.api_version().get(), attempt.request);
        let group =
            api_version.split_once('/').map_or(if kind.is_set() { "" } else { ANY }, |(group, _)| group);
        let known = self.objects.catalog().for_kind(api_version, kind.kind().get());
        let resource = known.as_ref().map_or(ANY, |resource| &resource.plural);
        let wanted = ResourceAccess { group, resource, namespace, name, ..Default::default() };
        if self.authorizer.allows(&Access::resource(&request.user, verb, wanted)).await {
            return Ok(());
        }
        let why = format!(
            "user {:?} must have {verb:?} permission on the parameters: resource {resource:?} in API group {group:?}",
            request.user.name
        );
        let error = FieldError::new(FieldErrorKind::Forbidden, field.path(), why);
        Err(Status::invalid(request.resource.qualified_kind(), attempt.name, &[error]).into())
    }
}

#[async_trait]
impl Plugin for ParameterAccess {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && (writes(attempt, GROUP, POLICIES) || writes(attempt, GROUP, BINDINGS))
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        if writes(attempt, GROUP, POLICIES) {
            let kind = kind_of(Some(object));
            if !kind.is_set() || kind.same_as(&kind_of(attempt.old)) {
                return Ok(());
            }
            return self.require(attempt, *kind, kind, "get", (ANY, ANY)).await;
        }
        let spec = ValidatingAdmissionPolicyBinding::new(object).spec();
        let Some(reference) = spec.param_ref().if_set() else { return Ok(()) };
        let policy = self.policies.value("", spec.policy_name().get());
        let verb = if reference.name().is_empty() { "list" } else { "get" };
        let target = (reference.namespace().get(), reference.name().get());
        self.require(attempt, *reference, kind_of(policy.as_ref()), verb, target).await
    }
}

fn kind_of(policy: Option<&Value>) -> ParamKind<'_> {
    policy.map_or_else(View::unset, ValidatingAdmissionPolicy::new).spec().param_kind()
}
