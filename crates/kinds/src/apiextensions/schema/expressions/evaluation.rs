//! Running a schema's rules over a value, within one budget.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use keelson_cel::{Bindings, Budget, EvalError};
use keelson_object::{FieldError, FieldErrorKind as Reason, Value};

use super::{Compiled, Rule};
use crate::apiextensions::location::{Location, clipped};
use crate::apiextensions::schema::correlation::FormerItems;
use crate::apiextensions::schema::{Keyword, MAX_ERRORS, Node};

/// The longest result of a `messageExpression` that is used, and the most that is quoted of a rule.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// Breaks when no more rules may run.
type Flow = ControlFlow<()>;

pub(crate) struct Evaluation {
    budget: Budget,
    ratchets: bool,
    pub(crate) errors: Vec<FieldError>,
    /// The rules that are broken by what an update left alone.
    pub(crate) forgiven: Vec<FieldError>,
}

/// The innermost value that has a former self. If it is unchanged, what it holds may stay invalid.
struct Anchor<'a> {
    node: &'a Node,
    value: &'a Value,
    old: &'a Value,
    is_unchanged: OnceCell<bool>,
}

/// A value that rules are about.
#[derive(Clone, Copy)]
struct Subject<'a> {
    node: &'a Node,
    value: &'a Value,
    old: Option<&'a Value>,
    anchor: Option<&'a Anchor<'a>>,
    at: Location<'a>,
}

impl Evaluation {
    pub(crate) fn new(ratchets: bool) -> Self {
        Self { budget: Budget::for_request(), ratchets, errors: Vec::new(), forgiven: Vec::new() }
    }

    pub(crate) fn run(&mut self, node: &Node, value: &Value, old: Option<&Value>, at: Location<'_>) -> Flow {
        self.visit(Subject { node, value, old, anchor: None, at })
    }

    fn visit(&mut self, subject: Subject<'_>) -> Flow {
        let Subject { node, value, old, at, .. } = subject;
        if value.is_null() || !node.keywords_within.contains(Keyword::Validations) {
            return Flow::Continue(());
        }
        let own = old.filter(|_| self.ratchets).map(|old| Anchor {
            node,
            value,
            old,
            is_unchanged: OnceCell::new(),
        });
        let anchor = own.as_ref().or(subject.anchor);
        self.rules(Subject { anchor, old: old.filter(|old| !old.is_null()), ..subject })?;
        match (value, &node.items) {
            (Value::List(items), Some(item_schema))
                if item_schema.keywords_within.contains(Keyword::Validations) =>
            {
                let former = FormerItems::of(node, old);
                items.iter().enumerate().try_for_each(|(index, value)| {
                    self.visit(Subject {
                        node: item_schema,
                        value,
                        old: former.get(value),
                        anchor,
                        at: at.index(index),
                    })
                })
            }
            (Value::Map(members), _) => members.iter().try_for_each(|(name, value)| {
                let Some((node, at)) = node.locate_member(name, &at) else { return Flow::Continue(()) };
                self.visit(Subject { node, value, old: old.and_then(|old| old.get(name)), anchor, at })
            }),
            _ => Flow::Continue(()),
        }
    }

    fn rules(&mut self, subject: Subject<'_>) -> Flow {
        let Some(set) = &subject.node.rules else { return Flow::Continue(()) };
        let Some(scope) = &set.scope else { return Flow::Continue(()) };
        let bindings = Bindings::new().value("self", subject.value);
        let bindings = subject.old.into_iter().fold(bindings, |bindings, old| bindings.value("oldSelf", old));
        for rule in &set.rules {
            match rule.compiled(scope) {
                Ok(compiled) => self.rule(rule, compiled, &bindings, subject)?,
                Err(_) if rule.source().rule().get().trim().is_empty() => {}
                Err(refusal) => self.errors.push(subject.invalid(format!("rule compile error: {refusal}"))),
            }
            if self.errors.len() >= MAX_ERRORS || keelson_cel::is_cut_short() {
                return Flow::Break(());
            }
        }
        Flow::Continue(())
    }

    fn rule(
        &mut self,
        rule: &Rule,
        compiled: &Compiled,
        bindings: &Bindings<'_>,
        subject: Subject<'_>,
    ) -> Flow {
        if compiled.uses_old_self && subject.old.is_none() && !rule.source().optional_old_self().get() {
            return Flow::Continue(());
        }
        let failure = match compiled.test.test(bindings, &mut self.budget) {
            Ok(true) => return Flow::Continue(()),
            Ok(false) => return self.broken(rule, compiled, bindings, subject),
            Err(failure) => failure,
        };
        self.errors.push(subject.invalid(format!("{failure} evaluating rule: {}", rule.name())));
        if is_exhaustion(&failure) { Flow::Break(()) } else { Flow::Continue(()) }
    }

    #[cold]
    fn broken(
        &mut self,
        rule: &Rule,
        compiled: &Compiled,
        bindings: &Bindings<'_>,
        subject: Subject<'_>,
    ) -> Flow {
        let source = rule.source();
        let program = compiled.message.as_ref().and_then(|message| message.as_ref().ok());
        let computed = program.map(|program| program.evaluate(bindings, &mut self.budget));
        let (mut error, flow) = match computed {
            Some(Err(failure)) if is_exhaustion(&failure) => {
                (subject.invalid(format!("messageExpression evaluation failed: {failure}")), Flow::Break(()))
            }
            computed => {
                let computed = computed.and_then(Result::ok);
                let computed = computed.as_ref().and_then(Value::as_str).map(str::trim);
                let message = match computed {
                    Some(text) if (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n') => {
                        text.to_owned()
                    }
                    _ if source.message().is_empty() => format!("failed rule: {}", rule.name()),
                    _ => rule.name().to_owned(),
                };
                let error = subject.invalid(message);
                let error = match source.reason().get() {
                    "FieldValueForbidden" => FieldError { kind: Reason::Forbidden, value: None, ..error },
                    "FieldValueRequired" => FieldError { kind: Reason::Required, value: None, ..error },
                    "FieldValueDuplicate" => FieldError { kind: Reason::Duplicate, ..error },
                    _ => error,
                };
                (error, Flow::Continue(()))
            }
        };
        if let Some(Ok((below, _))) = source.field_path().non_empty().map(|path| subject.node.follow(path)) {
            error.path = subject.at.name(below.as_str()).path();
        }
        let is_unchanged =
            |it: &Anchor<'_>| *it.is_unchanged.get_or_init(|| it.node.is_unchanged(it.value, it.old));
        if compiled.uses_old_self || !subject.anchor.is_some_and(is_unchanged) {
            self.errors.push(error);
        } else if self.forgiven.len() < MAX_ERRORS {
            self.forgiven.push(error);
        }
        flow
    }
}

fn is_exhaustion(failure: &EvalError) -> bool {
    matches!(failure, EvalError::CallLimit | EvalError::OutOfBudget)
}

impl Subject<'_> {
    fn invalid(&self, detail: String) -> FieldError {
        FieldError::invalid(self.at.path(), self.node.json_type.as_str(), detail)
    }
}

impl Rule {
    /// What errors call the rule: its message, or else its text.
    fn name(&self) -> &str {
        let source = self.source();
        clipped(source.message().non_empty().unwrap_or(source.rule().get()).trim(), MAX_MESSAGE_BYTES)
    }
}
