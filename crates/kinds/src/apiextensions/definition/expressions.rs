//! A schema's CEL rules must compile, and be cheap enough on the largest object that it allows.

use keelson_cel::Program;
use keelson_object::FieldPath;

use super::keywords::Position;
use crate::apiextensions::location::Location;
use crate::apiextensions::schema::expressions::{Rule, RuleSet};
use crate::apiextensions::schema::{Keyword, MAX_ERRORS, Node};
use crate::validation::{At, Errors, Place, must};
use crate::vocabulary::Vocabulary;

const MAX_RULE_COST: u64 = 10_000_000;
const MAX_SCHEMA_COST: u64 = 100_000_000;

/// How many of the dearest rules are named when a schema costs too much.
const NAMED_RULES: usize = 4;

const REASONS: [&str; 4] =
    ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

/// What can be told of rules without compiling them.
pub(super) fn validate_sources(node: &Node, set: &RuleSet, at: Location<'_>, errors: &mut Errors) {
    let has_breaks = |text: &str| text.contains(['\n', '\r']);
    let at = at.name(Keyword::Validations.as_str());
    for (index, source) in set.rules.iter().map(Rule::source).enumerate() {
        if errors.len() >= MAX_ERRORS {
            return;
        }
        let at = at.index(index);
        let (rule, message) = (source.rule().get().trim(), source.message().get().trim());
        if rule.is_empty() {
            errors.required(at.name("rule"), "rule is not specified");
        } else if source.message().is_set() {
            let rule = "must not be blank, nor contain line breaks";
            errors.report(at.name("message"), must(!message.is_empty() && !has_breaks(message), rule));
        } else if has_breaks(rule) {
            errors.required(at.name("message"), "message must be specified if rule contains line breaks");
        }
        if source.message_expression().non_empty().is_some_and(|text| text.trim().is_empty()) {
            errors.required(at.name("messageExpression"), "must be non-empty if specified");
        }
        if source.reason().option().is_some_and(|reason| !REASONS.contains(&reason)) {
            errors.unsupported(at.name("reason").showing(source.reason().get()), &REASONS);
        }
        if let Some(path) = source.field_path().non_empty() {
            errors.check_within(at.name("fieldPath"), path, |path| {
                must(!has_breaks(path), "must not contain line breaks").and(node.follow(path).map(drop))
            });
        }
    }
}

/// What compiling one schema's rules has found.
pub(super) struct Costs<'a> {
    vocabulary: &'a Vocabulary,
    /// Kept apart, since they do not stop the rules around them from being compiled.
    errors: Errors,
    total: u64,
    dearest: Vec<(u64, FieldPath)>,
}

impl<'a> Costs<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary) -> Self {
        Self { vocabulary, errors: Errors::default(), total: 0, dearest: Vec::new() }
    }

    pub(super) fn compile(&mut self, set: &RuleSet, position: Position<'_>, at: Location<'_>) {
        let at = at.name(Keyword::Validations.as_str());
        let Some(scope) = &set.scope else {
            return self.errors.internal(at, "the schema has no type that rules can be checked against");
        };
        let occurrences = position.occurrences.unwrap_or_else(|| scope.max_cardinality());
        for (index, rule) in set.rules.iter().enumerate() {
            if self.errors.len() >= MAX_ERRORS {
                return;
            }
            let (source, at) = (rule.source(), at.index(index));
            let (rule_at, message_at) = (at.name("rule"), at.name("messageExpression"));
            match rule.compiled(scope) {
                Err(refusal) => self.errors.invalid(rule_at.showing(source.rule().get()), refusal),
                Ok(compiled) => {
                    self.admit(source.rule().get(), &compiled.test, occurrences, "rule", rule_at);
                    match &compiled.message {
                        Some(Ok(message)) => {
                            let text = source.message_expression().get();
                            self.admit(text, message, 1, "messageExpression", message_at);
                        }
                        Some(Err(refusal)) => self
                            .errors
                            .invalid(message_at.showing(source.message_expression().get()), refusal),
                        None => {}
                    }
                }
            }
            let uses_old_self = rule.compiled(scope).as_ref().is_ok_and(|compiled| compiled.uses_old_self);
            if let Some(outer) = position.uncorrelated.filter(|_| uses_old_self) {
                let detail = format!(
                    "oldSelf cannot be used on the uncorrelatable portion of the schema within {}",
                    outer.path()
                );
                self.errors.invalid(rule_at.showing(source.rule().get()), detail);
            }
            if source.optional_old_self().is_set() && !uses_old_self {
                self.errors
                    .invalid(at.name("optionalOldSelf"), "may not be set if oldSelf is not used in rule");
            }
        }
    }

    fn admit(&mut self, source: &str, program: &Program, times: u64, what: &str, at: Location<'_>) {
        match self.vocabulary.admit(source, program) {
            Ok(()) => self.charge(program.max_cost().saturating_mul(times), what, at),
            Err(refusal) => self.errors.invalid(at.showing(source), refusal),
        }
    }

    fn charge(&mut self, cost: u64, what: &str, at: Location<'_>) {
        if cost > MAX_RULE_COST {
            self.errors.forbidden(at, excess(&format!("estimated {what} cost"), cost, MAX_RULE_COST));
        }
        self.total = self.total.saturating_add(cost);
        let rank = self.dearest.partition_point(|(dearer, _)| *dearer >= cost);
        if cost >= MAX_SCHEMA_COST / 100 && rank < NAMED_RULES {
            self.dearest.insert(rank, (cost, at.path()));
            self.dearest.truncate(NAMED_RULES);
        }
    }

    pub(super) fn conclude(mut self, at: Location<'_>, errors: &mut Errors) {
        errors.extend(self.errors.take());
        if self.total > MAX_SCHEMA_COST {
            for (_, path) in self.dearest {
                errors
                    .forbidden(At::from(path), "is among the dearest rules of a schema that costs too much");
            }
            errors.forbidden(
                at,
                excess("estimated cost of all the schema's rules", self.total, MAX_SCHEMA_COST),
            );
        }
    }
}

fn excess(what: &str, cost: u64, limit: u64) -> String {
    let advice = "simplify it, or bound arrays, maps and strings with maxItems, maxProperties and maxLength";
    format!("{what} exceeds budget: {cost} is more than {limit} ({advice})")
}
