//! Joins the aggregated APIs' parts, so that no name in the version 2 document means two things.

use std::collections::{BTreeMap, HashMap};

use keelson_object::{Map, Str, Value};
use keelson_types::openapi::Dialect;

use super::for_each_reference;

const KINDS: &str = "x-kubernetes-group-version-kind";
/// Every server has its copy of these, from whichever release it was built with. One stands for all.
const SHARED_PACKAGES: [&str; 2] = ["io.k8s.apimachinery.", "io.k8s.api."];

type Members = BTreeMap<Str, Value>;

/// The definitions and paths to add to a document whose definitions have `own_names`.
pub(in crate::openapi) fn merge<'a>(
    parts: Vec<Value>,
    own_names: impl Iterator<Item = &'a Str>,
) -> [Value; 2] {
    // A null stands for a definition of our own.
    let mut definitions: Members = own_names.map(|name| (name.clone(), Value::Null)).collect();
    let mut paths = Members::new();
    for mut part in parts {
        let new_names = new_names(&members(&part, "definitions"), &definitions);
        for_each_reference(&mut part, &|reference, name| {
            if let Some(new) = new_names.get(name) {
                reference.insert("$ref", format!("{}{new}", Dialect::V2.reference_prefix()));
            }
        });
        paths.extend(members(&part, "paths"));
        for (name, mut definition) in members(&part, "definitions") {
            // A kind may have only one definition.
            if definitions.get(&name).is_some_and(|it| it.is_null() || it.get(KINDS) == definition.get(KINDS))
            {
                definition.ensure_map().remove(KINDS);
            }
            definitions.entry(new_names.get(&name).cloned().unwrap_or(name)).or_insert(definition);
        }
    }
    definitions.retain(|_, definition| !definition.is_null());
    [definitions, paths].map(|members| Map::from_sorted(members).into())
}

/// If any name is taken by something else, all that are taken change: equal definitions may refer to it.
fn new_names(added: &Members, present: &Members) -> HashMap<Str, Str> {
    let is_shared = |name: &str| SHARED_PACKAGES.iter().any(|package| name.starts_with(package));
    let taken: Vec<_> = added.keys().filter(|name| !is_shared(name) && present.contains_key(*name)).collect();
    if taken.iter().all(|name| added.get(*name) == present.get(*name)) {
        return HashMap::new();
    }
    let free = |name: &Str| {
        let mut numbered = (2..u32::MAX).map(|number| Str::from(format!("{name}_v{number}")));
        numbered.find(|new| !present.contains_key(new) && !added.contains_key(new)).unwrap_or_default()
    };
    taken.into_iter().map(|name| (name.clone(), free(name))).collect()
}

fn members(holder: &Value, field: &str) -> Members {
    holder.get(field).and_then(Value::as_map).into_iter().flat_map(Map::entries).cloned().collect()
}

#[cfg(test)]
mod tests {
    use keelson_object::yaml;

    use super::*;

    #[track_caller]
    fn check(own_names: &[&str], parts: &[&str], expected: &str) {
        let parse = |text: &str| yaml::parse(text.replace('@', "#/definitions/").as_bytes()).unwrap();
        let parts = parts.iter().map(|part| parse(&format!("definitions: {part}"))).collect();
        let own_names: Vec<Str> = own_names.iter().copied().map(Str::from).collect();
        assert_eq!(merge(parts, own_names.iter())[0], parse(expected));
    }

    #[test]
    fn a_name_keeps_one_meaning() {
        check(&[], &["{A: {type: string}}", "{A: {type: string}, B: {}}"], "{A: {type: string}, B: {}}");
        check(&["A", "A_v2"], &["{A: {}, B: {$ref: '@A'}}"], "{A_v3: {}, B: {$ref: '@A_v3'}}");
        check(&["io.k8s.api.A"], &["{io.k8s.api.A: {}, io.k8s.api.B: {}}"], "{io.k8s.api.B: {}}");
        check(
            &[],
            &["{A: {$ref: '@B'}, B: {}}", "{A: {$ref: '@B'}, B: {type: string}}"],
            "{A: {$ref: '@B'}, B: {}, A_v2: {$ref: '@B_v2'}, B_v2: {type: string}}",
        );
    }
}
