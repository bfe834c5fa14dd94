//! JSON patch, merge patch and strategic merge patch.

use keelson_object::patch::{self, JsonPatch};
use keelson_object::{RawJson, Status, Value, value};
use proptest::prelude::*;

use crate::widget::{WIDGET, data, seeded, specs};

type Patcher = fn(&mut Value, &Value) -> Result<(), Status>;

fn json(object: &mut Value, patch: &Value) -> Result<(), Status> {
    JsonPatch::parse(patch)?.apply(object)
}

fn strategic(spec: &mut Value, patch: &Value) -> Result<(), Status> {
    patch::strategic(spec, patch, &WIDGET.field("spec").unwrap().schema)
}

/// Each line is `OBJECT + PATCH = RESULT`, and the result of a refused patch is its status code.
fn check(patcher: Patcher, cases: &str) {
    for case in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (object, rest) = case.split_once(" + ").unwrap();
        let (patch, expected) = rest.split_once(" = ").unwrap();
        let mut object = data(object);
        let result = patcher(&mut object, &data(patch)).map_or_else(|status| status.code.into(), |()| object);
        assert_eq!(result, data(expected), "{case}");
    }
}

#[test]
fn json_patch() {
    check(
        json,
        "{a: 1} + [{op: add, path: /b, value: [2]}, {op: add, path: /a, value: 3}] = {a: 3, b: [2]}
         {a: [1]} + [{op: add, path: /a/-, value: 2}, {op: add, path: /a/0, value: 0}] = {a: [0, 1, 2]}
         {a: [1]} + [{op: add, path: /a/1, value: 2}, {op: add, path: /a/-1, value: 3}] = {a: [1, 2, 3]}
         {a: [1, 2, 3]} + [{op: remove, path: /a/-1}, {op: replace, path: /a/-2, value: 0}] = {a: [0, 2]}
         {a: 1} + [{op: replace, path: /b, value: 2}, {op: add, path: /c}] = {a: 1, b: 2, c: null}
         {a: 1} + [{op: test, path: '', value: {a: 1}}, {op: replace, path: '', value: {b: 2}}] = {b: 2}
         {a: [1, 2, 3]} + [{op: move, from: /a/0, path: /a/2}] = {a: [2, 3, 1]}
         {a: {b: 1}} + [{op: copy, from: /a, path: /c}, {op: remove, path: /c/b}] = {a: {b: 1}, c: {}}
         {a/b: {'~1': 1}} + [{op: remove, path: /a~1b/~01}] = {a/b: {}}
         {a: 1} + [{op: test, path: /missing, value: null}] = {a: 1}
         {a: 1} + [{op: test, path: /a, value: '1'}] = 422
         {a: 1} + [{op: add, path: /b/c, value: 1}] = 422
         {a: 1} + [{op: add, path: /a/b, value: 1}] = 422
         {a: 1} + [{op: add, path: '', value: {}}] = 422
         {a: 1} + [{op: remove, path: /b}] = 422
         {a: {}} + [{op: move, from: /a, path: /a/b}] = 422
         {a: [1]} + [{op: add, path: /a/2, value: 1}] = 422
         {a: [1]} + [{op: replace, path: /a/1, value: 1}] = 422
         {a: [1]} + [{op: remove, path: /a/-2}] = 422
         {a: [1]} + [{op: remove, path: /a/-}] = 422
         {} + [{op: frob, path: /a}] = 422
         {} + [{op: remove}] = 422
         {} + [{op: remove, path: 1}] = 400
         {} + [1] = 400
         {} + {op: remove, path: /a} = 400",
    );
}

#[test]
fn json_patch_limits() {
    let code = |mut object: Value, operations: &str, times: usize| {
        let operations = data(operations);
        let patch = operations.as_list().unwrap().iter().cycle().take(times).collect();
        json(&mut object, &patch).map_or_else(|status| status.code, |()| 200)
    };
    assert_eq!(code(data("{}"), "[{op: add, path: /a}]", 10_000), 200);
    assert_eq!(code(data("{}"), "[{op: add, path: /a}]", 10_001), 413);
    assert_eq!(code(data("{a: [x]}"), "[{op: copy, from: /a, path: /a/-}]", 10), 200);
    assert_eq!(code(data("{a: [x]}"), "[{op: copy, from: /a, path: /a/-}]", 60), 422);
    let bury =
        "[{op: add, path: /b, value: {}}, {op: move, from: /a, path: /b/a}, {op: move, from: /b, path: /a}]";
    assert_eq!(code(data("{a: {}}"), bury, 30), 200);
    assert_eq!(code(data("{a: {}}"), bury, 9_999), 422);
}

#[test]
fn merge_patch() {
    check(
        patch::merge,
        "{a: 1, b: {c: 2, d: 3}} + {a: null, b: {c: 4}, e: 5} = {b: {c: 4, d: 3}, e: 5}
         {a: [1, 2]} + {a: [3, null]} = {a: [3, null]}
         {a: 1} + {a: {b: null, c: [{d: null}]}} = {a: {c: [{}]}}
         {a: {b: 1}} + {a: x, c: null} = {a: x}
         {a: 1} + [1] = 400
         {a: 1} + null = 400",
    );
}

