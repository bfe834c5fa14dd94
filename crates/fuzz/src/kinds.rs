//! Built-in objects through their kinds' rules. An input is an object and its updates, each with the
//! `subresource` that it goes through. The first may name a `release`.

use std::sync::{Arc, LazyLock};

use keelson_kinds::{
    Context, Excerpt, Gates, Policy, Release, Resource, Role, Rules, RuntimeConfig, Storage,
};
use keelson_object::time::{self, Timestamp};
use keelson_object::{Schema, Value, json, value};
use keelson_registry::{metadata, metadata_mut};

use crate::mutation::Form;
use crate::patches::normalized;
use crate::{Target, protobuf, random};

pub(crate) static TARGET: Target = Target { name: "kinds", check, seeds, form: Form::Steps };

type Resources = Vec<Arc<Resource>>;

/// The newest first.
static RELEASES: LazyLock<Vec<(Policy, Resources)>> = LazyLock::new(|| {
    let of = |gates| keelson_kinds::resources_of(gates, &RuntimeConfig::default()).unwrap();
    Release::all()
        .rev()
        .map(Gates::of)
        .map(|gates| (Policy { allow_privileged: true, gates }, of(gates)))
        .collect()
});

const NOW: Timestamp = Timestamp::constant(1_700_000_000, 0);

pub(crate) const DEFINITIONS: &str = "customresourcedefinitions";

/// What the recorded cases try, and a random object of every version of every resource.
fn seeds() -> Vec<Vec<u8>> {
    let tried = keelson_replay::writes().unwrap().into_iter().filter_map(|write| {
        let mut steps =
            labelled(&write.target, &write.objects).filter(|_| !write.target.starts_with(DEFINITIONS))?;
        steps.last_mut()?.ensure_map().insert("subresource", write.subresource);
        Some(steps)
    });
    let random =
        random::of_every_kind().filter(|(object, _)| find(object).is_some()).map(|(mut object, _)| {
            object.ensure_map().insert("metadata", value!({"name": "a"}));
            object.ensure_map().insert("release", "1.31");
            vec![object]
        });
    tried.chain(random).map(|steps| json::to_vec(&steps.into())).collect()
}

/// The objects, with the type of the built-in resource that a case calls `target`.
pub(crate) fn labelled(target: &str, objects: &[Value]) -> Option<Vec<Value>> {
    let is_named = |it: &&Arc<Resource>| {
        let names = [
            it.plural.to_string(),
            it.qualified().to_string(),
            format!("{}.{}.{}", it.plural, it.version, it.group),
        ];
        names.iter().any(|name| name == target)
    };
    let resource = RELEASES[0].1.iter().find(is_named)?;
    let label = |mut object: Value| {
        object.ensure_map().insert("apiVersion", &resource.api_version);
        object.ensure_map().insert("kind", &resource.kind);
        object
    };
    Some(objects.iter().cloned().map(label).collect())
}

fn check(input: &[u8]) {
    if let Ok(Value::List(steps)) = json::parse(input) {
        write_all(&steps);
    }
}

fn find(object: &Value) -> Option<(&'static Policy, &'static Arc<Resource>)> {
    let text = |name| object.get(name).and_then(Value::as_str).unwrap_or_default();
    let release = text("release").parse::<Release>().unwrap_or_default();
    let (policy, resources) = RELEASES.iter().find(|(policy, _)| policy.gates.release() == release)?;
    let is_it = |it: &&Arc<Resource>| it.kind == text("kind") && it.api_version == text("apiVersion");
    Some((policy, resources.iter().find(is_it).filter(|it| !matches!(it.storage, Storage::None))?))
}

