//! Checks a namespace's Pod Security labels, and tells which of its Pods a stricter one would refuse.

use std::collections::HashMap;

use keelson_object::{Status, Value};
use keelson_registry::{Attempt, metadata};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::view::View;

use super::PodSecurity;
use super::offenders::{listed, plural};
use super::policy::{LABELS, PREFIX, Policy, Standard};
use super::standards::violations;
use crate::plugin::Verdict;

impl PodSecurity {
    pub(super) async fn check_namespace(&self, attempt: &Attempt<'_>, namespace: &Value) -> Verdict {
        let read = |namespace| self.defaults.with_labels(|key| metadata(namespace).labels().get(key));
        let ((policy, errors), old) = (read(namespace), attempt.old.map(read));
        if !errors.is_empty() && old.as_ref().is_none_or(|(_, old_errors)| *old_errors != errors) {
            return Err(
                Status::invalid(attempt.request.resource.qualified_kind(), attempt.name, &errors).into()
            );
        }

        let enforced = policy.enforce;
        let may_refuse_more = |old: Standard| {
            !enforced.allows_all() && (enforced.version != old.version || enforced.level > old.level)
        };
        if old.is_some_and(|(old, _)| !may_refuse_more(old.enforce)) {
            return Ok(());
        }
        if self.exempt_namespaces.contains(attempt.name) {
            self.warn_of_exemption(attempt, namespace, policy);
        } else if attempt.old.is_some() {
            self.warn_of_existing_pods(attempt, enforced).await;
        }
        Ok(())
    }

    fn warn_of_exemption(&self, attempt: &Attempt<'_>, namespace: &Value, mut policy: Policy) {
        if [Policy::default(), self.defaults.in_effect()].contains(&policy.in_effect()) {
            return;
        }
        let labels = metadata(namespace).labels();
        let modes = policy.modes().into_iter().zip(LABELS);
        let asked = modes.filter(|(standard, keys)| {
            !standard.allows_all() && keys.iter().any(|key| labels.contains_key(key))
        });
        let asked = listed(
            asked.map(|(standard, [key, _])| format!("{}={standard}", key.trim_start_matches(PREFIX))),
        );
        let name = attempt.name;
        let warning = format!(
            "namespace {name:?} is exempt from Pod Security, and the policy ({asked}) will be ignored"
        );
        attempt.request.warnings.add(warning);
    }

    /// One warning for each set of broken rules, with the first Pod that breaks it.
    async fn warn_of_existing_pods(&self, attempt: &Attempt<'_>, standard: Standard) {
        let mut groups = HashMap::new();
        for stored in self.pods.in_namespace(attempt.name) {
            tokio::task::coop::consume_budget().await;
            let pod = stored.to_value();
            let pod = PodTemplateSpec::new(&pod);
            let rules: Vec<_> =
                violations(pod, standard, self.release).iter().map(|violation| violation.rule).collect();
            if !rules.is_empty() && !self.has_exempt_runtime(pod) {
                groups.entry(rules).and_modify(|(_, others)| *others += 1).or_insert((stored, 0));
            }
        }
        if groups.is_empty() {
            return;
        }

        let (warnings, name) = (&attempt.request.warnings, attempt.name);
        warnings.add(format!(
            "existing pods in namespace {name:?} violate the new PodSecurity enforce level \"{standard}\""
        ));
        let lines = groups.into_iter().map(|(rules, (first, others))| match others {
            0 => format!("{}: {}", first.name(), listed(rules)),
            _ => {
                format!("{} (and {others} other {}): {}", first.name(), plural("pod", others), listed(rules))
            }
        });
        let mut lines: Vec<_> = lines.collect();
        lines.sort_unstable();
        lines.into_iter().for_each(|line| warnings.add(line));
    }
}
