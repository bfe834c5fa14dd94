//! What a caller gives an evaluation: values for its variables, an authorizer, and a budget.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use keelson_object::{Str, Value};
use smallvec::SmallVec;

use crate::val::Outcome;
use crate::{EvalError, Program, ration, visits};

/// The values of an [`crate::Environment`]'s variables. Whatever is computed on demand is kept, so share
/// one among the expressions that judge a request.
#[derive(Default)]
pub struct Bindings<'a> {
    values: SmallVec<[(&'a str, Source<'a>); 4]>,
    pub(crate) definitions: Vec<(&'a Definition, OnceCell<Outcome>)>,
    pub(crate) authorizer: Option<&'a dyn Authorizer>,
}

enum Source<'a> {
    Ready(&'a Value),
    Lazy(&'a dyn Fn() -> Value, OnceCell<Value>),
}

/// A named expression, which others read as `variables.<name>`.
#[derive(Debug)]
pub struct Definition {
    pub name: Str,
    pub program: Program,
}

impl<'a> Bindings<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds a variable. An optional `oldSelf` is none if it is left unbound.
    pub fn value(mut self, name: &'a str, value: &'a Value) -> Self {
        self.values.push((name, Source::Ready(value)));
        self
    }

    /// Binds a variable that is computed when it is first read.
    pub fn lazy(mut self, name: &'a str, compute: &'a dyn Fn() -> Value) -> Self {
        self.values.push((name, Source::Lazy(compute, OnceCell::new())));
        self
    }

    /// Binds `variables`. Each is evaluated, and charged to the budget, when it is first read.
    pub fn definitions(mut self, definitions: &'a [Definition]) -> Self {
        self.definitions = definitions.iter().map(|definition| (definition, OnceCell::new())).collect();
        self
    }

    /// Binds `authorizer` and `authorizer.requestResource`.
    pub fn authorizer(mut self, authorizer: &'a dyn Authorizer) -> Self {
        self.authorizer = Some(authorizer);
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        Some(match &self.values.iter().find(|(bound, _)| *bound == name)?.1 {
            Source::Ready(value) => value,
            Source::Lazy(compute, value) => value.get_or_init(compute),
        })
    }
}

/// Answers the authorizer library's questions.
pub trait Authorizer {
    /// The resource of the request that is being admitted, with no verb.
    fn request_resource(&self) -> AccessCheck;

    fn check(&self, check: &AccessCheck) -> Decision;
}

/// A question for an [`Authorizer`]. A part that the expression did not give is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessCheck {
    /// The namespace and name of the service account to ask for, in place of the request's user.
    pub service_account: Option<(Str, Str)>,
    pub verb: Str,
    /// If given, the question is about this URL path and not about a resource.
    pub path: Option<Str>,
    pub group: Str,
    pub resource: Str,
    pub subresource: Str,
    pub namespace: Str,
    pub name: Str,
    pub field_selector: Str,
    pub label_selector: Str,
}

/// An [`Authorizer`]'s answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub allowed: bool,
    pub reason: Str,
    pub error: Option<Str>,
}

/// The cost that a group of evaluations may still incur. It also runs out 30 seconds after its first long loop.
#[derive(Debug)]
pub struct Budget {
    remaining: u64,
    pub(crate) visits: u64,
    first_long_loop: Option<Instant>,
}

impl Budget {
    /// The most that one evaluation may cost, whatever its budget.
    pub const PER_CALL: u64 = 1_000_000;

    /// For all rules of one custom resource, or for one binding of a policy.
    pub fn for_request() -> Self {
        Self { remaining: 10_000_000, visits: visits::ALLOWANCE, first_long_loop: None }
    }

    /// For the match conditions of one webhook or policy.
    pub fn for_match_conditions() -> Self {
        Self { remaining: 2_500_000, visits: visits::ALLOWANCE, first_long_loop: None }
    }

    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    /// Cost overlooks some work, such as measuring a long text, so long loops also watch the clock.
    pub(crate) fn check_time(&mut self) -> Result<(), EvalError> {
        const MAX_TIME: Duration = Duration::from_secs(30);
        const MAX_CHEAP_TIME: Duration = Duration::from_millis(10);
        let elapsed = self.first_long_loop.get_or_insert_with(Instant::now).elapsed();
        ration::draw(if elapsed > MAX_CHEAP_TIME { u64::MAX } else { 0 })?;
        self.spend(if elapsed > MAX_TIME { u64::MAX } else { 0 })
    }

    pub(crate) fn spend(&mut self, cost: u64) -> Result<(), EvalError> {
        let remaining = self.remaining.checked_sub(cost);
        self.remaining = remaining.unwrap_or(0);
        remaining.map(drop).ok_or(EvalError::OutOfBudget)
    }
}
