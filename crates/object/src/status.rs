//! The one error type that clients see.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::ops::Deref;

use crate::{FieldError, Map, Str, Value, value};

/// A failed request. It dereferences to its code, reason, message and details.
#[derive(Clone, Debug, PartialEq)]
pub struct Status(Box<Failure>);

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub code: u16,
    pub reason: Reason,
    pub message: String,
    pub details: Option<Details>,
    /// Where a list whose snapshot has expired can go on from.
    pub continue_token: Option<String>,
    /// The reason that another server gave, which can be any text.
    relayed_reason: Option<Str>,
}

/// The variants' names are the reasons on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No reason is sent.
    Unknown,
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    NotAcceptable,
    AlreadyExists,
    Conflict,
    Gone,
    Expired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    Invalid,
    TooManyRequests,
    InternalError,
    ServerTimeout,
    ServiceUnavailable,
    Timeout,
}

impl Reason {
    fn code(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::NotAcceptable => 406,
            Self::AlreadyExists | Self::Conflict => 409,
            Self::Gone | Self::Expired => 410,
            Self::RequestEntityTooLarge => 413,
            Self::UnsupportedMediaType => 415,
            Self::Invalid => 422,
            Self::TooManyRequests => 429,
            Self::Unknown | Self::InternalError | Self::ServerTimeout => 500,
            Self::ServiceUnavailable => 503,
            Self::Timeout => 504,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub name: Str,
    pub group: Str,
    /// The kind in an `Invalid` status, and the resource in all others.
    pub kind: Str,
    pub uid: Str,
    pub causes: Vec<Cause>,
    pub retry_after_seconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    pub reason: Str,
    pub message: String,
    pub field: String,
}

/// A resource or kind with its group, shown as `deployments.apps` or `Deployment.apps`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qualified<'a> {
    pub group: &'a str,
    pub name: &'a str,
}

impl<'a> Qualified<'a> {
    pub const fn new(group: &'a str, name: &'a str) -> Self {
        Self { group, name }
    }
}

impl Display for Qualified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            "" => f.write_str(self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

impl Status {
    /// Three bytes of a request can break several rules, each of which takes a hundred to describe.
    pub const MAX_CAUSES: usize = 1000;

    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self(Box::new(Failure {
            code: reason.code(),
            reason,
            message: message.to_string(),
            details: None,
            continue_token: None,
            relayed_reason: None,
        }))
    }

    /// Another server's refusal. Its reason is only passed on, so that nothing here takes it for our own.
    pub fn relayed(code: u16, reason: &str, message: impl Display, details: Option<Details>) -> Self {
        let mut status = Self::new(Reason::Unknown, message).with_code(code);
        (status.0.relayed_reason, status.0.details) = (Some(reason.into()), details);
        status
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(Reason::BadRequest, message)
    }

    pub fn unauthorized() -> Self {
        Self::new(Reason::Unauthorized, "Unauthorized")
    }

    pub fn forbidden(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = match (resource.name, name) {
            ("", _) => format!("forbidden: {why}"),
            (_, "") => format!("{resource} is forbidden: {why}"),
            _ => format!("{resource} {name:?} is forbidden: {why}"),
        };
        Self::new(Reason::Forbidden, message).about(resource, name)
    }

    pub fn not_found(resource: Qualified<'_>, name: &str) -> Self {
        Self::new(Reason::NotFound, format_args!("{resource} {name:?} not found")).about(resource, name)
    }

    pub fn already_exists(resource: Qualified<'_>, name: &str) -> Self {
        Self::new(Reason::AlreadyExists, format_args!("{resource} {name:?} already exists"))
            .about(resource, name)
    }

    pub fn conflict(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {why}");
        Self::new(Reason::Conflict, message).about(resource, name)
    }

    pub fn method_not_allowed(resource: Qualified<'_>, verb: &str) -> Self {
        let message = format!("{verb} is not supported on resources of kind \"{resource}\"");
        Self::new(Reason::MethodNotAllowed, message).about(resource, "")
    }

    pub fn too_large(why: impl Display) -> Self {
        Self::new(Reason::RequestEntityTooLarge, format_args!("Request entity too large: {why}"))
    }

    pub fn invalid(kind: Qualified<'_>, name: &str, errors: &[FieldError]) -> Self {
        let (errors, others) = errors.split_at(errors.len().min(Self::MAX_CAUSES));
        let mut seen = HashSet::new();
        let mut lines: Vec<_> =
            errors.iter().map(FieldError::to_string).filter(|line| seen.insert(line.clone())).collect();
        if !others.is_empty() {
            lines.push("and more".into());
        }
        let message = match lines.as_slice() {
            [] => format!("{kind} {name:?} is invalid"),
            [only] => format!("{kind} {name:?} is invalid: {only}"),
            all => format!("{kind} {name:?} is invalid: [{}]", all.join(", ")),
        };
        Self::new(Reason::Invalid, message)
            .about(kind, name)
            .with_causes(errors.iter().map(FieldError::to_cause))
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(Reason::InternalError, format_args!("Internal error occurred: {cause}"))
            .with_causes([Cause { message: cause.to_string(), ..Cause::default() }])
    }

    /// Names the object in the details.
    pub fn about(mut self, subject: Qualified<'_>, name: &str) -> Self {
        let details = self.details_mut();
        (details.group, details.kind, details.name) =
            (subject.group.into(), subject.name.into(), name.into());
        self
    }

    pub fn with_causes(mut self, causes: impl IntoIterator<Item = Cause>) -> Self {
        self.details_mut().causes.extend(causes);
        self
    }

    pub fn with_retry_after(mut self, seconds: u32) -> Self {
        self.details_mut().retry_after_seconds = seconds;
        self
    }

    pub fn with_continue(mut self, token: String) -> Self {
        self.0.continue_token = Some(token);
        self
    }

    pub fn with_code(mut self, code: u16) -> Self {
        self.0.code = code;
        self
    }

    pub fn details_mut(&mut self) -> &mut Details {
        self.0.details.get_or_insert_default()
    }

    /// The `Status` object that is sent.
    pub fn to_value(&self) -> Value {
        let reason = match self.reason {
            Reason::Unknown => self.relayed_reason.clone(),
            reason => Some(format!("{reason:?}").into()),
        };
        without_empty(value!({
            "kind": "Status", "apiVersion": "v1", "status": "Failure", "code": self.code,
            "metadata": without_empty(value!({"continue": self.continue_token.as_ref()})),
            "message": &self.message, "reason": reason, "details": self.details.as_ref().map(Details::to_value),
        }))
    }
}

impl Details {
    pub fn to_value(&self) -> Value {
        let cause = |c: &Cause| {
            without_empty(value!({"reason": &c.reason, "message": &c.message, "field": &c.field}))
        };
        without_empty(value!({
            "name": &self.name, "group": &self.group, "kind": &self.kind, "uid": &self.uid,
            "causes": self.causes.iter().map(cause).collect::<Value>(),
            "retryAfterSeconds": self.retry_after_seconds,
        }))
    }
}

fn without_empty(mut object: Value) -> Value {
    Map::retain(object.ensure_map(), |_, member| match member {
        Value::Null | Value::Int(0) => false,
        Value::Str(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        _ => true,
    });
    object
}

impl Deref for Status {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Status {}
