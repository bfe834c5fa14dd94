//! Bootstrap tokens, with which a node joins: `ID.SECRET`, checked against a Secret in `kube-system`.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use keelson_object::{Str, time};
use keelson_registry::{Lookup, Objects, UserInfo};
use keelson_types::core::v1::Secret;
use keelson_types::view::View;

use super::Outcome;
use crate::identity::authenticated;
use crate::memo::digest;

const GROUP: &str = "system:bootstrappers";

pub(super) struct BootstrapTokens {
    secrets: Lookup,
}

impl BootstrapTokens {
    pub(super) fn new(objects: &Objects) -> Self {
        Self { secrets: Lookup::new(objects, "", "secrets") }
    }

    /// `Ok(None)` unless the token is that of a Secret, so that a guess learns nothing.
    pub(super) fn user(&self, token: &[u8]) -> Outcome {
        let Some((id, password)) = split(token) else { return Ok(None) };
        let Some(secret) = self.secrets.value("kube-system", &format!("bootstrap-token-{id}")) else {
            return Ok(None);
        };
        let secret = Secret::new(&secret);
        let entry = |key| String::from_utf8_lossy(&secret.data().at(key).decode()).into_owned();
        if secret.r#type() != "bootstrap.kubernetes.io/token"
            || entry("token-id") != id
            || digest(entry("token-secret").as_bytes()) != digest(password.as_bytes())
        {
            return Ok(None);
        }

        let (expiration, extra_groups) = (entry("expiration"), entry("auth-extra-groups"));
        let mut groups: BTreeSet<_> = extra_groups.split(',').filter(|_| !extra_groups.is_empty()).collect();
        let flaw = if secret.metadata().deletion_timestamp().is_set() {
            "is being deleted"
        } else if !expiration.is_empty() && time::parse(&expiration).is_none_or(|end| end < Timestamp::now())
        {
            "has expired"
        } else if entry("usage-bootstrap-authentication") != "true" {
            "does not have usage-bootstrap-authentication=true"
        } else if !groups.iter().copied().all(is_extra_group) {
            "has auth-extra-groups that are not of the form system:bootstrappers:NAME"
        } else {
            groups.insert(GROUP);
            let (name, groups) = (format!("system:bootstrap:{id}").into(), groups.into_iter().map(Str::from));
            let user = UserInfo { name, groups: groups.collect(), ..UserInfo::default() };
            return Ok(Some(Arc::new(authenticated(user))));
        };
        Err(format!("invalid bearer token: the bootstrap token {id} {flaw}").into())
    }
}

fn split(token: &[u8]) -> Option<(&str, &str)> {
    let (id, password) = str::from_utf8(<&[u8; 23]>::try_from(token).ok()?).ok()?.split_once('.')?;
    (id.len() == 6 && id.chars().chain(password.chars()).all(is_plain)).then_some((id, password))
}

fn is_extra_group(group: &str) -> bool {
    group.strip_prefix(GROUP).and_then(|rest| rest.strip_prefix(':')).is_some_and(|name| {
        name.len() <= 256
            && name.ends_with(is_plain)
            && name.chars().all(|character| is_plain(character) || matches!(character, ':' | '-'))
    })
}

fn is_plain(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}
