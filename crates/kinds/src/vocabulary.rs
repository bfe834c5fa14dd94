//! Which CEL a write may use: what the release takes in new expressions, and any that is stored already.

use std::collections::HashSet;

use keelson_cel::Program;
use keelson_object::{Str, Value};

use crate::{Context, Release};

/// The fields that hold an expression, in definitions, webhooks and policies.
const FIELDS: [&str; 4] = ["expression", "messageExpression", "rule", "valueExpression"];

/// The default admits the whole language, as the expressions that are evaluated may use it.
#[derive(Default)]
pub(crate) struct Vocabulary {
    release: Release,
    stored: HashSet<Str>,
}

impl Vocabulary {
    /// For a write that replaces `old`.
    pub(crate) fn of(context: &Context<'_>, old: Option<&Value>) -> Self {
        let mut vocabulary = Self { release: context.policy.gates.release(), stored: HashSet::new() };
        if let Some(old) = old.filter(|_| vocabulary.release != Release::NEWEST) {
            vocabulary.remember(old);
        }
        vocabulary
    }

    pub(crate) fn admit(&self, source: &str, program: &Program) -> Result<(), String> {
        let latest = program.latest_addition();
        if latest.minor <= self.release.minor() || self.stored.contains(source.trim()) {
            return Ok(());
        }
        Err(format!(
            "compilation failed: undeclared reference to '{}' in Kubernetes {}: it needs 1.{}",
            latest.name, self.release, latest.minor
        ))
    }

    fn remember(&mut self, value: &Value) {
        value.as_list().into_iter().flatten().for_each(|item| self.remember(item));
        for (name, member) in value.as_map().into_iter().flat_map(|members| members.iter()) {
            match member.as_str() {
                Some(source) if FIELDS.contains(&name.as_str()) => {
                    _ = self.stored.insert(source.trim().into())
                }
                _ => self.remember(member),
            }
        }
    }
}
