//! MutatingAdmissionPolicy and its binding. They are stored, and do nothing while their gate is off.

use keelson_types::admissionregistration::v1::{FailurePolicyType, MatchResourcesMut};
use keelson_types::admissionregistration::v1beta1::{
    self as beta, MatchResources, MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding,
    MutatingAdmissionPolicyBindingMut, MutatingAdmissionPolicyMut, Mutation,
};
use keelson_types::view::{Editor, View};

use super::{AdmissionCompiler, binding, matching, policy};
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, count};
use crate::validation::{Errors, Place, dns_subdomain};

pub(crate) struct MutatingPolicies;

impl Kind for MutatingPolicies {
    type Object = MutatingAdmissionPolicyMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        typed("Mutations", "integer", "How many mutations it has.", |policy| count(
            policy.spec().mutations().len()
        )),
        text("ParamKind", "The kind of its parameters.", |it| policy::parameter_kind(
            it.spec().param_kind().cast()
        )),
        AGE,
    ];

    fn default(policy: &mut MutatingAdmissionPolicyMut) {
        let spec = policy.spec().ensure();
        spec.failure_policy().or_default("Fail");
        spec.match_constraints().get().into_iter().for_each(default_resources);
    }

    fn validate(
        mutating: MutatingAdmissionPolicy<'_>,
        _: Option<MutatingAdmissionPolicy<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = mutating.spec();
        errors.one_of(spec.failure_policy(), FailurePolicyType::VALUES);
        if let Some(kind) = spec.param_kind().if_set() {
            policy::validate_parameter_kind(kind.cast(), errors);
        }
        if errors.set(spec.match_constraints()) {
            validate_resources(spec.match_constraints(), errors);
            errors.present(spec.match_constraints().resource_rules());
        }
        let compiler = AdmissionCompiler::new(spec.param_kind().is_set());
        matching::validate_conditions(spec.match_conditions().cast(), &compiler, errors);
        // These may build objects, for which our CEL has no syntax, so they are not compiled.
        for variable in spec.variables().iter() {
            errors.require(variable.name(), policy::cel_identifier);
            errors.present(variable.expression());
        }
        errors.present(spec.mutations());
        spec.mutations().iter().for_each(|mutation| validate_mutation(mutation, errors));
        errors.require_one_of(spec.reinvocation_policy(), &["IfNeeded", "Never"]);
    }
}

fn validate_mutation(mutation: Mutation<'_>, errors: &mut Errors) {
    let (configuration, patch) = (mutation.apply_configuration(), mutation.json_patch());
    match mutation.patch_type().get() {
        "ApplyConfiguration" => {
            if errors.set(configuration) {
                errors.present(configuration.expression());
            }
            if patch.is_set() {
                errors.invalid(patch, "must not be specified when patchType is ApplyConfiguration");
            }
        }
        "JSONPatch" => {
            if errors.set(patch) {
                errors.present(patch.expression());
            }
            if configuration.is_set() {
                errors.invalid(configuration, "must not be specified when patchType is JSONPatch");
            }
        }
        _ => _ = errors.require_one_of(mutation.patch_type(), &["ApplyConfiguration", "JSONPatch"]),
    }
}

pub(crate) struct MutatingPolicyBindings;

impl Kind for MutatingPolicyBindings {
    type Object = MutatingAdmissionPolicyBindingMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("PolicyName", "The policy that it binds.", |it| it.spec().policy_name().to_string()),
        text("ParamRef", "The parameters that it gives the policy.", |it| binding::parameters(
            it.spec().param_ref().cast()
        )),
        AGE,
    ];

    fn default(binding: &mut MutatingAdmissionPolicyBindingMut) {
        binding.spec().ensure().match_resources().get().into_iter().for_each(default_resources);
    }

    fn validate(
        mutating: MutatingAdmissionPolicyBinding<'_>,
        _: Option<MutatingAdmissionPolicyBinding<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = mutating.spec();
        errors.require(spec.policy_name(), dns_subdomain);
        if let Some(reference) = spec.param_ref().if_set() {
            binding::validate_reference(reference.cast(), errors);
        }
        validate_resources(spec.match_resources(), errors);
    }
}

fn default_resources(resources: &mut beta::MatchResourcesMut) {
    matching::default_resources(MatchResourcesMut::new(resources.as_mut()));
}

/// What is deleted cannot be changed.
fn validate_resources(resources: MatchResources<'_>, errors: &mut Errors) {
    matching::validate_resources(resources.cast(), errors);
    let rules = resources.resource_rules();
    if rules.iter().any(|rule| rule.operations().contains("DELETE")) {
        errors.unsupported(
            rules.with_child("operations").showing("DELETE"),
            &["*", "CONNECT", "CREATE", "UPDATE"],
        );
    }
}
