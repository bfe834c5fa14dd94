//! Calls the mutating webhooks one after another, and applies their patches.

use std::fmt::Display;
use std::sync::Arc;

use keelson_config::Setting;
use keelson_object::patch::JsonPatch;
use keelson_object::{Status, Value, json, normalize};
use keelson_registry::{Attempt, BodyType};

use super::review::Fault;
use super::{Hook, HookList, Hooks, in_order};
use crate::dynamic::configurations::Snapshot;
use crate::dynamic::subject::{Subject, Subjects};
use crate::plugin::{Phase, Setup};

pub(crate) struct MutatingWebhooks(Hooks);

/// The state of one request. A second round follows if the first changed the object, and no third.
pub(crate) struct Rounds<'a> {
    hooks: &'a Hooks,
    attempt: &'a Attempt<'a>,
    configurations: Arc<Snapshot<HookList>>,
    subjects: Subjects<'a>,
    round: usize,
    /// How often the object has changed.
    changes: usize,
    /// For each webhook that may be called again, the number of changes that it has seen.
    seen: Vec<Option<usize>>,
}

impl MutatingWebhooks {
    pub(crate) fn new(setup: &Setup<'_>, settings: &Setting<'_>) -> Result<Self, String> {
        Hooks::new(setup, settings, "mutatingwebhookconfigurations").map(Self)
    }

    pub(crate) fn may_match(&self, attempt: &Attempt<'_>) -> bool {
        self.0.may_match(attempt)
    }

    pub(crate) fn rounds<'a>(&'a self, attempt: &'a Attempt<'a>, object: &Value) -> Rounds<'a> {
        let (configurations, subjects) =
            (self.0.configurations.snapshot(), Subjects::new(&self.0.objects, attempt, object));
        let seen = vec![None; in_order(&configurations).count()];
        Rounds { hooks: &self.0, attempt, configurations, subjects, round: 0, changes: 0, seen }
    }
}

impl Rounds<'_> {
    /// Takes the object as the plugins have left it. Gives whether another round is due.
    pub(crate) async fn play(&mut self, object: &mut Value) -> Result<bool, Status> {
        let (attempt, own) = (self.attempt, self.attempt.request.resource.stored());
        if !object.is_null() && !object.shares(self.subjects.object()) {
            let schema = BodyType::of(own, attempt.request.subresource).schema;
            normalize(object, schema).map_err(Status::internal)?;
            self.changes += usize::from(object != self.subjects.object());
            self.subjects.replace(object);
        }
        let (changes_before, configurations) = (self.changes, self.configurations.clone());
        let mut seen = std::mem::take(&mut self.seen);
        for (index, (hook, seen)) in in_order(&configurations).zip(&mut seen).enumerate() {
            if self.round > 0 && seen.is_none_or(|seen| seen == self.changes) {
                continue;
            }
            let Some(subject) = self.hooks.subject_for(hook, attempt, &mut self.subjects).await? else {
                continue;
            };
            if let Some(patched) = self.call(index, hook, &subject).await? {
                let before = std::mem::replace(object, self.subjects.convert(patched, own).await?);
                if let Some(marks) = attempt.marks {
                    marks.note(&hook.name, &hook.configuration, &before, object);
                }
                self.subjects.replace(object);
                self.changes += 1;
            }
            *seen = hook.may_be_reinvoked.then_some(self.changes);
        }
        self.seen = seen;
        self.round += 1;
        Ok(self.round == 1 && self.changes > changes_before)
    }

    /// Gives the object if the webhook changed it.
    async fn call(&self, index: usize, hook: &Hook, subject: &Subject<'_>) -> Result<Option<Value>, Status> {
        let audit = &self.attempt.request.audit;
        let key = |topic| format!("{topic}.webhook.admission.k8s.io/round_{}_index_{index}", self.round);
        let annotate = |topic, rest: Vec<(&'static str, Value)>| {
            let names =
                [("configuration", Value::from(&hook.configuration)), ("webhook", Value::from(&hook.name))];
            audit.add(key(topic), crate::dynamic::ordered_json(names.into_iter().chain(rest)));
        };
        let patch = self.hooks.review(hook, subject, Phase::Mutating).await;
        let outcome = match patch.and_then(|patch| operations(&patch)) {
            Ok(None) => Ok(None),
            Ok(Some(patch)) => apply(hook, subject, &patch).inspect(|_| {
                if audit.may_quote_body() {
                    annotate("patch", vec![("patch", patch.clone()), ("patchType", "JSONPatch".into())]);
                }
            }),
            Err(Fault::Refusal(status)) => Err(status),
            Err(Fault::Call(cause)) => {
                hook.fail(self.attempt, &cause, key("failed-open.mutation")).map(|()| None)
            }
        };
        if audit.are_kept() {
            annotate("mutation", vec![("mutated", matches!(outcome, Ok(Some(_))).into())]);
        }
        outcome
    }
}

/// A patch that is not a list of objects is a failed call. An empty one is none.
fn operations(patch: &[u8]) -> Result<Option<Value>, Fault> {
    if patch.is_empty() {
        return Ok(None);
    }
    match json::parse(patch) {
        Ok(Value::Null) => Ok(None),
        Ok(Value::List(list)) if list.iter().all(|operation| operation.as_map().is_some()) => {
            Ok((!list.is_empty()).then_some(Value::List(list)))
        }
        _ => Err(Fault::Call("response.patch is not a JSON array of operations".into())),
    }
}

/// Gives the object, pruned and with its defaults, unless it is as before. No failure policy excuses a
/// patch that does not fit: the webhook has allowed only the patched object.
fn apply(hook: &Hook, subject: &Subject<'_>, patch: &Value) -> Result<Option<Value>, Status> {
    let refuse = |why: &dyn Display| {
        Status::internal(format_args!(
            "the patch of admission webhook {:?} cannot be applied: {why}",
            hook.name
        ))
    };
    if subject.object.is_null() {
        return Err(refuse(&"a deletion has no object to modify"));
    }
    let (mut object, body) = (subject.object.clone(), subject.body_type());
    JsonPatch::parse(patch)
        .and_then(|patch| patch.apply(&mut object))
        .map_err(|status| refuse(&status.message))?;
    for (field, wanted) in [("apiVersion", body.api_version), ("kind", body.kind)] {
        if object.get(field).and_then(Value::as_str) != Some(wanted) {
            return Err(refuse(&format_args!("{field} must stay {wanted}")));
        }
    }
    normalize(&mut object, body.schema).map_err(|error| refuse(&error))?;
    if subject.attempt.request.carries_own_kind() {
        subject.version.rules.default_keeping_nulls(&mut object);
    }
    Ok((object != subject.object).then_some(object))
}