#[test]
fn strategic_maps() {
    check(
        strategic,
        "{labels: {a: x, b: x}} + {labels: {a: null, c: x}, replicas: 2} = {labels: {b: x, c: x}, replicas: 2}
         {labels: {a: x}} + {labels: {$patch: replace, b: x}} = {labels: {b: x}}
         {labels: {a: x}} + {labels: {$patch: delete}} = {labels: {}}
         {} + {labels: {$patch: delete}, source: {url: null}} = {source: {}}
         {source: {disk: d}} + {source: {$retainKeys: [url], url: u}} = {source: {url: u}}
         {source: {disk: d}} + {source: {$retainKeys: [disk], url: u}} = 400
         {source: {disk: d}} + {source: {$retainKeys: url}} = 400
         {labels: {a: x}} + {labels: {$patch: frob}} = 400
         {free: {a: {b: 1}, c: [1]}} + {free: {a: {d: 2}, c: [2]}} = {free: {a: {b: 1, d: 2}, c: [2]}}
         {} + [] = 400",
    );
}

#[test]
fn strategic_lists() {
    check(
        strategic,
        "{args: [a, b]} + {args: [c]} = {args: [c]}
         {set: [a, b]} + {set: [c, a, c]} = {set: [c, a, b]}
         {set: [a, b, c]} + {$deleteFromPrimitiveList/set: [b, z]} = {set: [a, c]}
         {set: [a, b, c]} + {$setElementOrder/set: [c, a]} = {set: [b, c, a]}
         {} + {$setElementOrder/set: [a], $deleteFromPrimitiveList/set: [b]} = {}
         {parts: [{name: a, size: 1}]} + {parts: [{name: a, tags: {t: x}}]} = {parts: [{name: a, size: 1, tags: {t: x}}]}
         {parts: [{name: a}, {name: b}]} + {parts: [{name: c}]} = {parts: [{name: c}, {name: a}, {name: b}]}
         {parts: [{name: a}, {name: b}]} + {parts: [{name: b}, {name: c}]} = {parts: [{name: a}, {name: b}, {name: c}]}
         {parts: [{name: a}]} + {parts: []} = {parts: [{name: a}]}
         {parts: [{name: a}, {name: b}, {name: a}]} + {parts: [{name: a, $patch: delete}]} = {parts: [{name: b}]}
         {parts: [{name: a}]} + {parts: [{name: b}, {$patch: replace}]} = {parts: [{name: b}]}
         {} + {parts: [{name: a}, {name: b, $patch: delete}]} = {parts: [{name: a}]}
         {ports: [{port: 53, protocol: TCP}]} + {ports: [{port: 53, protocol: UDP}]} = {ports: [{port: 53, protocol: UDP}]}
         {parts: [{name: a}, {name: b}]} + {$setElementOrder/parts: [{name: c}], parts: [{name: c}]} = {parts: [{name: c}, {name: a}, {name: b}]}
         {parts: [{name: a}, {name: b}]} + {$setElementOrder/parts: [{name: c}], parts: [{name: c}, {name: a, $patch: delete}]} = {parts: [{name: b}, {name: c}]}
         {parts: [{name: a}]} + {$setElementOrder/parts: [{name: a}], parts: [{name: c}]} = 400
         {parts: [{name: a}]} + {$setElementOrder: []} = 400
         {parts: [{name: a}]} + {$setElementOrder/parts: [{name: c}], parts: [{name: c}, {$patch: replace}]} = 400
         {} + {$setElementOrder/set: [a], set: []} = 400
         {parts: [{name: a}]} + {parts: [{size: 1}]} = 400
         {parts: [{name: a}]} + {parts: [a]} = 400
         {set: []} + {set: [[a]]} = 422",
    );
}

#[test]
fn a_strategic_patch_may_not_name_one_item_endlessly() {
    for (times, code) in [(32, 200), (33, 413)] {
        let patch = value!({"parts": vec![data("{name: a}"); times]});
        let result = strategic(&mut data("{parts: [{name: a}]}"), &patch);
        assert_eq!(result.map_or_else(|status| status.code, |()| 200), code);
    }
}

#[test]
fn patches_reach_into_raw_json_and_share_the_rest() {
    let original = value!({"raw": RawJson::from_trusted(r#"{"a":1}"#), "labels": {"a": "x"}});
    let patches: [(Patcher, _); 3] = [
        (json, "[{op: add, path: /raw/b, value: 2}]"),
        (patch::merge, "{raw: {b: 2}}"),
        (strategic, "{raw: {b: 2}}"),
    ];
    for (patcher, patch) in patches {
        let mut object = original.clone();
        patcher(&mut object, &data(patch)).unwrap();
        assert_eq!(object.get("raw"), Some(&data("{a: 1, b: 2}")));
        assert!(object.get("labels").unwrap().shares(original.get("labels").unwrap()));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn merging_is_idempotent_and_an_object_merged_into_itself_stays(old in specs(), patch in specs()) {
        for patcher in [patch::merge as Patcher, strategic] {
            let mut once = old.clone();
            patcher(&mut once, &old).unwrap();
            prop_assert_eq!(&once, &old);
            patcher(&mut once, &patch).unwrap();
            let mut twice = once.clone();
            patcher(&mut twice, &patch).unwrap();
            prop_assert_eq!(twice, once);
        }
    }

    #[test]
    fn a_merged_list_keeps_the_order_of_the_patch_and_of_the_rest(old in specs(), patch in specs()) {
        let set = |spec: &Value| spec.get("set").and_then(Value::as_list).unwrap_or_default().to_vec();
        let mut merged = old.clone();
        strategic(&mut merged, &patch).unwrap();
        let split = |spec: &Value| set(spec).into_iter().partition::<Vec<_>, _>(|item| set(&patch).contains(item));
        prop_assert_eq!(split(&merged), (set(&patch), split(&old).1));
    }
}
