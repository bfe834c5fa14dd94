//! Trusts the identity in a request's headers, if the connection is from an authenticating proxy.

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use keelson_registry::UserInfo;
use x509_parser::prelude::X509Certificate;

use super::{Rejection, certificate, headers};
use crate::identity::authenticated;
use crate::{ConfigError, FrontProxyConfig};

/// Aggregated servers trust these, whatever this server is configured to read.
const STANDARD_HEADERS: [&str; 3] = ["x-remote-user", "x-remote-uid", "x-remote-group"];
const STANDARD_EXTRA_PREFIX: &str = "x-remote-extra-";

pub(super) struct FrontProxy {
    username: Vec<HeaderName>,
    uid: Vec<HeaderName>,
    groups: Vec<HeaderName>,
    extra_prefixes: Vec<HeaderName>,
}

impl FrontProxy {
    pub(super) fn new(config: &FrontProxyConfig) -> Result<Self, ConfigError> {
        Ok(Self {
            username: header_names("requestheader-username-headers", &config.username_headers)?,
            uid: header_names("requestheader-uid-headers", &config.uid_headers)?,
            groups: header_names("requestheader-group-headers", &config.group_headers)?,
            extra_prefixes: header_names(
                "requestheader-extra-headers-prefix",
                &config.extra_header_prefixes,
            )?,
        })
    }

    /// The user that a verified proxy names, if any.
    pub(super) fn user(&self, headers: &HeaderMap) -> Option<Arc<UserInfo>> {
        let first_of = |names: &[HeaderName]| names.iter().find_map(|name| headers::first(headers, name));
        let groups = self.groups.iter().flat_map(|name| headers.get_all(name));
        let mut user = UserInfo {
            name: first_of(&self.username)?,
            uid: first_of(&self.uid).unwrap_or_default(),
            groups: groups.filter(|group| !group.is_empty()).map(headers::text).collect(),
            ..UserInfo::default()
        };
        for prefix in &self.extra_prefixes {
            headers::collect_extra(headers, prefix.as_str(), &mut user.extra);
        }
        Some(Arc::new(authenticated(user)))
    }

    /// Removes every header that a server behind this one could take for an identity.
    pub(super) fn strip(&self, headers: &mut HeaderMap) {
        headers::remove_where(headers, |name| {
            let mut prefixes =
                self.extra_prefixes.iter().map(HeaderName::as_str).chain([STANDARD_EXTRA_PREFIX]);
            STANDARD_HEADERS.contains(&name.as_str())
                || [&self.username, &self.uid, &self.groups].iter().any(|names| names.contains(name))
                || prefixes.any(|prefix| name.as_str().starts_with(prefix))
        });
    }
}

pub(super) fn check_name(leaf: &X509Certificate<'_>, allowed: &[String]) -> Result<(), Rejection> {
    let name = certificate::common_name(leaf.subject())?;
    if allowed.is_empty() || allowed.contains(&name) {
        return Ok(());
    }
    Err(format!("the front proxy {name:?} is not among --requestheader-allowed-names").into())
}

fn header_names(flag: &str, names: &[String]) -> Result<Vec<HeaderName>, ConfigError> {
    let parse = |name: &String| {
        name.trim().parse().map_err(|_| {
            ConfigError::new(
                flag,
                format_args!("{name:?} is not a header name"),
                "use letters, digits and dashes",
            )
        })
    };
    names.iter().map(parse).collect()
}
