//! Keeps the default roles and bindings whole across restarts and upgrades. Additions stay.

use keelson_object::Value;
use keelson_registry::metadata;

use super::{Wanted, add_missing_metadata, copy_fields};

const AUTOUPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

const LISTS: [&[&str]; 2] = [&["subjects"], &["aggregationRule", "clusterRoleSelectors"]];

pub(super) fn wanted(object: Value) -> Wanted {
    Wanted::at_start(object).amended_by(add_what_is_missing)
}

pub(super) fn is_kept_up_to_date(object: &Value) -> bool {
    metadata(object).annotations().get(AUTOUPDATE) != Some("false")
}

fn add_what_is_missing(live: &mut Value, wanted: &Value) {
    if !is_kept_up_to_date(live) {
        return;
    }
    add_missing_metadata(live, wanted);
    copy_fields(live, wanted, &["roleRef"]);
    if wanted.get("aggregationRule").is_none() {
        // Aggregation would overwrite the rules.
        live.ensure_map().remove("aggregationRule");
    }
    for rule in keelson_auth::uncovered_rules(live, wanted) {
        live.ensure_map().entry("rules").ensure_list().push(rule);
    }
    for path in LISTS {
        for item in items_at(wanted, path) {
            if !items_at(live, path).contains(item) {
                let list = path.iter().fold(&mut *live, |parent, field| parent.ensure_map().entry(*field));
                list.ensure_list().push(item.clone());
            }
        }
    }
}

fn items_at<'a>(object: &'a Value, path: &[&str]) -> &'a [Value] {
    object.at(path.iter().copied()).and_then(Value::as_list).unwrap_or_default()
}
