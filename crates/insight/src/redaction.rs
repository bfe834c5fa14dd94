//! What is kept of a Secret: its keys, and which of them changed.
//!
//! Tools copy a Secret's values, or digests of them, into its annotations and labels. So those lose their
//! values too, and a field that is not named here is not kept at all.

use keelson_object::{Map, Str, Value};

const NOT_KEPT: &str = "(not kept)";
const CHANGED: &str = "(changed)";

const FIELDS: [&str; 4] = ["apiVersion", "immutable", "kind", "type"];
const METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "name",
    "namespace",
    "ownerReferences",
    "uid",
];

pub(crate) fn applies_to(group: &str, plural: &str) -> bool {
    group.is_empty() && plural == "secrets"
}

/// A value that differs from the one in `earlier` reads otherwise than the rest, so that a diff shows it.
pub(crate) fn of(secret: &Value, earlier: Option<&Value>) -> Value {
    let earlier_metadata = earlier.and_then(|earlier| earlier.get("metadata"));
    let metadata = secret.get("metadata").unwrap_or(&Value::Null);
    let mut kept = select(secret, earlier, &FIELDS, &["data"]);
    kept.insert("metadata", select(metadata, earlier_metadata, &METADATA, &["annotations", "labels"]));
    kept.into()
}

fn select(source: &Value, earlier: Option<&Value>, whole: &[&str], only_keys: &[&str]) -> Map {
    let keys_of = |field: &str, values: &Map| {
        let mask = |(key, value): (&Str, &Value)| {
            let was = earlier.and_then(|earlier| earlier.at([field, key.as_str()]));
            (key.clone(), Value::from(if was.is_some_and(|was| was != value) { CHANGED } else { NOT_KEPT }))
        };
        Value::Map(Map::from_sorted(values.iter().map(mask)))
    };
    let whole = whole.iter().filter_map(|field| Some((*field, source.get(field)?.clone())));
    let masked =
        only_keys.iter().filter_map(|field| Some((*field, keys_of(field, source.get(field)?.as_map()?))));
    whole.chain(masked).collect()
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[test]
    fn what_is_kept_of_a_secret_does_not_depend_on_its_values() {
        let secret = |text: &str| {
            let metadata = value!({
                "name": "a", "labels": {"hash": text}, "annotations": {"copy": text}, "managedFields": [{"manager": text}],
            });
            value!({"metadata": metadata, "data": {"key": text}, "stringData": {"key": text}, "future": text})
        };
        let kept = |text, earlier| of(&secret(text), Some(&secret(earlier)));
        assert_eq!(kept("one", "one"), kept("another", "another"));
        assert_eq!(kept("one", "two"), kept("another", "x"));
        assert_ne!(kept("one", "one"), kept("one", "two"));
    }
}
