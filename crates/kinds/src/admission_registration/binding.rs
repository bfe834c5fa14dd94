//! ValidatingAdmissionPolicyBinding.

use keelson_types::admissionregistration::v1::{
    ParamRef, ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingMut, ValidationAction,
};
use keelson_types::meta::v1::LabelSelector;
use keelson_types::view::View;

use super::matching;
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, UNSET, columns, join, or};
use crate::validation::labels::validate_selector;
use crate::validation::{Errors, dns_subdomain, path_segment};

pub(crate) struct PolicyBindings;

impl Kind for PolicyBindings {
    type Object = ValidatingAdmissionPolicyBindingMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("PolicyName", "The policy that it binds.", |binding| binding.spec().policy_name().to_string()),
        text("ParamRef", "The parameters that it gives the policy.", |binding| parameters(
            binding.spec().param_ref()
        )),
        AGE,
    ];

    fn default(binding: &mut ValidatingAdmissionPolicyBindingMut) {
        binding.spec().ensure().match_resources().get().into_iter().for_each(matching::default_resources);
    }

    fn validate(
        binding: ValidatingAdmissionPolicyBinding<'_>,
        _: Option<ValidatingAdmissionPolicyBinding<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = binding.spec();
        errors.require(spec.policy_name(), dns_subdomain);
        if let Some(reference) = spec.param_ref().if_set() {
            validate_reference(reference, errors);
        }
        matching::validate_resources(spec.match_resources(), errors);

        let actions = spec.validation_actions();
        errors.present(actions);
        actions.iter().for_each(|action| _ = errors.one_of(action, ValidationAction::VALUES));
        errors.distinct(actions.iter());
        if actions.contains("Deny") && actions.contains("Warn") {
            errors.invalid(actions, "must not contain both Deny and Warn");
        }
    }
}

pub(super) fn validate_reference(reference: ParamRef<'_>, errors: &mut Errors) {
    const EXCLUSIVE: &str = "name and selector are mutually exclusive";
    let (name, selector) = (reference.name(), reference.selector());
    errors.check(name, path_segment);
    validate_selector(selector, errors);
    match (!name.is_empty(), selector.is_set()) {
        (true, true) => {
            errors.forbidden(name, EXCLUSIVE);
            errors.forbidden(selector, EXCLUSIVE);
        }
        (false, false) => errors.required(reference, "one of name or selector must be specified"),
        _ => {}
    }
    errors.require_one_of(reference.parameter_not_found_action(), &["Deny", "Allow"]);
}

pub(super) fn parameters(reference: ParamRef<'_>) -> String {
    match (reference.name().non_empty(), reference.selector().if_set()) {
        (Some(name), _) => format!("{}/{name}", or(reference.namespace(), "*")),
        (None, Some(selector)) => as_go_struct(selector),
        (None, None) => UNSET.to_owned(),
    }
}

/// This column alone shows a selector as Go prints it.
fn as_go_struct(selector: LabelSelector<'_>) -> String {
    let labels = selector.match_labels().strings().map(|(key, value)| format!("{key}: {value},"));
    let requirements = selector.match_expressions().iter().map(|it| {
        let values = join(it.values().strings(), " ");
        format!("LabelSelectorRequirement{{Key:{},Operator:{},Values:[{values}],}},", it.key(), it.operator())
    });
    format!(
        "&LabelSelector{{MatchLabels:map[string]string{{{}}},MatchExpressions:[]LabelSelectorRequirement{{{}}},}}",
        join(labels, ""),
        join(requirements, ""),
    )
}
