//! Turns what policies find into a denial, warnings and audit annotations.

use std::collections::{BTreeMap, HashSet};

use keelson_metrics::Counters;
use keelson_object::{Cause, Reason, Status, Value};
use keelson_registry::Attempt;

use super::rules::Finding;
use super::{Binding, Policy};
use crate::dynamic::ordered_json;
use crate::dynamic::subject::name_of;
use crate::plugin::{Verdict, forbid};

const FAILURE_ANNOTATION: &str = "validation.policy.admission.k8s.io/validation_failure";

pub(super) struct Tally<'a> {
    attempt: &'a Attempt<'a>,
    checks: &'a Counters<4>,
    /// The first.
    denial: Option<(Reason, String)>,
    /// Only the first is in the audit event.
    has_audited_failure: bool,
    /// Under each key, what the policy's bindings and parameters gave.
    annotations: BTreeMap<String, Vec<String>>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(attempt: &'a Attempt<'a>, checks: &'a Counters<4>) -> Self {
        Self { attempt, checks, denial: None, has_audited_failure: false, annotations: BTreeMap::new() }
    }

    /// A policy that cannot be evaluated at all denies, whatever its binding's actions are.
    pub(super) fn misconfigured(&mut self, policy: &Policy, binding: Option<&Binding>, why: &str) {
        if !policy.fails_open {
            let part = if binding.is_some() { "binding" } else { "policy" };
            self.deny(policy, binding, Reason::Invalid, &format!("failed to configure {part}: {why}"));
        }
    }

    pub(super) fn record(
        &mut self,
        policy: &Policy,
        binding: &Binding,
        findings: Result<Vec<Finding>, String>,
    ) {
        for finding in findings.unwrap_or_else(|message| vec![Finding::Error { index: 0, message }]) {
            self.count(policy, binding, &finding);
            match finding {
                Finding::Violation { index, reason, message } => {
                    self.act(policy, binding, index, reason, &message)
                }
                Finding::Error { .. } | Finding::AnnotationError(_) if policy.fails_open => {}
                Finding::Error { index, message } => {
                    self.act(policy, binding, index, Reason::Invalid, &message)
                }
                Finding::AnnotationError(message) => {
                    self.deny(policy, Some(binding), Reason::Invalid, &message)
                }
                Finding::Annotation { key, text } if self.attempt.request.audit.are_kept() => {
                    self.annotations.entry(format!("{}/{key}", policy.name)).or_default().push(text);
                }
                Finding::Annotation { .. } => {}
            }
        }
    }

    fn count(&self, policy: &Policy, binding: &Binding, finding: &Finding) {
        let count = |error_type, action: &str| {
            self.checks.with([&policy.name, &binding.name, error_type, &action.to_ascii_lowercase()]).inc();
        };
        match finding {
            Finding::Annotation { .. } => {}
            Finding::Violation { .. } => binding.actions.iter().for_each(|action| count("no_error", action)),
            _ if policy.fails_open => count("invalid_error", "allow"),
            Finding::Error { .. } => binding.actions.iter().for_each(|action| count("invalid_error", action)),
            Finding::AnnotationError(_) => count("invalid_error", "deny"),
        }
    }

    fn act(&mut self, policy: &Policy, binding: &Binding, index: usize, reason: Reason, message: &str) {
        let request = self.attempt.request;
        for action in &binding.actions {
            match action.as_str() {
                "Deny" => self.deny(policy, Some(binding), reason, message),
                "Warn" => request
                    .warnings
                    .add(format!("Validation failed for {}: {message}", title(policy, Some(binding)))),
                _ if request.audit.are_kept() && !self.has_audited_failure => {
                    self.has_audited_failure = true;
                    let failure = ordered_json([
                        ("message", message.into()),
                        ("policy", Value::from(&policy.name)),
                        ("binding", Value::from(&binding.name)),
                        ("expressionIndex", i64::try_from(index).ok().into()),
                        ("validationActions", binding.actions.clone().into()),
                    ]);
                    request.audit.add(FAILURE_ANNOTATION, format_args!("[{failure}]"));
                }
                _ => {}
            }
        }
    }

    fn deny(&mut self, policy: &Policy, binding: Option<&Binding>, reason: Reason, message: &str) {
        self.denial
            .get_or_insert_with(|| (reason, format!("{} denied request: {message}", title(policy, binding))));
    }

    pub(super) fn verdict(self, object: &Value) -> Verdict {
        for (key, texts) in &self.annotations {
            let mut seen = HashSet::new();
            let distinct: Vec<_> =
                texts.iter().map(String::as_str).filter(|text| seen.insert(*text)).collect();
            self.attempt.request.audit.add(key, distinct.join(", "));
        }
        let Some((reason, message)) = self.denial else { return Ok(()) };
        // It is worded as a 403, whatever its reason.
        let forbidden =
            forbid(&message).into_status(&Attempt { name: name_of(self.attempt), ..*self.attempt }, object);
        let mut status = Status::new(reason, &forbidden.message);
        *status.details_mut() = forbidden.details.clone().unwrap_or_default();
        Err(status.with_causes([Cause { message, ..Cause::default() }]).into())
    }
}

fn title(policy: &Policy, binding: Option<&Binding>) -> String {
    let binding = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
    format!("ValidatingAdmissionPolicy '{}'{binding}", policy.name)
}
