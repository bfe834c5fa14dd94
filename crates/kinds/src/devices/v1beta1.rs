//! `resource.k8s.io/v1beta1`: a request has no `exactly` around its fields, and a device has a `basic`.

use keelson_object::{Map, Value};

const REQUESTS: [&[&str]; 2] = [&["spec", "devices", "requests"], &["spec", "spec", "devices", "requests"]];
const DEVICES: &[&str] = &["spec", "devices"];

pub(crate) fn to_v1(mut object: Value) -> Value {
    for path in REQUESTS {
        edit_each(&mut object, path, |request| {
            // These two are written even when they are empty.
            request.retain(|key, value| key == "name" || value.as_str() != Some(""));
            let has_alternatives = request.contains_key("firstAvailable");
            nest(request, "exactly", &["name", "firstAvailable"], has_alternatives);
        });
    }
    edit_each(&mut object, DEVICES, |device| flatten(device, "basic"));
    object
}

pub(crate) fn from_v1(mut object: Value) -> Value {
    for path in REQUESTS {
        edit_each(&mut object, path, |request| flatten(request, "exactly"));
    }
    edit_each(&mut object, DEVICES, |device| nest(device, "basic", &["name"], false));
    object
}

/// Moves all members but those that `stay` into a new one.
fn nest(members: &mut Map, name: &'static str, stay: &[&str], unless_empty: bool) {
    let mut moved = members.clone();
    moved.retain(|key, _| !stay.contains(&key.as_str()));
    members.retain(|key, _| stay.contains(&key.as_str()));
    members.assign(name, (!unless_empty || !moved.is_empty()).then(|| moved.into()));
}

fn flatten(members: &mut Map, name: &str) {
    if let Some(Value::Map(inner)) = members.remove(name) {
        inner.iter().for_each(|(key, value)| members.insert(key.clone(), value));
    }
}

/// Does nothing in a kind that has no list at `path`.
fn edit_each(object: &mut Value, path: &[&str], edit: fn(&mut Map)) {
    let list = path.iter().try_fold(object, |parent, key| parent.as_map_mut()?.get_mut(key));
    if let Some(items) = list.and_then(Value::as_list_mut) {
        items.make_mut().iter_mut().filter_map(Value::as_map_mut).for_each(edit);
    }
}
