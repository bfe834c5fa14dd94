//! Changes to an object, as maps from paths such as `spec.containers.0.image` to values.

use anyhow::{Context, Result, ensure};
use keelson_object::{Map, Value};

/// Null removes what is at the path. The index after a list's last appends.
pub(crate) fn apply(object: &Value, under: &str, change: &Value) -> Result<Value> {
    let mut object = object.clone();
    for (path, value) in change.as_map().with_context(|| format!("{change} must be a map"))?.iter() {
        let steps = [segments(under), segments(path)].concat();
        set(&mut object, &steps, value).with_context(|| format!("cannot set {path}"))?;
    }
    Ok(object)
}

fn set(place: &mut Value, path: &[String], value: &Value) -> Result<()> {
    let Some((step, rest)) = path.split_first() else {
        *place = value.clone();
        return Ok(());
    };
    let removes = rest.is_empty() && value.is_null();
    match step.parse::<usize>() {
        Ok(index) if place.as_map().is_none() => {
            let list = place.ensure_list();
            ensure!(index <= list.len(), "the list has only {} items", list.len());
            if index == list.len() {
                list.push(Value::Null);
            }
            if removes {
                list.remove(index);
                return Ok(());
            }
            set(&mut list.make_mut()[index], rest, value)
        }
        _ if removes => {
            place.as_map_mut().and_then(|map| map.remove(step)).map(drop).context("it is not there")
        }
        _ => {
            ensure!(place.as_list().is_none(), "{step} is not an index");
            set(place.ensure_map().entry(step.as_str()), rest, value)
        }
    }
}

/// What is at a path. `*` stands for every item of a list.
pub(crate) fn pick(object: &Value, path: &str) -> Value {
    fn descend(value: &Value, path: &[String]) -> Value {
        let Some((step, rest)) = path.split_first() else { return value.clone() };
        let inner = match value.as_list() {
            Some(items) if step == "*" => return items.iter().map(|item| descend(item, rest)).collect(),
            Some(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            None => value.get(step),
        };
        inner.map_or(Value::Null, |inner| descend(inner, rest))
    }
    descend(object, &segments(path))
}

/// The change that makes `new` of `old`.
pub(crate) fn between(old: &Value, new: &Value) -> Value {
    fn collect(path: &str, old: Option<&Value>, new: Option<&Value>, change: &mut Map) {
        let below = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
        match (old, new) {
            _ if old == new => {}
            (Some(Value::Map(old)), Some(Value::Map(new))) => {
                for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(key))) {
                    collect(&below(&key.replace('.', "\\.")), old.get(key), new.get(key), change);
                }
            }
            (Some(Value::List(old)), Some(Value::List(new))) => {
                for index in 0..old.len().max(new.len()) {
                    collect(&below(&index.to_string()), old.get(index), new.get(index), change);
                }
            }
            (_, Some(Value::Null)) => change.insert(path, "<null>"),
            _ => change.insert(path, new.cloned()),
        }
    }
    let mut change = Map::default();
    collect("", Some(old), Some(new), &mut change);
    change.into()
}

/// A dot inside a key is written `\.`.
fn segments(path: &str) -> Vec<String> {
    path.replace("\\.", "\0").split_terminator('.').map(|step| step.replace('\0', ".")).collect()
}
