//! A definition in one of the Kubernetes project's own groups must say where it was approved.

use keelson_cel::formats::is_uri;
use keelson_object::Value;
use keelson_types::apiextensions::v1::CustomResourceDefinition as Definition;
use keelson_types::view::View;

use crate::validation::Errors;

const ANNOTATION: &str = "api-approved.kubernetes.io";

/// What a definition's `api-approved.kubernetes.io` annotation says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    Missing,
    Invalid,
    /// It starts with `unapproved`.
    Bypassed,
    /// It is a URL.
    Approved,
}

pub fn is_protected_group(group: &str) -> bool {
    let subdomain = |domain| group.strip_suffix(domain);
    subdomain("k8s.io")
        .or(subdomain("kubernetes.io"))
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn api_approval(definition: &Value) -> Approval {
    approval(Definition::new(definition))
}

fn approval(definition: Definition<'_>) -> Approval {
    let has_host = |(scheme, rest): (&str, &str)| {
        !scheme.contains('/') && !rest.is_empty() && !rest.starts_with(['/', '?'])
    };
    match definition.metadata().annotations().at(ANNOTATION).get() {
        "" => Approval::Missing,
        text if text.starts_with("unapproved") => Approval::Bypassed,
        text if is_uri(text) && text.split_once("://").is_some_and(has_host) => Approval::Approved,
        _ => Approval::Invalid,
    }
}

pub(super) fn validate(definition: Definition<'_>, old: Option<Definition<'_>>, errors: &mut Errors) {
    let state = approval(definition);
    if !is_protected_group(definition.spec().group().get()) || old.map(approval) == Some(state) {
        return;
    }
    let annotation = definition.metadata().annotations().at(ANNOTATION);
    let rule = r#"protected groups must have approval annotation, with a URL or a reason that starts with "unapproved""#;
    match state {
        Approval::Missing => errors.required(annotation, rule),
        Approval::Invalid => errors.invalid(annotation, rule),
        Approval::Bypassed | Approval::Approved => {}
    }
}
