//! The four patches. An input is an object, and patches for it: a list is a JSON patch, and a map is each of the others.

use std::collections::BTreeSet;

use keelson_object::patch::{self, JsonPatch};
use keelson_object::{Ordered, Schema, Value, json, normalize, value, yaml};

use crate::mutation::{Form, members_within};
use crate::{Target, ownership, text};

pub(crate) static TARGET: Target = Target { name: "patches", check, seeds, form: Form::Steps };

const OBJECTS: &str = r#"
- apiVersion: v1
  kind: Pod
  metadata: {name: a, labels: {a: x, b/c: "y"}, finalizers: [a, b], ownerReferences: [{uid: u, name: o}]}
  spec:
    nodeSelector: {a: x}
    volumes: [{name: v, emptyDir: {}}]
    containers:
      - {name: a, args: [x], env: [{name: A, value: a}, {name: B}], resources: {limits: {cpu: 1}}}
      - {name: b, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}
- apiVersion: v1
  kind: Service
  metadata:
    name: a
    annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"Service","spec":{"type":"A"}}'}
    managedFields:
      - manager: old
        operation: Apply
        apiVersion: v1
        fieldsType: FieldsV1
        fieldsV1: {"f:metadata": {"f:finalizers": {'v:"a"': {}, "i:0": {}}}, "f:spec": {"f:type": {}, "f:ports": {'k:{"port":1,"protocol":"TCP"}': {".": {}, "f:port": {}}}}}
  spec: {type: A, selector: {a: x}, ports: [{port: 1}, {port: 2, protocol: UDP}]}
  status: {conditions: [{type: A, status: "True"}]}
- {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: a}, data: {a: [1, {b: 2}]}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {strategy: {rollingUpdate: {maxSurge: 1}}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {a: x}}}}
"#;

const PATCHES: &str = r#"
- [{op: add, path: /metadata/finalizers/-, value: c}, {op: move, from: /metadata/labels/b~1c, path: /spec/a}]
- [{op: copy, from: /metadata/name, path: /data/a/0}, {op: remove, path: /data/a/-1}]
- [{op: test, path: /metadata/name, value: a}, {op: replace, path: /metadata, value: {name: b}}]
- {metadata: {labels: {a: null, c: z}, finalizers: [c, a]}, data: {a: {b: null}}}
- {metadata: {labels: {$patch: replace}, $deleteFromPrimitiveList/finalizers: [a], $setElementOrder/finalizers: [b]}}
- {spec: {containers: [{name: c}, {name: a, env: [{name: B, value: b}]}]}}
- {spec: {$setElementOrder/containers: [{name: c}, {name: a}], containers: [{name: c}, {name: b, $patch: delete}]}}
- {spec: {volumes: [{name: v, $retainKeys: [name, secret], secret: {}}]}}
- {spec: {type: B, ports: [{port: 1, name: p}]}}
"#;

fn seeds() -> Vec<Vec<u8>> {
    let list = |text: &str| yaml::parse(text.as_bytes()).unwrap().ensure_list().clone();
    let (objects, patches) = (list(OBJECTS), list(PATCHES));
    let of_object = |object: &Value| {
        let own = value!([object, object, {"metadata": {"name": "a"}}]);
        patches.iter().map(|patch| value!([object, patch, object])).chain([own]).collect::<Vec<_>>()
    };
    objects.iter().flat_map(of_object).map(|steps| json::to_vec(&steps)).collect()
}

fn check(input: &[u8]) {
    let Ok(Value::List(steps)) = json::parse(input) else { return };
    let Some((object, patches)) = steps.split_first() else { return };
    let Some(schema) = text::schema_of(object).filter(|it| it.field("metadata").is_some()) else { return };
    let Some(object) = normalized(object, schema) else { return };
    let before = json::to_vec(&object);
    for patch in patches {
        check_json_patch(&object, patch);
        check_merge(&object, patch);
        check_strategic(&object, patch, schema);
    }
    ownership::check(&object, patches, schema);
    assert_eq!(json::to_vec(&object), before, "a patch of a copy changed the original");
}

