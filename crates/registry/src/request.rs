//! Who asks for what.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use keelson_kinds::{Resource, Role, Subresource};
use keelson_object::ownership::{Converter, Ownership};
use keelson_object::{FieldError, FieldPath, Map, Qualified, Schema, Status, Str, Value, value};
use parking_lot::Mutex;

use crate::Sender;

/// A request that has been authenticated, authorized and routed.
#[derive(Clone)]
pub struct Request {
    pub user: Arc<UserInfo>,
    pub resource: Arc<Resource>,
    /// Empty for the main resource.
    pub subresource: &'static str,
    /// Empty for a cluster-scoped resource, or for all namespaces.
    pub namespace: Str,
    /// Empty for the collection.
    pub name: Str,
    pub warnings: Warnings,
    pub audit: AuditAnnotations,
    pub sender: Sender,
    /// The lists and maps that the body sent empty, and that its normal form therefore lacks.
    pub sent_empty: OnceLock<Vec<FieldPath>>,
}

impl Request {
    /// A request that the server makes of itself.
    pub fn internal(resource: &Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self {
            user: UserInfo::server(),
            resource: resource.clone(),
            subresource: "",
            namespace: namespace.into(),
            name: name.into(),
            warnings: Warnings::default(),
            audit: AuditAnnotations::default(),
            sender: Sender::default(),
            sent_empty: OnceLock::new(),
        }
    }

    pub fn note_sent_empty(&self, fields: Vec<FieldPath>) {
        _ = self.sent_empty.set(fields);
    }

    /// Whether the body had `[]` or `{}` at this path.
    pub fn was_sent_empty(&self, path: &str) -> bool {
        self.sent_empty.get().into_iter().flatten().any(|field| field.as_str() == path)
    }

    pub fn through(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    pub fn subresource(&self) -> Option<&Subresource> {
        self.resource.subresource(self.subresource)
    }

    /// Whether the body is the resource's own kind, and not, say, its `Scale`.
    pub fn carries_own_kind(&self) -> bool {
        self.subresource().is_none_or(|subresource| subresource.role == Role::Part)
    }

    /// How a write through this endpoint is recorded in managedFields.
    pub(crate) fn ownership<'a>(
        &'a self,
        manager: &'a str,
        now: Timestamp,
        converter: &'a dyn Converter,
    ) -> Ownership<'a> {
        let BodyType { api_version, kind, schema, .. } = self.body_type();
        let subresource = self.subresource;
        let unowned =
            if self.carries_own_kind() { self.resource.rules.unowned_fields(subresource) } else { &[] };
        Ownership { schema, api_version, kind, subresource, manager, now, unowned, converter }
    }

    /// Whether the body's type has a protobuf message, which a custom resource's has not.
    pub fn has_protobuf(&self) -> bool {
        self.resource.custom().is_none() || !self.carries_own_kind()
    }

    /// A custom resource's wrong `kind` or `apiVersion` is an invalid field, and not a malformed body.
    pub fn check_custom_type(&self, object: &Value, field: &'static str) -> Result<(), Status> {
        let Resource { group, api_version, kind, .. } = &*self.resource;
        let text = |field| object.get(field).and_then(Value::as_str).unwrap_or_default();
        let wanted = if field == "kind" { kind } else { api_version };
        if text(field) == wanted {
            return Ok(());
        }
        let error = FieldError::invalid(FieldPath::new(field), text(field), format!("must be {wanted}"));
        Err(Status::invalid(
            Qualified::new(group, text("kind")),
            crate::metadata(object).name().get(),
            &[error],
        ))
    }

    /// Whether this is a request for `plural` of the core group.
    pub(crate) fn is_for(&self, plural: &str) -> bool {
        self.resource.group.is_empty() && self.resource.plural == plural
    }

    pub(crate) fn not_found(&self) -> Status {
        Status::not_found(self.resource.qualified(), &self.name)
    }

    /// The type of the object that this request carries and returns.
    pub fn body_type(&self) -> BodyType<'_> {
        BodyType::of(&self.resource, self.subresource)
    }
}

#[derive(Clone, Copy)]
pub struct BodyType<'a> {
    pub api_version: &'a Str,
    pub kind: &'a Str,
    pub schema: &'a Schema,
}

impl<'a> BodyType<'a> {
    pub fn of(resource: &'a Resource, subresource: &str) -> Self {
        match resource.subresource(subresource) {
            Some(part) => Self { api_version: &part.api_version, kind: &part.kind, schema: &part.schema },
            None => {
                Self { api_version: &resource.api_version, kind: &resource.kind, schema: &resource.schema }
            }
        }
    }

    /// Whether a body may name `api_version`. Evictions are still taken in their old version.
    pub fn accepts(self, api_version: &str) -> bool {
        self.api_version == api_version || (self.kind == "Eviction" && api_version == "policy/v1beta1")
    }

    /// Gives an object the `apiVersion` and `kind` that a client may leave out.
    pub(crate) fn label(self, object: &mut Value) {
        for (field, wanted) in [("apiVersion", self.api_version), ("kind", self.kind)] {
            if object.get(field).and_then(Value::as_str) != Some(wanted) {
                object.ensure_map().insert(field, wanted);
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserInfo {
    pub name: Str,
    pub uid: Str,
    pub groups: Vec<Str>,
    pub extra: BTreeMap<Str, Vec<Str>>,
}

impl UserInfo {
    /// The server's own identity.
    pub fn server() -> Arc<Self> {
        let groups = vec!["system:masters".into(), "system:authenticated".into()];
        Arc::new(Self { name: "system:apiserver".into(), groups, ..Self::default() })
    }

    pub fn in_group(&self, group: &str) -> bool {
        self.groups.iter().any(|member| member == group)
    }

    /// The API's `UserInfo`, not normalized.
    pub fn to_value(&self) -> Value {
        let extra: Map = self.extra.iter().map(|(key, values)| (key.clone(), values.clone())).collect();
        value!({"username": &self.name, "uid": &self.uid, "groups": self.groups.clone(), "extra": extra})
    }
}

/// The warnings that go back with the answer, whether it is a success or not. Clones share them.
#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn add(&self, warning: impl Into<String>) {
        self.0.lock().push(warning.into());
    }

    /// In the order in which they were added. A write that was retried repeats its own.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// What admission has to say about a request in its audit event. Clones share it. The default keeps
/// nothing, and costs nothing.
#[derive(Clone, Default)]
pub struct AuditAnnotations {
    kept: Option<Arc<Mutex<BTreeMap<String, String>>>>,
    shows_body: bool,
}

impl AuditAnnotations {
    pub fn kept() -> Self {
        Self { kept: Some(Arc::default()), shows_body: false }
    }

    /// For an event that holds the request's body.
    pub fn kept_with_body() -> Self {
        Self { shows_body: true, ..Self::kept() }
    }

    /// Whether an annotation may quote the object, as a patch does.
    pub fn may_quote_body(&self) -> bool {
        self.shows_body
    }

    pub fn are_kept(&self) -> bool {
        self.kept.is_some()
    }

    pub fn add(&self, key: impl Display, value: impl Display) {
        if let Some(annotations) = &self.kept {
            annotations.lock().insert(key.to_string(), value.to_string());
        }
    }

    pub fn take(&self) -> BTreeMap<String, String> {
        self.kept.as_ref().map(|annotations| std::mem::take(&mut *annotations.lock())).unwrap_or_default()
    }
}
