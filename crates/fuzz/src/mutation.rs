//! Changes to an input that know its form, and so get past the syntax more often than flipped bits do.

use std::collections::BTreeMap;

use fastrand::Rng;
use keelson_object::{Schema, Str, Value, json, normalize, yaml};

use crate::random::{self, pick};
use crate::{Target, protobuf, text};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Bytes,
    /// One object, in JSON or YAML.
    Text,
    /// One object, in its envelope.
    Protobuf,
    /// A JSON list: an object, and what is done to it.
    Steps,
}

/// Splices pieces of a target's seeds into its inputs.
pub struct Mutator {
    form: Form,
    pub seeds: Vec<Vec<u8>>,
    /// The values that each key has in the seeds.
    members: BTreeMap<Str, Vec<Value>>,
    keys: Vec<Str>,
}

impl Mutator {
    pub fn new(target: &Target) -> Self {
        let (seeds, mut members) = ((target.seeds)(), BTreeMap::<_, Vec<_>>::new());
        for tree in seeds.iter().filter_map(|seed| target.form.read(seed)) {
            for (key, value) in members_within(&tree) {
                let known = members.entry(key.clone()).or_default();
                // Most seeds are like the ones before them.
                if !known.iter().rev().take(16).any(|earlier| earlier == value) {
                    known.push(value.clone());
                }
            }
        }
        Self { form: target.form, seeds, keys: members.keys().cloned().collect(), members }
    }

    pub fn mutate(&self, input: &[u8], rng: &mut Rng) -> Vec<u8> {
        let as_tree = self.form == Form::Steps || rng.bool();
        let edited = as_tree.then(|| self.edit_document(input, rng)).flatten();
        edited.unwrap_or_else(|| splice(input, &pick(&self.seeds, rng)[..], rng))
    }

    fn edit_document(&self, input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
        let mut tree = self.form.read(input)?;
        let whole = tree.clone();
        let editor = Editor { mutator: self, own: members_within(&whole) };
        if self.form == Form::Steps {
            let steps = tree.as_list_mut().filter(|steps| !steps.is_empty())?;
            let at = rng.usize(..steps.len());
            if steps.len() < 4 && rng.u8(..16) == 0 {
                steps.push(steps[at].clone());
            }
            let schema = text::schema_of(&steps[0]).unwrap_or(&Schema::Any);
            editor.edit(&mut steps.make_mut()[at], "", schema, rng);
            return Some(json::to_vec(&tree));
        }
        let schema = text::schema_of(&tree).unwrap_or(&Schema::Any);
        editor.edit(&mut tree, "", schema, rng);
        Some(match self.form {
            Form::Protobuf => {
                normalize(&mut tree, schema).map(|_| protobuf::enveloped(&tree, schema)).ok()?
            }
            _ if rng.bool() => text::to_yaml(&tree),
            _ => json::to_vec(&tree),
        })
    }
}

impl Form {
    fn read(self, input: &[u8]) -> Option<Value> {
        match self {
            Self::Bytes => None,
            Self::Text => yaml::parse(input).ok(),
            Self::Protobuf => protobuf::opened(input),
            Self::Steps => json::parse(input).ok(),
        }
    }
}

struct Editor<'a> {
    mutator: &'a Mutator,
    /// The input's own members, so that one part of it can come to name another.
    own: Vec<(&'a Str, &'a Value)>,
}

