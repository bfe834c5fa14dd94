//! Server-side apply, managedFields and FieldsV1.

use keelson_object::ownership::{Ownership, SingleVersion, is_well_formed};
use keelson_object::time::Timestamp;
use keelson_object::{Ordered, Schema, Value};

use crate::patches::{contains, has_blanks, normalized};
use crate::ready;

/// Creates `object`, with any managedFields that it brings, and applies each configuration in turn.
pub(crate) fn check(object: &Value, configs: &[Value], schema: &Schema) {
    let text = |name| object.get(name).and_then(Value::as_str).unwrap_or_default();
    let by = |manager| Ownership {
        schema,
        api_version: text("apiVersion"),
        kind: text("kind"),
        subresource: "",
        manager,
        now: Timestamp::UNIX_EPOCH,
        unowned: &[],
        converter: &SingleVersion,
    };
    let mut live = object.clone();
    ready(by("creator").update(None, &mut live));
    assert!(is_well_formed(&live, &Value::Null), "{live}");
    let mut resent = live.clone();
    ready(by("creator").update(None, &mut resent));
    assert_eq!(resent, live, "FieldsV1 is read as it was written");

    for (config, manager) in configs.iter().zip(["kubectl", "kubectl", "other"]) {
        let mut config = config.clone();
        config.ensure_map().insert("apiVersion", text("apiVersion"));
        config.ensure_map().insert("kind", text("kind"));
        let apply = |live: &Value, force| ready(by(manager).apply(Some(live), &config, force));
        let Ok(forced) = apply(&live, true) else { continue };
        match apply(&live, false) {
            Ok(unforced) => assert_eq!(unforced, forced, "force matters only in a conflict"),
            Err(refusal) => assert_eq!(refusal.code, 409),
        }
        assert!(is_well_formed(&forced, &Value::Null), "{forced}");
        // kubectl's apply rewrites an annotation.
        assert!(manager == "kubectl" || contains(&forced, &config), "{forced} lacks some of {config}");

        // Normalizing can respell a list's key. What is applied empty can be pruned, and come back.
        let Some(normal) = normalized(&forced, schema) else { continue };
        // An apply to an object without managers first gives it one.
        let is_managed = normal.at(["metadata", "managedFields"]).is_some();
        if is_managed && contains(&normal, &config) && !has_blanks(&config) {
            let again = normalized(&apply(&normal, false).unwrap(), schema).unwrap();
            assert!(Ordered(&again) == Ordered(&normal), "{config} again turns {normal} into {again}");
        }
        let mut unchanged = normal.clone();
        ready(by("updater").update(Some(&normal), &mut unchanged));
        assert_eq!(unchanged, normal, "an update that changes nothing");
        live = normal;
    }
}