fn check_json_patch(object: &Value, patch: &Value) {
    let apply = |object: &Value, patch: &Value| {
        let mut object = object.clone();
        JsonPatch::parse(patch).ok()?.apply(&mut object).ok().map(|()| object)
    };
    let Some(whole) = apply(object, patch) else { return };
    let mut before = object.clone();
    for operation in patch.as_list().unwrap_or_default() {
        let after = apply(&before, &value!([operation])).unwrap();
        let text = |name| operation.get(name).and_then(Value::as_str).unwrap_or_default();
        let theirs = serde_json::to_value(&before).unwrap();
        let was_at = |name| json::parse(theirs.pointer(text(name))?.to_string().as_bytes()).ok();
        let then = |op, value| apply(&after, &value!([{"op": op, "path": text("path"), "value": value}]));
        let placed = match text("op") {
            "add" | "replace" => Some(operation.get("value").cloned().unwrap_or_default()),
            "copy" | "move" => was_at("from"),
            op => {
                let undone = if op == "test" {
                    Some(after.clone())
                } else {
                    was_at("path").and_then(|it| then("add", it))
                };
                assert!(undone.is_none_or(|it| Ordered(&it) == Ordered(&before)), "{operation} on {before}");
                None
            }
        };
        if let Some(placed) = placed.filter(|_| !text("path").ends_with("/-")) {
            assert!(then("test", placed).is_some(), "{operation} on {before} gives {after}");
        }
        before = after;
    }
    assert!(Ordered(&whole) == Ordered(&before), "a patch is its operations, one by one");
}

fn check_merge(object: &Value, patch: &Value) {
    /// RFC 7386, and stock's dropping of nulls from the maps in a list.
    fn merged(target: &Value, patch: &Value) -> Value {
        let members = match patch {
            Value::Map(members) => members,
            Value::List(items) => return items.iter().map(|item| merged(&Value::Null, item)).collect(),
            scalar => return scalar.clone(),
        };
        let mut target = target.unpacked();
        let map = target.ensure_map();
        for (key, member) in members.iter() {
            let new = (!member.is_null()).then(|| merged(map.get(key).unwrap_or(&Value::Null), member));
            map.assign(key.clone(), new);
        }
        target
    }
    let mut ours = object.clone();
    let ours = patch::merge(&mut ours, patch).ok().map(|()| ours);
    assert_eq!(ours, patch.as_map().map(|_| merged(object, patch)));
}

fn check_strategic(object: &Value, patch: &Value, schema: &Schema) {
    let apply = |object: &Value| {
        let mut object = object.clone();
        patch::strategic(&mut object, patch, schema).ok().map(|()| object)
    };
    let Some(once) = apply(object) else { return };
    let has_directives = members_within(patch).iter().any(|(key, _)| key.starts_with('$'));
    if has_directives || has_repeats(patch, schema) || has_repeats(object, schema) {
        return;
    }
    assert!(contains(&once, patch), "{once} lacks some of {patch}");
    for (key, member) in object.as_map().unwrap().iter().filter(|(key, _)| patch.get(key).is_none()) {
        assert_eq!(once.get(key), Some(member));
    }
    // As on stock, what is copied whole keeps its nulls, and what is added loses them.
    if has_blanks(patch) {
        return;
    }
    // A patch that fitted may be refused the second time: it then has something to merge with.
    if let Some((once, twice)) = normalized(&once, schema).and_then(|once| Some((apply(&once)?, once))) {
        assert_eq!(normalized(&once, schema), Some(twice), "the same patch again");
    }
}

/// Whether a list that is merged has two items with the same key.
fn has_repeats(value: &Value, schema: &Schema) -> bool {
    value.as_map().into_iter().flat_map(|map| map.iter()).any(|(name, member)| {
        let Some(field) = schema.field(name) else { return false };
        let (Schema::List(list), Some(items)) = (&*field.schema, member.as_list()) else {
            return has_repeats(member, &field.schema);
        };
        let key = |item| field.patch.merge_key.map_or(Some(item), |key| Value::get(item, key)).map(Ordered);
        let keys: BTreeSet<_> = items.iter().map(key).collect();
        let is_keyless = items.iter().any(|item| key(item).is_none_or(|key| key.0.is_null()));
        (field.patch.merge && (is_keyless || keys.len() < items.len()))
            || items.iter().any(|item| has_repeats(item, &list.items))
    })
}

/// Whether any member is null or empty.
pub(crate) fn has_blanks(value: &Value) -> bool {
    members_within(value).iter().any(|(_, member)| [Value::Null, value!({}), value!([])].contains(member))
}

/// Whether all that `part` sets is in `whole`.
pub(crate) fn contains(whole: &Value, part: &Value) -> bool {
    match (&whole.unpacked(), part) {
        (_, Value::Null) => true,
        (whole, Value::Map(members)) => {
            members.iter().all(|(key, member)| contains(whole.get(key).unwrap_or(&Value::Null), member))
        }
        (whole, Value::List(items)) => {
            let held = whole.as_list().unwrap_or_default();
            items.iter().all(|item| item.is_null() || held.iter().any(|held| contains(held, item)))
        }
        (whole, scalar) => Ordered(whole) == Ordered(scalar),
    }
}

pub(crate) fn normalized(value: &Value, schema: &Schema) -> Option<Value> {
    let mut value = value.clone();
    normalize(&mut value, schema).ok().map(|_| value)
}
