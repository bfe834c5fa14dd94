//! The rules that all built-in kinds share, around what each [`Kind`] adds.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use keelson_object::{FieldError, Map, Schema, Str, Value, normalize};
use keelson_types::view::{Editor, View};

use crate::equivalence::equivalent;
use crate::gates::fields::Withheld;
use crate::kind::{Kind, Paths, ViewOf};
use crate::validation::{Errors, Warnings, metadata};
use crate::{Behaviour, Column, Context, Excerpt, Gates, Row, Rules};

const STATUS: &str = "status";

/// Some kinds have no `spec`, and keep what is asked of them at the top level.
const NOT_SPEC: [&str; 4] = ["apiVersion", "kind", "metadata", STATUS];

/// What a status write leaves alone, of the metadata, in the kinds that protect all of it.
const PROTECTED_METADATA: [&str; 6] =
    ["annotations", "deletionTimestamp", "finalizers", "labels", "ownerReferences", "selfLink"];

type Convert = fn(Value) -> Value;

/// What the resource table says about a kind.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub(crate) behaviour: Behaviour,
    pub(crate) namespaced: bool,
    pub(crate) has_status: bool,
    pub(crate) schema: &'static Schema,
    pub(crate) gates: Gates,
    /// For a version that has the rules of another, the conversions to that one and back.
    pub(crate) via: Option<[Convert; 2]>,
}

pub(crate) fn rules<K: Kind>(traits: Traits) -> Arc<dyn Rules> {
    let columns =
        K::COLUMNS.iter().map(|column| column.describe()).filter(|column| !column.name.is_empty()).collect();
    let empty_status = traits.empty_status().filter(|_| !K::CREATED_WITH_STATUS);
    let withheld = Withheld::of(traits.schema, &traits.gates);
    Arc::new(Adapter::<K> {
        traits,
        withheld,
        columns,
        printed: OnceLock::new(),
        empty_status,
        kind: PhantomData,
    })
}

struct Adapter<K> {
    traits: Traits,
    withheld: Withheld,
    columns: Vec<Column>,
    printed: OnceLock<&'static Schema>,
    empty_status: Option<Value>,
    kind: PhantomData<fn() -> K>,
}

impl<K: Kind> Rules for Adapter<K> {
    fn behaviour(&self) -> &Behaviour {
        &self.traits.behaviour
    }

    fn default(&self, object: &mut Value) {
        if let Some([there, back]) = self.traits.via {
            let mut converted = there(std::mem::take(object));
            K::default(K::Object::new(&mut converted));
            *object = back(converted);
            // It was of this schema, and defaults are of the right types.
            _ = normalize(object, self.traits.schema);
            return;
        }
        let given = self.withheld.have_defaults().then(|| object.clone());
        K::default(K::Object::new(object));
        if given.is_some() {
            self.withheld.drop_from(object, given.as_ref());
        }
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>, context: &Context<'_>) {
        self.withheld.drop_from(object, old);
        self.prepare_kind(object, old, context);
        // The server's own fields can be behind a gate too.
        self.withheld.drop_from(object, old);
    }

    fn validate(&self, object: &Value, old: Option<&Value>, context: &Context<'_>) -> Vec<FieldError> {
        let errors = &mut Errors::knowing(context.sent_empty);
        let meta = metadata::of(object);
        metadata::validate(meta, old.map(metadata::of), K::NAME, self.traits.namespaced, errors);
        if K::QUALIFIED_FINALIZERS {
            metadata::validate_qualified_finalizers(meta.finalizers(), errors);
        }
        let object = View::new(object);
        match (context.subresource, old.map(View::new)) {
            (STATUS, Some(old)) => K::validate_status(object, old, context, errors),
            ("" | "scale", old) | (_, old @ None) => K::validate(object, old, context, errors),
            (_, Some(old)) => K::validate_part(object, old, context, errors),
        }
        errors.take()
    }

    fn warnings(&self, object: &Value, old: Option<&Value>, context: &Context<'_>) -> Vec<String> {
        let mut warnings = Warnings::of(self.traits.gates.release());
        match context.subresource {
            STATUS => K::warn_status(View::new(object), &mut warnings),
            "" | "scale" => K::warn(View::new(object), old.map(View::new), &mut warnings),
            _ => {}
        }
        warnings.into()
    }

    fn unowned_fields(&self, subresource: &str) -> &[&[&str]] {
        const ONLY_STATUS: Paths = &[&[STATUS]];
        K::unowned_fields(subresource).unwrap_or(match subresource {
            _ if !self.traits.has_status => &[],
            STATUS => K::KEPT_BY_STATUS,
            _ => ONLY_STATUS,
        })
    }

    fn grace_period(&self, object: &Value, requested: Option<i64>) -> Option<i64> {
        K::grace_period(View::new(object), requested)
    }

