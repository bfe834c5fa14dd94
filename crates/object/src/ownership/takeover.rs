//! The fields that one write took from other managers, by changing or removing them.

use super::diff::Diff;
use super::entry;
use super::field_set::{FieldSet, Step};
use super::recorded_name;
use super::shape::{identify, items, schema_below};
use crate::{Schema, Str, Value};

/// The rest of a write's are left out.
const MAX_TAKEOVERS: usize = 8;
/// Each step into a list is a search of it.
const MAX_LIST_STEPS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Takeover {
    /// As a conflict spells it: `.spec.containers[name="web"].image`.
    pub field: String,
    pub by: Str,
    /// Its owner until then, or one of them.
    pub from: Str,
    pub old: Value,
    /// `None` if it was removed.
    pub new: Option<Value>,
}

/// Both objects have their managedFields. A write that left the others' entries alone, as nearly all do,
/// costs one comparison of each.
pub fn takeovers(live: &Value, new: &Value, manager: &str, schema: &Schema) -> Vec<Takeover> {
    let (manager, before, after) = (recorded_name(manager), listed(live), listed(new));
    let mut others =
        before.iter().filter(|entry| entry.get("manager").and_then(Value::as_str) != Some(manager));
    // Entries that are untouched keep their order.
    let mut later = after.iter();
    if others.all(|entry| later.any(|kept| kept == entry)) {
        return Vec::new();
    }
    let Ok(diff) = Diff::between(Some(live), Some(new), schema) else { return Vec::new() };
    let touched = diff.touched();
    let mut search =
        Search { by: manager, from: Str::default(), path: Vec::new(), found: Vec::new(), list_steps: 0 };
    let rivals = entry::read(live).into_iter().flatten().filter(|entry| entry.manager != manager);
    for rival in rivals {
        search.from = rival.manager.clone();
        search.visit(&rival.fields_among(&touched, schema), live, Some(new), schema);
    }
    search.found
}

fn listed(object: &Value) -> &[Value] {
    entry::managed_fields(object).and_then(Value::as_list).unwrap_or_default()
}

struct Search<'a> {
    by: &'a str,
    from: Str,
    path: Vec<Step>,
    found: Vec<Takeover>,
    list_steps: usize,
}

impl Search<'_> {
    /// What was removed whole counts once, and not once for each of its parts.
    fn visit(&mut self, lost: &FieldSet, old: &Value, new: Option<&Value>, schema: &Schema) {
        if lost.member {
            let field: String = self.path.iter().map(Step::to_string).collect();
            if self.found.iter().all(|earlier| earlier.field != field) {
                self.found.push(Takeover {
                    field,
                    by: self.by.into(),
                    from: self.from.clone(),
                    old: old.clone(),
                    new: new.cloned(),
                });
            }
            return;
        }
        for (step, lost) in lost.children().iter().take(MAX_TAKEOVERS) {
            if self.found.len() == MAX_TAKEOVERS {
                return;
            }
            if !matches!(step, Step::Field(_)) {
                self.list_steps += 1;
                if self.list_steps > MAX_LIST_STEPS {
                    return;
                }
            }
            let Some(old) = below(old, step, schema) else { continue };
            self.path.push(step.clone());
            self.visit(lost, old, new.and_then(|new| below(new, step, schema)), schema_below(schema, step));
            self.path.pop();
        }
    }
}

fn below<'v>(value: &'v Value, step: &Step, schema: &Schema) -> Option<&'v Value> {
    match step {
        Step::Field(name) => value.get(name),
        _ => items(Some(value), schema)
            .iter()
            .find(|item| identify(item, schema).is_ok_and(|own| own == *step)),
    }
}
