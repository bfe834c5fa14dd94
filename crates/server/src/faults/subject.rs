//! What a fault can know of a request.

use http::header::USER_AGENT;
use keelson_kinds::Verb;
use keelson_object::Str;
use keelson_registry::UserInfo;

use super::Fault;
use crate::exchange::Exchange;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Verb,
    Resource,
    Subresource,
    Namespace,
    Name,
    User,
    UserAgent,
}

impl Field {
    pub(super) const ALL: [Self; 7] = [
        Self::Verb,
        Self::Resource,
        Self::Subresource,
        Self::Namespace,
        Self::Name,
        Self::User,
        Self::UserAgent,
    ];

    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Verb => "verb",
            Self::Resource => "resource",
            Self::Subresource => "subresource",
            Self::Namespace => "namespace",
            Self::Name => "name",
            Self::User => "user",
            Self::UserAgent => "user-agent",
        }
    }
}

#[derive(Default)]
pub(super) struct Subject {
    pub(super) verb: &'static str,
    pub(super) group: Str,
    pub(super) resource: Str,
    pub(super) subresource: Str,
    pub(super) namespace: Str,
    pub(super) name: Str,
    pub(super) user: Str,
    pub(super) user_agent: Str,
}

impl Subject {
    pub(super) fn of(user: &UserInfo, exchange: &Exchange<'_>, target: &Target<'_>) -> Self {
        Self {
            verb: target.verb.map_or("", Verb::as_str),
            group: target.group.into(),
            resource: target.resource.into(),
            subresource: target.subresource.into(),
            namespace: target.namespace.into(),
            name: target.only_name(&exchange.query),
            user: user.name.as_str().into(),
            user_agent: exchange.header(USER_AGENT).into(),
        }
    }

    pub(super) fn matches(&self, fault: &Fault) -> bool {
        let allows = |field| {
            let mut allowed = fault.allowed(field).peekable();
            allowed.peek().is_none() || allowed.any(|value| self.has(field, value))
        };
        fault.effect.verbs().contains(&self.verb) && Field::ALL.into_iter().all(allows)
    }

    fn has(&self, field: Field, value: &str) -> bool {
        match field {
            Field::Verb => self.verb == value,
            Field::Resource => {
                self.resource == value || value.split_once('.') == Some((&self.resource, &self.group))
            }
            Field::Subresource => self.subresource == value,
            Field::Namespace => self.namespace == value,
            Field::Name => self.name == value,
            Field::User => self.user == value,
            Field::UserAgent => self.user_agent.starts_with(value),
        }
    }

    /// What a request shares with its retries. The user agent is left out, since it differs between machines.
    pub(super) fn series(&self) -> String {
        let Self { verb, group, resource, subresource, namespace, name, user, .. } = self;
        format!("{verb}/{group}/{resource}/{subresource}/{namespace}/{name}/{user}")
    }
}
