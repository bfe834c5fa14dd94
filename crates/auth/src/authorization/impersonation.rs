//! Lets a user act as another, if it may assume every part of that identity.

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use keelson_object::Status;
use keelson_registry::UserInfo;

use super::{Access, Authorizer, ResourceAccess};
use crate::authentication::headers;
use crate::identity::{ANONYMOUS, UNAUTHENTICATED, account_groups, authenticated, split_account_username};

const PREFIX: &str = "impersonate-";
const USER: HeaderName = HeaderName::from_static("impersonate-user");
const GROUP: HeaderName = HeaderName::from_static("impersonate-group");
const UID: HeaderName = HeaderName::from_static("impersonate-uid");
const EXTRA_PREFIX: &str = "impersonate-extra-";

impl Authorizer {
    /// The user as whom the request goes on, which is `user` itself unless the headers ask otherwise.
    /// They are removed.
    pub async fn impersonate(
        &self,
        user: Arc<UserInfo>,
        headers: &mut HeaderMap,
    ) -> Result<Arc<UserInfo>, Status> {
        if !headers.keys().any(|name| name.as_str().starts_with(PREFIX)) {
            return Ok(user);
        }
        let mut assumed = UserInfo {
            name: headers::first(headers, &USER).unwrap_or_default(),
            uid: headers::first(headers, &UID).unwrap_or_default(),
            groups: headers.get_all(GROUP).iter().map(headers::text).collect(),
            ..UserInfo::default()
        };
        headers::collect_extra(headers, EXTRA_PREFIX, &mut assumed.extra);
        headers::remove_where(headers, |name| name.as_str().starts_with(PREFIX));
        if assumed == UserInfo::default() {
            return Ok(user);
        }
        if assumed.name.is_empty() {
            return Err(Status::bad_request(
                "impersonating a group, UID or extra needs Impersonate-User too",
            ));
        }
        self.authorize_impersonation(&user, &assumed).await?;
        Ok(Arc::new(with_implied_groups(assumed)))
    }

    pub async fn authorize_impersonation(&self, user: &UserInfo, assumed: &UserInfo) -> Result<(), Status> {
        for part in parts(assumed) {
            self.authorize(&Access::resource(user, "impersonate", part)).await?;
        }
        Ok(())
    }
}

/// Completes a user who is only named, and has shown no credentials.
pub fn with_implied_groups(mut user: UserInfo) -> UserInfo {
    if let Some((namespace, _)) = split_account_username(&user.name).filter(|_| user.groups.is_empty()) {
        user.groups = account_groups(namespace);
    }
    if user.name == ANONYMOUS && !user.in_group(UNAUTHENTICATED) {
        user.groups.push(UNAUTHENTICATED.into());
    }
    authenticated(user)
}

/// Each part of an identity, as the resource that a rule names to allow it.
fn parts(user: &UserInfo) -> Vec<ResourceAccess<'_>> {
    let core = |resource, name| ResourceAccess { resource, name, ..ResourceAccess::default() };
    let detail = |resource, name| ResourceAccess {
        group: "authentication.k8s.io",
        version: "v1",
        ..core(resource, name)
    };
    let mut parts = vec![match split_account_username(&user.name) {
        Some((namespace, name)) => ResourceAccess { namespace, ..core("serviceaccounts", name) },
        None => core("users", &user.name),
    }];
    parts.extend(user.groups.iter().map(|group| core("groups", group)));
    for (subresource, values) in &user.extra {
        parts
            .extend(values.iter().map(|value| ResourceAccess { subresource, ..detail("userextras", value) }));
    }
    parts.extend((!user.uid.is_empty()).then(|| detail("uids", &user.uid)));
    parts
}
