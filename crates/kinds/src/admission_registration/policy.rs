//! ValidatingAdmissionPolicy.

use keelson_types::admissionregistration::v1::{
    FailurePolicyType, ParamKind, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyMut, Validation,
};
use keelson_types::view::View;

use super::{AdmissionCompiler, Purpose, matching};
use crate::Context;
use crate::json_path::JsonPath;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, UNSET, columns, count};
use crate::validation::conditions::validate_conditions;
use crate::validation::{Errors, Verdict, c_identifier, dns_subdomain, dns1035_label, must, qualified_name};

const RESERVED_WORDS: &str = "as break const continue else false for function if import in let loop namespace null package return true var void while";

pub(crate) struct Policies;

impl Kind for Policies {
    type Object = ValidatingAdmissionPolicyMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;
    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        typed("Validations", "integer", "How many validations it has.", |policy| count(
            policy.spec().validations().len()
        )),
        text("ParamKind", "The kind of its parameters.", |policy| parameter_kind(policy.spec().param_kind())),
        AGE,
    ];

    fn default(policy: &mut ValidatingAdmissionPolicyMut) {
        let spec = policy.spec().ensure();
        spec.failure_policy().or_default("Fail");
        spec.match_constraints().get().into_iter().for_each(matching::default_resources);
    }

    fn validate(
        policy: ValidatingAdmissionPolicy<'_>,
        old: Option<ValidatingAdmissionPolicy<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = policy.spec();
        errors.one_of(spec.failure_policy(), FailurePolicyType::VALUES);
        if let Some(kind) = spec.param_kind().if_set() {
            validate_parameter_kind(kind, errors);
        }
        if errors.set(spec.match_constraints()) {
            matching::validate_resources(spec.match_constraints(), errors);
            errors.present(spec.match_constraints().resource_rules());
        }
        let stored = old.and_then(|old| old.spec().value());
        let mut compiler = AdmissionCompiler::for_write(spec.param_kind().is_set(), context, stored);
        let keeps_conditions = old.map(|old| old.spec()).is_some_and(|old| {
            old.param_kind().same_as(&spec.param_kind())
                && old.match_conditions().same_as(&spec.match_conditions())
        });
        if !keeps_conditions {
            matching::validate_conditions(spec.match_conditions(), &compiler, errors);
        }
        for variable in spec.variables().iter() {
            match variable.name().get().trim() {
                "" => errors.required(variable.name(), ""),
                _ => _ = errors.check(variable.name(), cel_identifier),
            }
            compiler.validate_variable(variable.name().get(), variable.expression(), errors);
        }
        if spec.validations().is_empty() && spec.audit_annotations().is_empty() {
            const EITHER: &str = "validations or auditAnnotations must contain at least one item";
            errors.required(spec.validations(), EITHER);
            errors.required(spec.audit_annotations(), EITHER);
        }
        spec.validations().iter().for_each(|validation| validate_validation(validation, &compiler, errors));
        validate_audit_annotations(policy, &compiler, errors);
    }

    fn validate_status(
        policy: ValidatingAdmissionPolicy<'_>,
        _: ValidatingAdmissionPolicy<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        for warning in policy.status().type_checking().expression_warnings().iter() {
            errors.present(warning.warning());
            match warning.field_ref().get().trim() {
                "" => errors.required(warning.field_ref(), ""),
                path => {
                    _ = errors.report(
                        warning.field_ref(),
                        JsonPath::parse(path).map(drop).ok_or("must be a valid JSONPath"),
                    )
                }
            }
        }
        validate_conditions(policy.status().conditions(), errors);
    }
}

pub(super) fn parameter_kind(kind: ParamKind<'_>) -> String {
    kind.if_set().map_or_else(|| UNSET.to_owned(), |kind| format!("{}/{}", kind.api_version(), kind.kind()))
}

pub(super) fn validate_parameter_kind(kind: ParamKind<'_>, errors: &mut Errors) {
    errors.require(kind.api_version(), |api_version| {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if group.is_empty() { Ok(()) } else { dns_subdomain(group) }.and(dns1035_label(version))
    });
    errors.require(kind.kind(), |kind| dns1035_label(&kind.to_lowercase()));
}

fn validate_validation(validation: Validation<'_>, compiler: &AdmissionCompiler, errors: &mut Errors) {
    compiler.validate(validation.expression(), Purpose::Validation, errors);
    if !validation.message_expression().is_empty() {
        compiler.validate(validation.message_expression(), Purpose::Message, errors);
    }
    errors.check_unless_blank(validation.message(), |message| {
        must(!message.trim().is_empty(), "must be non-empty if specified")?;
        must(!message.trim().contains(['\n', '\r']), "must not contain line breaks")
    });
    errors.one_of_if_set(validation.reason(), &["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

/// An audit event has each of them under the policy's name, as `name/key`.
fn validate_audit_annotations(
    policy: ValidatingAdmissionPolicy<'_>,
    compiler: &AdmissionCompiler,
    errors: &mut Errors,
) {
    let (name, annotations) = (policy.metadata().name().get(), policy.spec().audit_annotations());
    errors.check(annotations, |all| must(all.len() <= 20, "must not have more than 20 auditAnnotations"));
    let prefix = dns_subdomain(name).map_err(|_| "requires a valid metadata.name");
    for annotation in annotations.iter() {
        errors.check(annotation.key(), |key| {
            prefix.and(must(!key.contains('/'), "may not contain '/'")).and(qualified_name(key))
        });
        compiler.validate(annotation.value_expression(), Purpose::AuditAnnotation, errors);
    }
    errors.distinct(annotations.iter().map(|annotation| annotation.key()));
}

pub(super) fn cel_identifier(name: &str) -> Verdict {
    c_identifier(name)?;
    must(!RESERVED_WORDS.split(' ').any(|word| word == name), "must not be a reserved word of CEL")
}
