//! The rules of a Pod's spec as a whole. Each larger topic has a file beside this one.

use keelson_types::core::v1::{PodSpec, PreemptionPolicy, RestartPolicy};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

use super::tolerance::Tolerated;
use super::{containers, dns, resources, scheduling, security, volumes, windows};
use crate::validation::{Errors, dns_label, dns_subdomain, in_range, qualified_name};
use crate::{Context, Policy};

/// What the rules need to know beyond the spec itself.
pub(super) struct Setting<'a> {
    /// The metadata of the Pod. A template has none: it is held to less, as a controller may complete it.
    pub(super) pod: Option<ObjectMeta<'a>>,
    pub(super) policy: &'a Policy,
    pub(super) tolerated: Tolerated,
}

impl<'a> Setting<'a> {
    /// `old` is unset in a create.
    pub(super) fn new(pod: Option<ObjectMeta<'a>>, old: PodSpec<'_>, context: &Context<'a>) -> Self {
        Self { pod, policy: context.policy, tolerated: Tolerated::by(old) }
    }
}

pub(super) fn validate(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let volumes = volumes::validate(spec, setting, errors);
    containers::validate(spec, &volumes, setting, errors);
    resources::validate(spec, setting, errors);
    scheduling::validate(spec, &setting.tolerated, errors);
    security::validate(spec, setting, errors);
    windows::validate(spec, setting, errors);
    dns::validate(spec, errors);

    errors.require_one_of(spec.restart_policy(), RestartPolicy::VALUES);
    errors.check_if_set(spec.active_deadline_seconds(), in_range(1..=i32::MAX.into()));
    errors.check_unless_blank(spec.service_account_name(), dns_subdomain);
    errors.check_unless_blank(spec.node_name(), dns_subdomain);
    errors.check_unless_blank(spec.priority_class_name(), dns_subdomain);
    errors.check_if_set(spec.runtime_class_name(), dns_subdomain);
    errors.check_unless_blank(spec.hostname(), dns_label);
    errors.check_unless_blank(spec.subdomain(), dns_label);
    if let Some(policy) = spec.preemption_policy().if_set() {
        errors.require_one_of(policy, PreemptionPolicy::VALUES);
    }
    for gate in spec.readiness_gates().iter() {
        errors.check(gate.condition_type(), qualified_name);
    }
}
