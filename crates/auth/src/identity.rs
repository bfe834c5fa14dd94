//! The names of users and groups that have a meaning to the server.

use keelson_object::{Str, names};
use keelson_registry::UserInfo;

pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";
pub const MASTERS: &str = "system:masters";

/// The key in a user's extra that tells one of its credentials from another.
pub(crate) const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

pub(crate) const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// The node that a user is, if it is a kubelet. The name may be empty.
pub fn node_name(user: &UserInfo) -> Option<&str> {
    user.name.strip_prefix("system:node:").filter(|_| user.in_group("system:nodes"))
}

pub fn is_anonymous(user: &UserInfo) -> bool {
    user.name == ANONYMOUS || user.in_group(UNAUTHENTICATED)
}

pub fn account_username(namespace: &str, name: &str) -> Str {
    [ACCOUNT_PREFIX, namespace, ":", name].concat().into()
}

pub fn account_groups(namespace: &str) -> Vec<Str> {
    vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}").into()]
}

/// The namespace and name in a service account's username.
pub fn split_account_username(username: &str) -> Option<(&str, &str)> {
    let (namespace, name) = username.strip_prefix(ACCOUNT_PREFIX)?.split_once(':')?;
    (names::dns1123_label(namespace).is_ok() && names::dns1123_subdomain(name).is_ok())
        .then_some((namespace, name))
}

/// Puts a user in `system:authenticated`, unless it is anonymous or its groups settle the matter.
pub(crate) fn authenticated(mut user: UserInfo) -> UserInfo {
    if user.name != ANONYMOUS && !user.in_group(AUTHENTICATED) && !user.in_group(UNAUTHENTICATED) {
        user.groups.push(Str::new_static(AUTHENTICATED));
    }
    user
}