    fn selectable_fields(&self, object: &Value) -> Vec<(Str, Str)> {
        let object: ViewOf<'_, K> = View::new(object);
        K::FIELDS.iter().map(|(label, read)| (Str::new_static(label), read(object))).collect()
    }

    fn field_for_label(&self, label: &str) -> Option<Str> {
        let field = match label {
            "metadata.name" => Some("metadata.name"),
            // A cluster-wide kind with fields of its own accepts only those that it has.
            "metadata.namespace" if self.traits.namespaced || K::FIELDS.is_empty() => {
                Some("metadata.namespace")
            }
            _ => {
                let own = K::FIELDS.iter().map(|(field, _)| (*field, *field));
                K::FIELD_ALIASES.iter().copied().chain(own).find(|pair| pair.0 == label).map(|pair| pair.1)
            }
        };
        field.map(Str::new_static)
    }

    fn scale(&self, object: &Value) -> Option<(i64, i64, String)> {
        K::scale(View::new(object))
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn excerpt(&self) -> Option<Excerpt<'_>> {
        let paths = || [&["metadata.name", "metadata.creationTimestamp"], K::PRINTED].concat();
        let cut = || keelson_types::excerpt(self.traits.schema, paths());
        (!K::PRINTED.is_empty()).then(|| Excerpt::Message(self.printed.get_or_init(cut)))
    }

    fn row(&self, object: &Value, now: Timestamp) -> Row {
        Row {
            cells: K::COLUMNS.iter().map(|column| column.cell(object, now)).collect(),
            conditions: K::row_conditions(View::new(object), now),
        }
    }
}

impl<K: Kind> Adapter<K> {
    fn prepare_kind(&self, object: &mut Value, old: Option<&Value>, context: &Context<'_>) {
        let counts_generations = K::COUNTS_GENERATIONS && self.traits.gates.is_since(K::GENERATIONS_SINCE);
        let Some(old) = old else {
            if let Some(status) = &self.empty_status {
                object.ensure_map().insert(Str::new_static(STATUS), status);
            }
            if counts_generations {
                metadata::next_generation(object, View::unset());
            }
            return K::prepare(K::Object::new(object), None, context);
        };

        put_back(object, old, &["metadata", "generation"]);
        match context.subresource {
            STATUS => {
                K::KEPT_BY_STATUS.iter().for_each(|path| keep(object, old, path));
                return K::prepare_status(K::Object::new(object), View::new(old), context);
            }
            "" | "scale" => {
                if self.traits.has_status && !K::UPDATED_WITH_STATUS {
                    put_back(object, old, &[STATUS]);
                }
                K::prepare(K::Object::new(object), Some(View::new(old)), context);
            }
            _ => K::prepare_part(K::Object::new(object), View::new(old), context),
        }
        if counts_generations
            && K::is_new_generation(View::new(object), View::new(old))
                .unwrap_or_else(|| self.traits.spec_differs(object, old))
        {
            metadata::next_generation(object, metadata::of(old));
        }
    }
}

impl Traits {
    /// The status that a new object gets, if the server decides it.
    fn empty_status(&self) -> Option<Value> {
        let field = self.schema.field(STATUS).filter(|_| self.has_status)?;
        let mut status = Value::Map(Map::new());
        normalize(&mut status, &field.schema).ok().map(|_| status)
    }

    fn spec_differs(&self, object: &Value, old: &Value) -> bool {
        let fields = self.schema.as_struct().map_or(&[][..], |members| &members.fields);
        let mut wanted = fields.iter().filter(|field| !NOT_SPEC.contains(&field.name.as_str()));
        wanted.any(|field| !equivalent(&field.schema, object.get(&field.name), old.get(&field.name)))
    }
}

fn keep(object: &mut Value, old: &Value, path: &[&'static str]) {
    match path {
        ["metadata"] => PROTECTED_METADATA.iter().for_each(|name| put_back(object, old, &["metadata", name])),
        _ => put_back(object, old, path),
    }
}

/// Makes the value at `path` what it is in `old`, set or not.
pub(crate) fn put_back(object: &mut Value, old: &Value, path: &[&'static str]) {
    let Some((name, parents)) = path.split_last() else { return };
    let before = old.at(path.iter().copied());
    let unchanged = match (object.at(path.iter().copied()), before) {
        // An equal subtree is still replaced, so that later comparisons find it shared.
        (Some(now), Some(before)) => now.shares(before),
        (now, before) => now.is_none() && before.is_none(),
    };
    if !unchanged {
        let parent = parents.iter().fold(object, |value, key| value.ensure_map().entry(Str::new_static(key)));
        parent.ensure_map().assign(Str::new_static(name), before.cloned());
    }
}