/// Gives what is stored at the end.
pub(crate) fn write_all(steps: &[Value]) -> Option<Value> {
    let (policy, resource) = find(steps.first()?)?;
    let stored = resource.stored();
    let writer =
        Writer { rules: &**stored.rules, schema: &stored.schema, policy, api_version: &resource.api_version };
    let mut live = None;
    for step in steps {
        let part =
            step.get("subresource").and_then(Value::as_str).and_then(|name| resource.subresource(name));
        let subresource =
            part.filter(|part| part.role == Role::Part && live.is_some()).map_or("", |part| part.name);
        let Some(mut object) = normalized(step, &resource.schema) else { continue };
        object.ensure_map().insert("kind", &resource.kind);
        metadata_mut(&mut object).namespace().set(if resource.namespaced { "ns" } else { "" });
        let mut object = normalized(&object, &resource.schema)?;
        if let Storage::Converted(conversion) = &resource.storage {
            resource.rules.default(&mut object);
            object = normalized(&(conversion.to_stored)(object), &stored.schema).unwrap();
        } else {
            object = defaulted(writer.rules, writer.schema, object);
        }
        object.ensure_map().insert("apiVersion", &stored.api_version);
        let Some(written) = writer.write(object, live.as_ref(), subresource) else { continue };
        if policy.gates.release() == Release::NEWEST {
            protobuf::check_at_rest(&written, stored);
        }
        if let Storage::Converted(conversion) = &resource.storage {
            normalized(&(conversion.from_stored)(written.clone()), &resource.schema).unwrap();
        }
        match writer.write(written.clone(), Some(&written), "") {
            Some(back) => assert_eq!(
                metadata(&back).generation().get(),
                metadata(&written).generation().get(),
                "{back}"
            ),
            // As on stock, only an update looks at a Node's status.
            None => assert!(
                stored.kind == "Node",
                "{written} cannot be written back: {:?}",
                writer.faults(&written)
            ),
        }
        live = Some(written);
    }
    live
}

/// Defaults are complete at once, and leave the object in normal form.
pub(crate) fn defaulted(rules: &dyn Rules, schema: &Schema, mut object: Value) -> Value {
    rules.default(&mut object);
    let mut again = normalized(&object, schema).unwrap();
    assert!(again == object, "defaulted as {object}, and normalized as {again}");
    rules.default(&mut again);
    assert!(again == object, "defaulted as {object}, and then as {again}");
    object
}

/// The steps of the write path that belong to a kind.
pub(crate) struct Writer<'a> {
    pub(crate) rules: &'a dyn Rules,
    pub(crate) schema: &'a Schema,
    pub(crate) policy: &'a Policy,
    pub(crate) api_version: &'a str,
}

impl Writer<'_> {
    /// Gives the object as it would be stored, if it is valid.
    pub(crate) fn write(&self, mut object: Value, live: Option<&Value>, subresource: &str) -> Option<Value> {
        let (own, old) = (metadata_mut(&mut object), metadata(live.unwrap_or(&Value::Null)));
        own.uid().set("u");
        own.resource_version().set("1");
        own.creation_timestamp().set(time::format(NOW));
        own.generation().copy_from(old.generation());
        own.deletion_timestamp().clear();
        own.deletion_grace_period_seconds().clear();
        let context = self.context(subresource);
        self.rules.prepare(&mut object, live, &context);
        let mut object = normalized(&object, self.schema).unwrap();
        let validate = || self.rules.validate(&object, live, &context);
        let errors = validate();
        assert!(
            keelson_cel::if_cheap(validate).is_none_or(|trial| trial == errors),
            "a trial judges otherwise"
        );
        // Another server may have stored what this one refuses.
        self.check_row(&object);
        if !errors.is_empty() {
            return None;
        }
        self.rules.warnings(&object, live, &context);
        self.rules.default(&mut object);
        Some(object)
    }

    pub(crate) fn faults(&self, unchanged: &Value) -> Vec<keelson_object::FieldError> {
        self.rules.validate(unchanged, Some(unchanged), &self.context(""))
    }

    fn context<'a>(&'a self, subresource: &'a str) -> Context<'a> {
        Context {
            subresource,
            api_version: self.api_version,
            now: NOW,
            sent_empty: &[],
            policy: self.policy,
            requester: &|| value!({"username": "u"}),
            namespace: &|| None,
            warn: &drop,
        }
    }

    /// A table's row is the same when it is made from an excerpt of the stored bytes.
    fn check_row(&self, object: &Value) {
        self.rules.scale(object);
        self.rules.grace_period(object, None);
        self.rules.selectable_fields(object);
        let row = self.rules.row(object, NOW);
        assert!(row.cells.len() >= self.rules.columns().len());
        let (whole, excerpt) = match self.rules.excerpt() {
            Some(Excerpt::Json(paths)) => {
                let text = json::to_vec(object);
                (json::parse(&text), json::excerpt(&text, paths))
            }
            Some(Excerpt::Message(part)) => {
                let message = protobuf::to_message(object, self.schema);
                let decode = |schema| keelson_object::protobuf::decode_stored(&message, schema);
                (decode(self.schema), decode(part))
            }
            None => return,
        };
        assert_eq!(self.rules.row(&excerpt.unwrap(), NOW), self.rules.row(&whole.unwrap(), NOW), "{object}");
    }
}
