//! A request as a webhook or a policy is shown it: in the version that its rules ask for.

use std::sync::{Arc, OnceLock};

use keelson_kinds::Resource;
use keelson_object::{Status, Value, json, value};
use keelson_registry::{Attempt, AttemptOptions, BodyType, Lookup, Objects, Operation, Stored};

pub(super) struct Subject<'a> {
    pub(super) attempt: &'a Attempt<'a>,
    pub(super) version: Arc<Resource>,
    /// Null in a deletion.
    pub(super) object: Value,
    /// Null unless an object is updated or deleted.
    pub(super) old: Value,
    request: OnceLock<Value>,
    encoded: OnceLock<Vec<u8>>,
}

/// Converts one state of the object to each version at most once.
pub(super) struct Subjects<'a> {
    objects: &'a Objects,
    attempt: &'a Attempt<'a>,
    object: Value,
    converted: Vec<Arc<Subject<'a>>>,
}

impl<'a> Subjects<'a> {
    pub(super) fn new(objects: &'a Objects, attempt: &'a Attempt<'a>, object: &Value) -> Self {
        Self { objects, attempt, object: object.clone(), converted: Vec::new() }
    }

    pub(super) fn object(&self) -> &Value {
        &self.object
    }

    pub(super) fn replace(&mut self, object: &Value) {
        self.object = object.clone();
        self.converted.clear();
    }

    pub(super) async fn in_version(&mut self, version: Arc<Resource>) -> Result<Arc<Subject<'a>>, Status> {
        if let Some(known) =
            self.converted.iter().find(|known| known.version.api_version == version.api_version)
        {
            return Ok(known.clone());
        }
        let attempt = self.attempt;
        let object = self.convert(self.object.clone(), &version).await?;
        let old = self.convert(attempt.old.cloned().unwrap_or_default(), &version).await?;
        let subject = Arc::new(Subject {
            attempt,
            version,
            object,
            old,
            request: OnceLock::new(),
            encoded: OnceLock::new(),
        });
        self.converted.push(subject.clone());
        Ok(subject)
    }

    /// A Scale, an Eviction and the like are the same in every version of their parent.
    pub(super) async fn convert(&self, object: Value, version: &Arc<Resource>) -> Result<Value, Status> {
        let is_there = object.get("apiVersion").and_then(Value::as_str) == Some(&version.api_version);
        if is_there || object.is_null() || !self.attempt.request.carries_own_kind() {
            return Ok(object);
        }
        self.objects
            .registry()?
            .convert(object, version)
            .await
            .map_err(|status| Status::internal(&status.message))
    }
}

impl Subject<'_> {
    pub(super) fn body_type(&self) -> BodyType<'_> {
        BodyType::of(&self.version, self.attempt.request.subresource)
    }

    /// An `AdmissionRequest`, without its UID and its objects.
    pub(super) fn request(&self) -> &Value {
        self.request.get_or_init(|| self.describe())
    }

    fn describe(&self) -> Value {
        let (attempt, request) = (self.attempt, self.attempt.request);
        let kind = |body: BodyType<'_>| {
            let (group, version) = body.api_version.split_once('/').unwrap_or(("", body.api_version));
            value!({"group": group, "version": version, "kind": body.kind})
        };
        let resource =
            |it: &Resource| value!({"group": &it.group, "version": &it.version, "resource": &it.plural});
        without_empty(value!({
            "kind": kind(self.body_type()),
            "resource": resource(&self.version),
            "subResource": request.subresource,
            "requestKind": kind(request.body_type()),
            "requestResource": resource(&request.resource),
            "requestSubResource": request.subresource,
            "name": name_of(attempt),
            "namespace": namespace_of(attempt),
            "operation": operation_name(attempt.operation),
            "userInfo": without_empty(request.user.to_value()),
            "dryRun": attempt.dry_run,
            "options": attempt.options_object(),
        }))
    }

    /// The JSON of [`Self::request`] with the objects, made once for all webhooks.
    pub(super) fn encoded(&self) -> &[u8] {
        self.encoded.get_or_init(|| {
            let mut request = self.request().clone();
            request.ensure_map().insert("object", self.object.clone());
            request.ensure_map().insert("oldObject", self.old.clone());
            json::to_vec(&request)
        })
    }
}

fn without_empty(mut object: Value) -> Value {
    object.ensure_map().retain(|_, member| match member {
        Value::Str(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(members) => !members.is_empty(),
        _ => true,
    });
    object
}

pub(super) fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "CREATE",
        Operation::Update => "UPDATE",
        Operation::Delete => "DELETE",
        Operation::Connect => "CONNECT",
    }
}

/// The deletion of a collection is shown once for each object, but names none.
pub(super) fn name_of<'a>(attempt: &Attempt<'a>) -> &'a str {
    if matches!(attempt.options, AttemptOptions::DeleteCollection(_)) { "" } else { attempt.name }
}

/// A Namespace counts as being in itself.
pub(super) fn namespace_of<'a>(attempt: &Attempt<'a>) -> &'a str {
    if is_namespace(attempt) { attempt.name } else { &attempt.request.namespace }
}

pub(super) fn is_namespace(attempt: &Attempt<'_>) -> bool {
    attempt.request.resource.plural == "namespaces" && attempt.request.resource.group.is_empty()
}

pub(super) fn stored_namespace(objects: &Objects, name: &str) -> Result<Stored, Status> {
    Lookup::new(objects, "", "namespaces").require("", name)
}
