//! ValidatingAdmissionPolicy: judges a request by each policy that is bound to it.

mod binding;
mod rules;
mod tally;

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::Authorizer;
use keelson_kinds::Resource;
use keelson_metrics::Counters;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Attempt, Objects};
use keelson_types::admissionregistration::v1::ValidatingAdmissionPolicy;
use keelson_types::view::View;

use self::binding::Binding;
use self::rules::Rules;
use self::tally::Tally;
use super::configurations::{Configuration, Configurations};
use super::evaluation::{Compiled, Evaluator, Inputs};
use super::matching::Criteria;
use super::subject::{Subjects, stored_namespace};
use crate::meters;
use crate::plugin::{Phase, Plugin, Setup, Verdict, target};

const POLICIES: &str = "validatingadmissionpolicies";
const BINDINGS: &str = "validatingadmissionpolicybindings";

pub(crate) struct Policies {
    objects: Objects,
    authorizer: Arc<Authorizer>,
    policies: Configurations<Policy>,
    bindings: Configurations<Binding>,
    checks: Counters<4>,
}

struct Policy {
    name: Str,
    criteria: Criteria,
    fails_open: bool,
    /// An `apiVersion` and a `kind`.
    parameter_kind: Option<(Str, Str)>,
    spec: Value,
    rules: Compiled<Rules>,
}

/// One request on its way through the policies.
struct Trial<'a> {
    objects: &'a Objects,
    attempt: &'a Attempt<'a>,
    subjects: Subjects<'a>,
    evaluator: Evaluator<'a>,
    tally: Tally<'a>,
}

impl Policies {
    pub(crate) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
        Box::new(Self {
            objects: setup.objects.clone(),
            authorizer: setup.authorizer.clone(),
            policies: Configurations::observe(setup.objects, POLICIES, ()),
            bindings: Configurations::observe(setup.objects, BINDINGS, ()),
            checks: meters::policy_checks(setup.objects.metrics()),
        })
    }
}

/// A policy can always be removed, and cannot break authentication or authorization.
fn is_exempt(attempt: &Attempt<'_>) -> bool {
    matches!(
        target(attempt),
        (super::GROUP, POLICIES | BINDINGS, _) | ("authentication.k8s.io" | "authorization.k8s.io", ..)
    )
}

#[async_trait]
impl Plugin for Policies {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        let applies = |policy: &Arc<Policy>| policy.criteria.version(&self.objects, attempt).is_some();
        phase == Phase::Validating && self.policies.peek().all().iter().any(applies) && !is_exempt(attempt)
    }

    fn sees_connections(&self) -> bool {
        true
    }

    /// A denial does not stop the others, which may have warnings and audit annotations to add.
    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let (objects, policies, bindings) =
            (&self.objects, self.policies.snapshot(), self.bindings.snapshot());
        let mut trial = Trial {
            objects,
            attempt,
            subjects: Subjects::new(objects, attempt, object),
            evaluator: Evaluator::new(&self.authorizer, attempt),
            tally: Tally::new(attempt, &self.checks),
        };
        for policy in policies.all() {
            let Some(version) = policy.criteria.version(objects, attempt) else { continue };
            let bindings = bindings.ranked(&policy.name);
            match (!bindings.is_empty()).then(|| trial.is_concerned(policy)) {
                None | Some(Ok(false)) => {}
                Some(Err(why)) => trial.tally.misconfigured(policy, None, &why),
                Some(Ok(true)) => {
                    for binding in bindings {
                        if let Err(why) = trial.enforce(policy, binding, &version).await {
                            trial.tally.misconfigured(policy, Some(binding), &why);
                        }
                    }
                }
            }
        }
        trial.tally.verdict(object)
    }
}

impl Trial<'_> {
    fn is_concerned(&self, policy: &Policy) -> Result<bool, String> {
        let is_selected =
            policy.criteria.selects(self.objects, self.attempt, self.subjects.object()).map_err(words)?;
        Ok(is_selected && policy.parameter_resource(self.objects).map(|_| true)?)
    }

    async fn enforce(
        &mut self,
        policy: &Policy,
        binding: &Binding,
        version: &Arc<Resource>,
    ) -> Result<(), String> {
        let (objects, attempt) = (self.objects, self.attempt);
        if binding.criteria.version(objects, attempt).is_none()
            || !binding.criteria.selects(objects, attempt, self.subjects.object()).map_err(words)?
        {
            return Ok(());
        }
        let rules = policy.rules.get(|| Rules::compile(View::new(&policy.spec))).await?;
        let namespace = Some(&attempt.request.namespace).filter(|name| !name.is_empty());
        let namespace = namespace.map(|name| stored_namespace(objects, name)).transpose().map_err(words)?;
        let resource = policy.parameter_resource(objects)?;
        for parameters in &binding.parameters(objects, resource.as_ref(), attempt).await? {
            let subject = self.subjects.in_version(version.clone()).await.map_err(words)?;
            let findings = match rules.conditions.hold(&mut self.evaluator, &subject, parameters).await {
                Ok(false) => continue,
                Ok(true) => {
                    let (namespace, variables) = (namespace.as_ref(), &rules.variables);
                    let inputs = Inputs { subject: &subject, parameters, namespace, variables };
                    self.evaluator.run(&inputs, |bindings| rules.evaluate(bindings)).await
                }
                Err(why) => Err(why),
            };
            self.tally.record(policy, binding, findings);
        }
        Ok(())
    }
}

fn words(status: Status) -> String {
    status.message.clone()
}

impl Configuration for Policy {
    type Context = ();

    fn read(object: &Value, (): &()) -> Self {
        let policy = ValidatingAdmissionPolicy::new(object);
        let (spec, kind) = (policy.spec(), policy.spec().param_kind().if_set());
        Self {
            name: policy.metadata().name().get().into(),
            criteria: Criteria::of_policy(spec.match_constraints()),
            fails_open: spec.failure_policy() == "Ignore",
            parameter_kind: kind.map(|kind| (kind.api_version().get().into(), kind.kind().get().into())),
            spec: spec.value().cloned().unwrap_or_default(),
            rules: Compiled::new(),
        }
    }
}

impl Policy {
    /// Sought at every use, because a custom resource may be defined after the policy, or change.
    fn parameter_resource(&self, objects: &Objects) -> Result<Option<Arc<Resource>>, String> {
        let find = |(api_version, kind): &(Str, Str)| {
            let resource = objects.catalog().for_kind(api_version, kind);
            resource.ok_or_else(|| {
                format!("failed to find resource referenced by paramKind: '{api_version}, Kind={kind}'")
            })
        };
        self.parameter_kind.as_ref().map(find).transpose()
    }
}
