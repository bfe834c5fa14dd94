//! The conditions that the server itself reports in an object's status.

use jiff::Timestamp;
use keelson_object::{Value, time, value};

#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub kind: &'a str,
    /// `True`, `False` or `Unknown`.
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
}

impl<'a> Condition<'a> {
    pub fn new(kind: &'a str, holds: bool, reason: &'a str, message: &'a str) -> Self {
        Self { kind, status: if holds { "True" } else { "False" }, reason, message }
    }

    /// Puts it in the place of the one of its type. The time of transition moves only if the status does.
    pub fn set_on(self, object: &mut Value) {
        let conditions = object.ensure_map().entry("status").ensure_map().entry("conditions").ensure_list();
        let mut new = self.to_value();
        let Some(old) = conditions.make_mut().iter_mut().find(|old| old.get("type") == new.get("type"))
        else {
            return conditions.push(new);
        };
        if old.get("status") == new.get("status")
            && let Some(since) = old.get("lastTransitionTime").filter(|since| !since.is_null())
        {
            new.ensure_map().insert("lastTransitionTime", since);
        }
        *old = new;
    }

    /// As of now.
    pub fn to_value(self) -> Value {
        let Self { kind, status, reason, message } = self;
        let now = time::format(Timestamp::now());
        value!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now})
    }
}
