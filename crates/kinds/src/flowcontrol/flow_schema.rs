//! FlowSchemas: whose requests, for what, go to which priority level.

use keelson_types::flowcontrol::v1::{FlowSchema, FlowSchemaMut, PolicyRulesWithSubjects, Subject};
use keelson_types::view::{Json, ListOf, Text, View};

use super::{CATCH_ALL, EXEMPT, default_flow_schemas, validate_condition_types, validate_fixed_spec};
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns, or};
use crate::validation::{Errors, Verdict, dns_label, dns_subdomain, in_range, must};
use crate::{Context, Release};

const VERBS: &[&str] =
    &["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

pub(crate) struct FlowSchemas;

impl Kind for FlowSchemas {
    type Object = FlowSchemaMut;

    const COUNTS_GENERATIONS: bool = true;
    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("PriorityLevel", "Where its requests go.", |schema| schema
            .spec()
            .priority_level_configuration()
            .name()
            .to_string()),
        typed("MatchingPrecedence", "string", "The lowest that matches wins.", |schema| {
            schema.spec().matching_precedence().get().into()
        }),
        text("DistinguisherMethod", "What tells its flows apart.", |schema| {
            or(schema.spec().distinguisher_method().r#type(), "<none>")
        }),
        AGE,
        text("MissingPL", "Whether its priority level does not exist.", |schema| {
            let dangling =
                schema.status().conditions().iter().find(|condition| condition.r#type() == "Dangling");
            dangling.map_or("?", |condition| condition.status().get()).into()
        }),
    ];

    fn default(schema: &mut FlowSchemaMut) {
        schema.spec().ensure().matching_precedence().or_if_zero(1000);
    }

    fn validate(schema: FlowSchema<'_>, _: Option<FlowSchema<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let (name, spec) = (schema.metadata().name().get(), schema.spec());
        errors.check(spec.matching_precedence(), in_range(if name == EXEMPT { 1 } else { 2 }..=10_000));
        if spec.distinguisher_method().is_set() {
            errors.one_of(spec.distinguisher_method().r#type(), &["ByNamespace", "ByUser"]);
        }
        errors.require(spec.priority_level_configuration().name(), dns_subdomain);
        spec.rules().iter().for_each(|rule| validate_rule(rule, errors));
        if [EXEMPT, CATCH_ALL].contains(&name) {
            validate_fixed_spec(name, spec, default_flow_schemas(Release::NEWEST), errors);
        }
    }

    fn validate_status(schema: FlowSchema<'_>, _: FlowSchema<'_>, _: &Context<'_>, errors: &mut Errors) {
        validate_condition_types(
            schema.status().conditions().iter().map(|condition| condition.r#type()),
            errors,
        );
    }
}

fn validate_rule(rule: PolicyRulesWithSubjects<'_>, errors: &mut Errors) {
    errors.present(rule.subjects());
    rule.subjects().iter().for_each(|subject| validate_subject(subject, errors));
    if rule.resource_rules().is_empty() && rule.non_resource_rules().is_empty() {
        errors.required(rule, "must have resourceRules or nonResourceRules");
    }
    for rule in rule.resource_rules().iter() {
        validate_verbs(rule.verbs(), errors);
        names_some(rule.api_groups(), errors);
        names_some(rule.resources(), errors);
        let only_cluster_scope = rule.cluster_scope().get() && rule.namespaces().is_empty();
        if !only_cluster_scope && names_some(rule.namespaces(), errors) {
            errors.check_each(rule.namespaces(), dns_label);
        }
    }
    for rule in rule.non_resource_rules().iter() {
        validate_verbs(rule.verbs(), errors);
        if names_some(rule.non_resource_urls(), errors) {
            errors.check_each(rule.non_resource_urls(), path_pattern);
        }
    }
}

fn validate_subject(subject: Subject<'_>, errors: &mut Errors) {
    let account = subject.service_account();
    let members = [
        ("Group", subject.group().cast::<Json>(), subject.group().name()),
        ("ServiceAccount", account.cast(), account.name()),
        ("User", subject.user().cast(), subject.user().name()),
    ];
    if !errors.one_of(subject.kind(), &members.map(|(kind, ..)| kind)) {
        return;
    }
    for (kind, member, name) in members {
        match (subject.kind() == kind, member.is_set()) {
            (true, true) => _ = errors.present(name),
            (true, false) => errors.required(member, format!("must be set when kind is {kind}")),
            (false, true) => errors.forbidden(member, format!("may be set only when kind is {kind}")),
            (false, false) => {}
        }
    }
    if subject.kind() == "ServiceAccount" && account.is_set() {
        errors.require(account.namespace(), dns_label);
        if account.name() != "*" {
            errors.check_unless_blank(account.name(), dns_subdomain);
        }
    }
}

fn validate_verbs<'a>(verbs: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    if names_some(verbs, errors) && verbs.strings().any(|verb| !VERBS.contains(&verb)) {
        errors.unsupported(verbs, VERBS);
    }
}

/// The list must be `*` alone, or some names. Says whether it is the latter.
fn names_some<'a>(list: ListOf<'a, Text<'a>>, errors: &mut Errors) -> bool {
    if list.contains("*") && list.len() > 1 {
        errors.invalid(list, "may hold nothing else beside \"*\"");
    }
    errors.present(list) && !list.contains("*")
}

fn path_pattern(path: &str) -> Verdict {
    must(path.starts_with('/'), "must start with a slash")?;
    must(!path.contains(' ') && !path.contains("//"), "must not hold a space or a double slash")?;
    must(!path.strip_suffix("/*").unwrap_or(path).contains('*'), "may have \"*\" only as its last segment")
}