impl Editor<'_> {
    /// Makes one change somewhere in `value`, which is under `key`.
    fn edit(&self, value: &mut Value, key: &str, schema: &Schema, rng: &mut Rng) {
        let choice = rng.u8(..16);
        match value {
            Value::Map(map) if choice < 12 && !map.is_empty() => {
                let entries = map.entries();
                // Of two members the one with more in it, so that deep parts are reached.
                let both = [pick(entries, rng), pick(entries, rng)];
                let key = both[usize::from(!matches!(both[0].1, Value::Map(_) | Value::List(_)))].0.clone();
                match choice {
                    0 => drop(map.remove(&key)),
                    _ => self.edit(map.entry(key.clone()), &key, member_schema(schema, &key), rng),
                }
            }
            Value::Map(map) if choice < 15 || key.is_empty() => {
                let key = match schema.as_struct().filter(|it| !it.fields.is_empty() && rng.u8(..8) > 0) {
                    Some(declared) => pick(&declared.fields, rng).name.clone(),
                    None if rng.bool() && !self.own.is_empty() => pick(&self.own, rng).0.clone(),
                    None => pick(&self.mutator.keys, rng).clone(),
                };
                map.insert(key.clone(), self.fresh(&key, member_schema(schema, &key), rng));
            }
            Value::List(items) if choice < 15 && !items.is_empty() => {
                let (at, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
                let item_schema = if let Schema::List(list) = schema { &list.items } else { &Schema::Any };
                match choice {
                    0 => drop(items.remove(at)),
                    1 => items.make_mut().swap(at, other),
                    2 => items.insert(other, items[at].clone()),
                    3 => items.extend_from_slice(self.fresh(key, schema, rng).as_list().unwrap_or_default()),
                    _ => self.edit(&mut items.make_mut()[at], key, item_schema, rng),
                }
            }
            Value::Str(text) if choice < 6 => {
                let donor = self.fresh(key, schema, rng);
                let spliced = splice(text.as_bytes(), donor.as_str().unwrap_or(text).as_bytes(), rng);
                *value = (*String::from_utf8_lossy(&spliced)).into();
            }
            Value::Int(number) if choice < 6 => *number = number.saturating_add(rng.i64(-2..=2)),
            _ => *value = self.fresh(key, schema, rng),
        }
    }

    fn fresh(&self, key: &str, schema: &Schema, rng: &mut Rng) -> Value {
        match (rng.u8(..8), self.mutator.members.get(key)) {
            (0..4, Some(known)) => pick(known, rng).clone(),
            (4, _) if matches!(schema, Schema::String | Schema::Any) && !self.own.is_empty() => {
                pick(&self.own, rng).1.clone()
            }
            _ => random::value(schema, 6, rng),
        }
    }
}

pub(crate) fn member_schema<'a>(schema: &'a Schema, key: &str) -> &'a Schema {
    match schema {
        Schema::Map(map) => &map.values,
        Schema::Either(shapes) => member_schema(&shapes[0].schema, key),
        _ => schema.field(key).map_or(&Schema::Any, |field| &field.schema),
    }
}

/// The members of every map, at any depth.
pub(crate) fn members_within(tree: &Value) -> Vec<(&Str, &Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![tree]);
    while let Some(value) = pending.pop() {
        pending.extend(value.as_list().unwrap_or_default());
        for (key, member) in value.as_map().into_iter().flat_map(|map| map.iter()) {
            found.push((key, member));
            pending.push(member);
        }
    }
    found
}

/// Replaces a few words of `input` with a few of `donor`, with one byte, or with a number at a limit.
fn splice(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    const LIMITS: [&str; 6] =
        ["0", "-1", "2147483648", "9223372036854775807", "18446744073709551615", "1e308"];
    fn split<'a>(text: &'a [u8], rng: &mut Rng) -> [&'a [u8]; 3] {
        let is_cut =
            |at: &usize| !(text[at - 1].is_ascii_alphanumeric() && text[*at].is_ascii_alphanumeric());
        let cuts: Vec<_> =
            [0].into_iter().chain((1..text.len()).filter(is_cut)).chain([text.len()]).collect();
        let first = rng.usize(..cuts.len());
        let last = (first + pick(&[0, 1, 1, 1, 2, 3, rng.usize(..20)], rng)).min(cuts.len() - 1);
        [&text[..cuts[first]], &text[cuts[first]..cuts[last]], &text[cuts[last]..]]
    }
    let ([before, _, after], byte) = (split(input, rng), [rng.u8(..)]);
    let middle = match rng.u8(..8) {
        0 => &byte,
        1 => pick(&LIMITS, rng).as_bytes(),
        _ => split(donor, rng)[1],
    };
    [before, middle, after].concat()
}
