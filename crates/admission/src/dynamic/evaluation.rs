//! Runs the CEL of a webhook or a policy on one request.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use keelson_auth::{Access, Authorizer, ResourceAccess, Target, account_groups, account_username};
use keelson_cel::{AccessCheck, Bindings, Budget, Decision, Definition, EvalError, Program};
use keelson_kinds::{AdmissionCompiler, Purpose};
use keelson_object::{Str, Value};
use keelson_registry::{Attempt, Stored, UserInfo, paced};
use keelson_types::admissionregistration::v1::MatchCondition;
use keelson_types::view::ListOf;

use super::subject::{Subject, name_of, namespace_of};

/// After this much evaluation, other requests get their turn.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// What is compiled when a request first needs it.
pub(super) struct Compiled<T>(OnceLock<Result<T, String>>);

impl<T> Compiled<T> {
    pub(super) fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Requests that come at once may each compile it: waiting for another would hold a worker.
    pub(super) async fn get(&self, compile: impl Fn() -> Result<T, String>) -> Result<&T, String> {
        let compiled = match self.0.get() {
            Some(compiled) => compiled,
            None => {
                let compiled = paced(compile).await;
                self.0.get_or_init(|| compiled)
            }
        };
        compiled.as_ref().map_err(String::clone)
    }
}

pub(super) struct Expression {
    pub(super) source: Str,
    pub(super) program: Program,
}

impl Expression {
    pub(super) fn compile(
        compiler: &AdmissionCompiler,
        source: &str,
        purpose: Purpose,
    ) -> Result<Self, String> {
        let source = source.trim();
        Ok(Self { source: source.into(), program: compiler.compile(source, purpose)? })
    }

    /// Running out of budget ends the whole evaluation, and is the outer error. Any other is this expression's own.
    pub(super) fn outcome<T>(&self, result: Result<T, EvalError>) -> Result<Result<T, String>, String> {
        match result {
            Err(error @ EvalError::OutOfBudget) => Err(error.to_string()),
            result => {
                Ok(result.map_err(|error| format!("expression '{}' resulted in error: {error}", self.source)))
            }
        }
    }
}

/// `matchConditions`.
pub(super) struct Conditions(Vec<Expression>);

impl Conditions {
    pub(super) fn compile<'a>(
        compiler: &AdmissionCompiler,
        given: ListOf<'a, MatchCondition<'a>>,
    ) -> Result<Self, String> {
        let compile = |it: MatchCondition<'_>| {
            Expression::compile(compiler, it.expression().get(), Purpose::MatchCondition)
        };
        given.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// One that is false settles it, even if others fail.
    pub(super) async fn hold(
        &self,
        evaluator: &mut Evaluator<'_>,
        subject: &Subject<'_>,
        parameters: &Value,
    ) -> Result<bool, String> {
        if self.0.is_empty() {
            return Ok(true);
        }
        let test = |bindings: &Bindings<'_>| {
            let (mut budget, mut errors) = (Budget::for_match_conditions(), Vec::new());
            for condition in &self.0 {
                match condition.outcome(condition.program.test(bindings, &mut budget))? {
                    Ok(true) => {}
                    Ok(false) => return Ok(false),
                    Err(error) => errors.push(error),
                }
            }
            if errors.is_empty() { Ok(true) } else { Err(errors.join(", ")) }
        };
        evaluator.run(&Inputs { subject, parameters, namespace: None, variables: &[] }, test).await
    }
}

pub(super) struct Inputs<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) parameters: &'a Value,
    pub(super) namespace: Option<&'a Stored>,
    pub(super) variables: &'a [Definition],
}

/// Lasts for one request, and asks the authorizer each question once.
pub(super) struct Evaluator<'a> {
    authorizer: &'a Authorizer,
    attempt: &'a Attempt<'a>,
    answers: HashMap<AccessCheck, Decision>,
    /// The time spent on evaluation since other requests last had their turn.
    busy: Duration,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(authorizer: &'a Authorizer, attempt: &'a Attempt<'a>) -> Self {
        Self { authorizer, attempt, answers: HashMap::new(), busy: Duration::ZERO }
    }

    /// CEL cannot wait, and an authorizer may have to. So an evaluation that asks something new is
    /// thrown away, and repeated with the answers. A budget pays for only a few dozen questions.
    pub(super) async fn run<T>(
        &mut self,
        inputs: &Inputs<'_>,
        evaluate: impl Fn(&Bindings<'_>) -> T + Sync,
    ) -> T {
        loop {
            let start = Instant::now();
            let (result, unanswered) = paced(|| self.run_once(inputs, &evaluate)).await;
            self.busy += start.elapsed();
            if self.busy > TIME_SLICE {
                self.busy = Duration::ZERO;
                tokio::task::yield_now().await;
            }
            if unanswered.is_empty() {
                return result;
            }
            for check in unanswered {
                let decision = self.decide(&check).await;
                self.answers.insert(check, decision);
            }
        }
    }

    fn run_once<T>(
        &self,
        inputs: &Inputs<'_>,
        evaluate: impl Fn(&Bindings<'_>) -> T,
    ) -> (T, Vec<AccessCheck>) {
        let questions = Questions { evaluator: self, unanswered: RefCell::default() };
        let request = || inputs.subject.request().clone();
        let namespace = || inputs.namespace.map(Stored::to_value).unwrap_or_default();
        let result = evaluate(
            &Bindings::new()
                .value("object", &inputs.subject.object)
                .value("oldObject", &inputs.subject.old)
                .value("params", inputs.parameters)
                .lazy("request", &request)
                .lazy("namespaceObject", &namespace)
                .definitions(inputs.variables)
                .authorizer(&questions),
        );
        (result, questions.unanswered.into_inner())
    }

    async fn decide(&self, check: &AccessCheck) -> Decision {
        let account = check.service_account.as_ref().map(|(namespace, name)| UserInfo {
            name: account_username(namespace, name),
            groups: account_groups(namespace),
            ..UserInfo::default()
        });
        let AccessCheck { verb, group, resource, subresource, namespace, name, field_selector, .. } = check;
        let target = match &check.path {
            Some(path) => Target::Path(path),
            None => Target::Resource(ResourceAccess {
                group,
                resource,
                subresource,
                namespace,
                name,
                field_selector,
                label_selector: &check.label_selector,
                version: "*",
            }),
        };
        let user = account.as_ref().unwrap_or(&self.attempt.request.user);
        let decision = self.authorizer.decide(&Access { user, verb, target }).await;
        let error = Some(decision.error).filter(|error| !error.is_empty()).map(Into::into);
        Decision { allowed: decision.allowed, reason: decision.reason.into(), error }
    }
}

struct Questions<'a> {
    evaluator: &'a Evaluator<'a>,
    unanswered: RefCell<Vec<AccessCheck>>,
}

impl keelson_cel::Authorizer for Questions<'_> {
    fn request_resource(&self) -> AccessCheck {
        let attempt = self.evaluator.attempt;
        AccessCheck {
            group: attempt.request.resource.group.clone(),
            resource: attempt.request.resource.plural.clone(),
            subresource: attempt.request.subresource.into(),
            namespace: namespace_of(attempt).into(),
            name: name_of(attempt).into(),
            ..AccessCheck::default()
        }
    }

    fn check(&self, check: &AccessCheck) -> Decision {
        if let Some(decision) = self.evaluator.answers.get(check) {
            return decision.clone();
        }
        let mut unanswered = self.unanswered.borrow_mut();
        if !unanswered.contains(check) {
            unanswered.push(check.clone());
        }
        Decision::default()
    }
}
