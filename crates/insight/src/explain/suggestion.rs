//! The smallest role, and its binding, that allow one request.

use keelson_auth::{Access, RbacObject, Target, smallest_rule, split_account_username};
use keelson_object::{Value, json, value};
use keelson_registry::UserInfo;

use super::asked;

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
const MAX_READABLE_BYTES: usize = 50;

pub(super) fn for_access(access: &Access<'_>) -> Vec<Value> {
    let (namespace, subject) = (access.namespace(), subject(access.user));
    let name = name(access, &subject);
    let kind = |is_binding| RbacObject { namespace, name: &name, is_binding }.kind();
    let mut metadata = value!({"name": &name});
    metadata.ensure_map().assign("namespace", (!namespace.is_empty()).then(|| namespace.into()));
    let role = value!({
        "apiVersion": API_VERSION, "kind": kind(false), "metadata": &metadata, "rules": [smallest_rule(access)],
    });
    let binding = value!({
        "apiVersion": API_VERSION, "kind": kind(true), "metadata": metadata, "subjects": [subject],
        "roleRef": {"apiGroup": GROUP, "kind": kind(false), "name": &name},
    });
    vec![role, binding]
}

fn subject(user: &UserInfo) -> Value {
    match (split_account_username(&user.name), user.groups.first()) {
        (Some((namespace, name)), _) => {
            value!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
        }
        (None, Some(group)) if user.name.is_empty() => {
            value!({"apiGroup": GROUP, "kind": "Group", "name": group})
        }
        (None, _) => value!({"apiGroup": GROUP, "kind": "User", "name": &user.name}),
    }
}

/// Such as `ann-get-pods-log-1c291ca3`. The checksum keeps one suggestion from replacing another.
fn name(access: &Access<'_>, subject: &Value) -> String {
    let who = subject.get("name").and_then(Value::as_str).unwrap_or_default();
    let what = match access.target {
        Target::Path(path) => path.into(),
        Target::Resource(target) => target.with_subresource(),
    };
    let words = [who, access.verb, &what].join(" ").to_ascii_lowercase();
    let words = words.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name: String = words.flat_map(|word| [word, "-"]).collect();
    name.truncate(MAX_READABLE_BYTES);
    let checksum = crc32fast::hash(&json::to_vec(&value!([subject, asked::to_value(access)])));
    format!("{name}{checksum:08x}")
}
