//! What the verbs need to know about a kind, over untyped values.

use jiff::Timestamp;
use keelson_object::{FieldError, FieldPath, Schema, Str, Value};

use crate::{Gate, Gates};

/// Every object that is passed in is whole, normalized and, except to `default`, defaulted.
/// `old` is the stored object in an update, and absent in a create.
pub trait Rules: Send + Sync {
    fn behaviour(&self) -> &Behaviour;

    /// Fills in defaults. It is idempotent, and keeps the object in normal form.
    fn default(&self, object: &mut Value);

    /// The same, but a custom resource's stray nulls are not dropped: they are left for validation to judge.
    fn default_keeping_nulls(&self, object: &mut Value) {
        self.default(object);
    }

    /// Whether there is a null that a custom resource's schema neither allows nor has a default for.
    fn has_stray_null(&self, _object: &Value) -> bool {
        false
    }

    fn drop_stray_nulls(&self, _object: &mut Value) {}

    /// Sets what the server owns, and undoes changes that this request may not make: a status
    /// through the main resource, a spec through `status`. It also keeps the generation.
    fn prepare(&self, object: &mut Value, old: Option<&Value>, context: &Context<'_>);

    /// Every broken rule, those of metadata included.
    fn validate(&self, object: &Value, old: Option<&Value>, context: &Context<'_>) -> Vec<FieldError>;

    /// What is allowed, but probably not meant. Only valid objects are asked about.
    fn warnings(&self, object: &Value, old: Option<&Value>, context: &Context<'_>) -> Vec<String>;

    /// The paths that a write through `subresource` (empty for none) ignores, and so never owns.
    fn unowned_fields(&self, subresource: &str) -> &[&[&str]];

    /// The seconds for which a deleted object lingers. `None` if the kind has no graceful deletion.
    fn grace_period(&self, object: &Value, requested: Option<i64>) -> Option<i64>;

    /// The selectable fields, other than the name and namespace.
    fn selectable_fields(&self, object: &Value) -> Vec<(Str, Str)>;

    /// The selectable field that a selector's label means, if it is one. Most are their own name.
    fn field_for_label(&self, label: &str) -> Option<Str>;

    /// The `spec.replicas`, `status.replicas` and selector that the `scale` subresource shows.
    fn scale(&self, object: &Value) -> Option<(i64, i64, String)>;

    /// Where the object keeps the count that the `scale` subresource sets.
    fn replicas_path(&self) -> Vec<&str> {
        vec!["spec", "replicas"]
    }

    fn columns(&self) -> &[Column];

    /// `None` if a row needs the whole object.
    fn excerpt(&self) -> Option<Excerpt<'_>>;

    fn row(&self, object: &Value, now: Timestamp) -> Row;
}

/// The part of a stored object that its row in a table needs.
pub enum Excerpt<'a> {
    /// The fields that this schema has.
    Message(&'a Schema),
    /// The values at these paths.
    Json(&'a [Vec<Str>]),
}

/// How a kind departs from the usual course of the verbs.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    /// A PUT of an object that does not exist creates it.
    pub creates_on_update: bool,
    /// A PUT must carry a resourceVersion.
    pub needs_resource_version: bool,
    /// A deletion answers with the object in place of a `Status`.
    pub returns_deleted_object: bool,
    /// A deletion that names no propagation policy orphans the dependents.
    pub orphans_by_default: bool,
    /// Propagation policies are ignored, because the garbage collector does not watch this kind.
    pub ignores_propagation: bool,
    /// Objects are removed once they have not been written for the Event time to live.
    pub expires: bool,
    /// Writes go ahead of bulk ones.
    pub urgent: bool,
    /// The selectable field by which objects and their watchers are indexed.
    pub indexed_field: Option<&'static str>,
    /// An annotation that stands for a field of the spec, which metadata-only answers leave out.
    pub spec_annotation: Option<&'static str>,
}

impl Behaviour {
    pub const USUAL: Self = Self {
        creates_on_update: false,
        needs_resource_version: false,
        returns_deleted_object: false,
        orphans_by_default: false,
        ignores_propagation: false,
        expires: false,
        urgent: false,
        indexed_field: None,
        spec_annotation: None,
    };
}

/// The circumstances of a write.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Empty for the main resource.
    pub subresource: &'a str,
    /// The version that the client used, which may not be the object's.
    pub api_version: &'a str,
    pub now: Timestamp,
    /// The lists and maps that the client sent empty, and that the object therefore lacks.
    pub sent_empty: &'a [FieldPath],
    pub policy: &'a Policy,
    /// The caller, as a map of `username`, `uid`, `groups` and `extra`.
    pub requester: &'a (dyn Fn() -> Value + Sync),
    /// The Namespace that the object is in, if it exists.
    pub namespace: &'a (dyn Fn() -> Option<Value> + Sync),
    /// Warns the client of what preparing did, which cannot be told afterwards.
    pub warn: &'a (dyn Fn(String) + Sync),
}

impl Context<'_> {
    pub(crate) fn is_on(&self, gate: Gate) -> bool {
        self.policy.gates.is_on(gate)
    }

    /// Whether this write loses the gate's fields. An object that was stored with them keeps them.
    pub(crate) fn drops(&self, gate: Gate, is_in_use: bool) -> bool {
        !self.is_on(gate) && !is_in_use
    }
}

/// The server's settings that rules depend on.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub allow_privileged: bool,
    pub gates: Gates,
}

/// A column of `kubectl get`.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: Str,
    /// An OpenAPI type, such as `string` or `integer`.
    pub cell_type: Str,
    pub format: Str,
    pub description: Str,
    /// Above 0, the column shows only in wide output.
    pub priority: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub cells: Vec<Value>,
    /// `TableRowCondition`s, which mark a finished Pod.
    pub conditions: Vec<Value>,
}
