//! Choosing nodes by their labels and names.

use keelson_object::names::label_value;
use keelson_types::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm};
use keelson_types::view::Text;

use crate::validation::{Errors, Warnings, dns_subdomain, qualified_name};

/// `tolerate_values` is for an object that was stored with a bad value, as [`has_bad_value`] tells.
pub(crate) fn validate_node_selector(selector: NodeSelector<'_>, tolerate_values: bool, errors: &mut Errors) {
    errors.present(selector.node_selector_terms());
    selector.node_selector_terms().iter().for_each(|term| validate_term(term, tolerate_values, errors));
}

pub(crate) fn has_bad_value(selector: NodeSelector<'_>) -> bool {
    let expressions = selector.node_selector_terms().iter().flat_map(|term| term.match_expressions().iter());
    expressions.flat_map(|expression| expression.values().strings()).any(|value| label_value(value).is_err())
}

pub(crate) fn validate_term(term: NodeSelectorTerm<'_>, tolerate_values: bool, errors: &mut Errors) {
    for expression in term.match_expressions().iter() {
        validate_operands(expression, errors);
        errors.check(expression.key(), qualified_name);
        if !tolerate_values {
            errors.check_each(expression.values(), label_value);
        }
    }
    for field in term.match_fields().iter() {
        if !matches!(field.operator().get(), "In" | "NotIn") {
            errors.invalid(field.operator(), "must be 'In' or 'NotIn'");
        } else if field.values().len() != 1 {
            errors.required(field.values(), "must have exactly one value");
        }
        if field.key() == "metadata.name" {
            errors.check_each(field.values(), dns_subdomain);
        } else {
            errors.invalid(field.key(), "must be 'metadata.name'");
        }
    }
}

fn validate_operands(expression: NodeSelectorRequirement<'_>, errors: &mut Errors) {
    let values = expression.values();
    match (expression.operator().get(), values.len()) {
        ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) | ("Gt" | "Lt", 1) => {}
        ("In" | "NotIn", _) => errors.required(values, "'In' and 'NotIn' need at least one value"),
        ("Gt" | "Lt", _) => {
            errors.required(values, "must have exactly one value when `operator` is 'Gt' or 'Lt'")
        }
        ("Exists" | "DoesNotExist", _) => {
            errors.forbidden(values, "'Exists' and 'DoesNotExist' take no values");
        }
        _ => errors.invalid(expression.operator(), "not a valid selector operator"),
    }
}

/// What to tell a client that selects nodes by a label which they no longer get.
pub(crate) fn label_deprecation(label: &str) -> Option<&'static str> {
    Some(match label {
        "beta.kubernetes.io/arch" => r#"deprecated since v1.14; use "kubernetes.io/arch" instead"#,
        "beta.kubernetes.io/os" => r#"deprecated since v1.14; use "kubernetes.io/os" instead"#,
        "beta.kubernetes.io/instance-type" => {
            r#"deprecated since v1.17; use "node.kubernetes.io/instance-type" instead"#
        }
        "failure-domain.beta.kubernetes.io/region" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/region" instead"#
        }
        "failure-domain.beta.kubernetes.io/zone" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/zone" instead"#
        }
        "app.kubernetes.io/created-by" => "deprecated since v1.9",
        "scheduler.alpha.kubernetes.io/preferAvoidPods" => {
            "deprecated since v1.22; use Taints and Tolerations instead"
        }
        "node-role.kubernetes.io/master" => r#"use "node-role.kubernetes.io/control-plane" instead"#,
        _ => return None,
    })
}

impl Warnings {
    /// Warns if the field names a deprecated node label.
    pub(crate) fn node_label(&mut self, key: Text<'_>) {
        if let Some(advice) = label_deprecation(key.get()) {
            self.at(key, format_args!("{key} is {advice}"));
        }
    }

    pub(crate) fn node_selector(&mut self, selector: NodeSelector<'_>) {
        let expressions =
            selector.node_selector_terms().iter().flat_map(|term| term.match_expressions().iter());
        expressions.for_each(|expression| self.node_label(expression.key()));
    }
}
