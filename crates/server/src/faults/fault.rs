//! One fault as a test describes it: what happens, to which requests, and how often.

use std::time::Duration;

use super::subject::Field;

const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// Something that goes wrong with chosen requests.
///
/// It strikes every request for a resource that it can apply to, until it is narrowed. Naming a
/// property twice, as in `.verb("get").verb("list")`, allows either value.
///
/// It also parses from the text that `keelson run --fault` takes, such as
/// `conflict,resource=configmaps,times=2`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Fault {
    pub(super) effect: Effect,
    pub(super) selectors: Vec<(Field, String)>,
    pub(super) rate: Option<f64>,
    pub(super) every: Option<u64>,
    pub(super) times: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Conflict,
    Throttle { retry_after_seconds: u32 },
    Delay(Duration),
    Expire { after: Duration },
}

/// Why a [`Fault`] makes no sense.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidFault(pub(super) String);

impl Fault {
    /// An update or a patch of an object that exists gets 409, as if someone else had written first.
    pub fn conflict() -> Self {
        Self::new(Effect::Conflict)
    }

    /// A request gets 429 with this `Retry-After`, as from a server whose queues are full.
    pub fn throttle(retry_after_seconds: u32) -> Self {
        Self::new(Effect::Throttle { retry_after_seconds })
    }

    /// A request waits this long, or until the fault is cleared. Past its time limit it gets 504.
    pub fn delay(duration: Duration) -> Self {
        Self::new(Effect::Delay(duration))
    }

    /// A watch ends with a 410 event after this long, but not before its initial events are sent.
    /// Watches that are open when the fault is added are struck too.
    pub fn expire(after: Duration) -> Self {
        Self::new(Effect::Expire { after })
    }

    /// Only this verb, spelt as in a Role.
    pub fn verb(self, verb: impl Into<String>) -> Self {
        self.only(Field::Verb, verb)
    }

    /// Only this plural, such as `deployments`, or `deployments.apps` to name the group too.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        self.only(Field::Resource, resource)
    }

    /// Only this subresource, such as `status`. The empty one is the object itself.
    pub fn subresource(self, subresource: impl Into<String>) -> Self {
        self.only(Field::Subresource, subresource)
    }

    /// Only this namespace. A list or a watch of all namespaces has the empty one.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.only(Field::Namespace, namespace)
    }

    /// Only the object of this name. As in a Role, a create has no name.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.only(Field::Name, name)
    }

    /// Only this user, after any impersonation.
    pub fn user(self, user: impl Into<String>) -> Self {
        self.only(Field::User, user)
    }

    /// Only clients whose `User-Agent` starts with this.
    pub fn user_agent(self, prefix: impl Into<String>) -> Self {
        self.only(Field::UserAgent, prefix)
    }

    /// Only this share of the requests, above 0 and up to 1.
    ///
    /// Whether a request is struck follows from the server's seed, the fault, and how many times that
    /// user has sent that verb for that object. Other requests, and their order, make no difference.
    pub fn rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Only each `nth` of the requests that match.
    pub fn every(self, nth: u64) -> Self {
        Self { every: Some(nth), ..self }
    }

    /// Only this many requests in all.
    pub fn times(self, count: u64) -> Self {
        Self { times: Some(count), ..self }
    }

    pub(super) fn new(effect: Effect) -> Self {
        Self { effect, selectors: Vec::new(), rate: None, every: None, times: None }
    }

    pub(super) fn only(mut self, field: Field, value: impl Into<String>) -> Self {
        self.selectors.push((field, value.into()));
        self
    }

    pub(super) fn allowed(&self, field: Field) -> impl Iterator<Item = &str> {
        self.selectors.iter().filter(move |(known, _)| *known == field).map(|(_, value)| value.as_str())
    }

    /// A fault that could never strike would let a test pass without testing anything.
    pub(super) fn check(&self) -> Result<(), InvalidFault> {
        let refuse = |why: String| Err(InvalidFault(why));
        let verbs = self.effect.verbs();
        if let Some(verb) = self.allowed(Field::Verb).find(|verb| !verbs.contains(verb)) {
            return refuse(format!("this fault cannot strike the verb {verb:?}; give {}", verbs.join(", ")));
        }
        let is_plural = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        if let Some(text) = self.allowed(Field::Resource).find(|text| !is_plural(text)) {
            return refuse(format!(
                "{text:?} is not a resource; give a plural such as pods or deployments.apps, and any subresource apart"
            ));
        }
        let has = |field| self.allowed(field).any(|value| !value.is_empty());
        let only_creates = has(Field::Verb) && self.allowed(Field::Verb).all(|verb| verb == "create");
        if only_creates && has(Field::Name) && !has(Field::Subresource) {
            return refuse("a create has no name in its URL; choose it by resource and namespace".into());
        }
        if self.rate.is_some_and(|rate| !(rate > 0.0 && rate <= 1.0)) {
            return refuse("give a rate above 0 and up to 1".into());
        }
        if self.every == Some(0) || self.times == Some(0) {
            return refuse("every and times start at 1".into());
        }
        Ok(())
    }
}

impl Effect {
    /// Those to which a real server can give such an answer.
    pub(super) fn verbs(self) -> &'static [&'static str] {
        match self {
            Self::Conflict => &["update", "patch"],
            Self::Expire { .. } => &["watch"],
            Self::Throttle { .. } | Self::Delay(_) => &VERBS,
        }
    }
}
