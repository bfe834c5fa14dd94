//! Whether two values mean the same, as `1Gi` and `1073741824` do, or no list and an empty one.

use keelson_object::{Quantity, Schema, Value};
use keelson_types::view::Editor;

/// Compares two views of one struct: `same::<PodSpecMut>(spec, old_spec)`.
pub(crate) fn same<T: Editor>(a: T::View<'_>, b: T::View<'_>) -> bool {
    equivalent(T::schema(), a.value(), b.value())
}

pub fn equivalent(schema: &Schema, a: Option<&Value>, b: Option<&Value>) -> bool {
    a == b || differently_spelt(schema, a.unwrap_or(&Value::Null), b.unwrap_or(&Value::Null))
}

/// Where below them two values first differ, such as `[0].command`. `None` if they are equivalent.
pub(crate) fn first_difference(schema: &Schema, a: Option<&Value>, b: Option<&Value>) -> Option<String> {
    if equivalent(schema, a, b) {
        return None;
    }
    let inside = match (schema, a, b) {
        (Schema::List(list), Some(Value::List(a)), Some(Value::List(b))) if a.len() == b.len() => {
            a.iter().zip(b.iter()).enumerate().find_map(|(index, (a, b))| {
                Some(format!("[{index}]{}", first_difference(&list.items, Some(a), Some(b))?))
            })
        }
        (Schema::Struct(members), Some(a), Some(b)) => members.fields.iter().find_map(|field| {
            let name = &field.name;
            Some(format!(".{name}{}", first_difference(&field.schema, a.get(name), b.get(name))?))
        }),
        _ => None,
    };
    Some(inside.unwrap_or_default())
}

fn differently_spelt(schema: &Schema, a: &Value, b: &Value) -> bool {
    fn entries(value: &Value) -> &[(keelson_object::Str, Value)] {
        value.as_map().map_or(&[], |map| map.entries())
    }
    let alike = |schema: &Schema, a: &Value, b: &Value| a.shares(b) || differently_spelt(schema, a, b);
    match schema {
        Schema::Quantity => {
            let amount = |value: &Value| value.as_str()?.parse::<Quantity>().ok();
            a == b || amount(a).is_some_and(|a| Some(a) == amount(b))
        }
        Schema::List(list) => {
            let (a, b) = (a.as_list().unwrap_or_default(), b.as_list().unwrap_or_default());
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(&list.items, a, b))
        }
        Schema::Map(map) => {
            let (a, b) = (entries(a), entries(b));
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && alike(&map.values, &a.1, &b.1))
        }
        Schema::Struct(members) if !a.is_null() && !b.is_null() => members.fields.iter().all(|field| {
            let [a, b] = [a, b].map(|value| value.get(&field.name).unwrap_or(&Value::Null));
            alike(&field.schema, a, b)
        }),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;
    use keelson_types::core::v1::CONTAINER;

    use super::*;

    #[test]
    fn spelling_does_not_count() {
        let memory = |amount: &str| value!({"resources": {"limits": {"memory": amount}}});
        for (a, b, alike) in [
            (memory("1Gi"), memory("1073741824"), true),
            (memory("1Gi"), memory("1G"), false),
            (value!({"args": []}), value!({}), true),
            (value!({"args": ["1k"]}), value!({"args": ["1000"]}), false),
            (value!({"securityContext": {}}), value!({}), false),
        ] {
            assert_eq!(equivalent(&CONTAINER, Some(&a), Some(&b)), alike, "{a} and {b}");
        }
    }

    #[test]
    fn a_difference_is_located() {
        let env = |second: &str| value!({"env": vec![value!({"name": "a"}), value!({"name": second})]});
        for (a, b, place) in [
            (env("b"), env("b"), None),
            (env("b"), env("c"), Some(".env[1].name")),
            (env("b"), value!({}), Some(".env")),
        ] {
            assert_eq!(first_difference(&CONTAINER, Some(&a), Some(&b)).as_deref(), place);
        }
    }
}
