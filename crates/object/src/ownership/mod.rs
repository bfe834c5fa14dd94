//! Field ownership: `metadata.managedFields` and server-side apply.
//!
//! Every write passes through here, so its cost follows what changed: the diff skips shared subtrees, and a
//! manager's fields are parsed and rewritten only if the write gives it or takes from it a path.

mod apply;
mod changes;
mod config;
mod diff;
mod entry;
mod field_set;
mod fields_v1;
mod last_applied;
mod prune;
mod scale;
mod shape;
mod takeover;
mod update;

use async_trait::async_trait;
use jiff::Timestamp;

use self::entry::{Entry, Operation};
pub use self::scale::Replicas;
pub use self::takeover::{Takeover, takeovers};
use crate::{RawJson, Schema, Status, Value, normalize, time, value};

/// One manager's write to one resource. Objects are given and returned in `api_version`.
pub struct Ownership<'a> {
    pub schema: &'a Schema,
    pub api_version: &'a str,
    pub kind: &'a str,
    /// Empty for the resource itself.
    pub subresource: &'a str,
    pub manager: &'a str,
    pub now: Timestamp,
    /// What this endpoint does not let a client write, such as `[["status"]]`.
    pub unowned: &'a [&'a [&'a str]],
    pub converter: &'a dyn Converter,
}

/// The resource's other versions, for managers that wrote in one of them.
#[async_trait]
pub trait Converter: Sync {
    /// `None` for a version that does not exist, whose managers are then dropped.
    fn version(&self, api_version: &str) -> Option<Version<'_>>;

    /// Converts from the version that the object names. The result is normalized.
    async fn convert(&self, object: &Value, api_version: &str) -> Result<Value, Status>;
}

/// What ownership needs to know of one version.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub schema: &'a Schema,
    pub unowned: &'a [&'a [&'a str]],
}

/// The converter of a resource that has no other version.
pub struct SingleVersion;

#[async_trait]
impl Converter for SingleVersion {
    fn version(&self, _: &str) -> Option<Version<'_>> {
        None
    }

    async fn convert(&self, _: &Value, api_version: &str) -> Result<Value, Status> {
        Err(Status::internal(format_args!("the resource has no version {api_version}")))
    }
}

/// Puts `live`'s managedFields back if `new` differs from it in nothing but their times, so that a write
/// which normalizing, defaulting or admission has undone commits nothing. `same` compares objects.
pub fn restore_times(live: &Value, new: &mut Value, same: impl FnOnce(&Value, &Value) -> bool) {
    fn timeless(entry: &Value) -> impl Iterator<Item = impl PartialEq> {
        entry.as_map().into_iter().flat_map(|entry| entry.iter()).filter(|(name, _)| *name != "time")
    }
    let (Some(Value::List(before)), Some(Value::List(after))) =
        (entry::managed_fields(live), entry::managed_fields(new))
    else {
        return;
    };
    if before != after
        && before.len() == after.len()
        && before.iter().zip(after).all(|(a, b)| timeless(a).eq(timeless(b)))
    {
        let mut restored = new.clone();
        entry::set_managed_fields(&mut restored, Some(before.clone().into()));
        if same(&restored, live) {
            *new = restored;
        }
    }
}

/// Whether the object's managedFields can be read. `trusted` is an object whose entries are known to be.
pub fn is_well_formed(object: &Value, trusted: &Value) -> bool {
    entry::managed_fields(object) == entry::managed_fields(trusted)
        || entry::read_untrusted(object, &[]).is_some()
}

fn recorded_name(manager: &str) -> &str {
    if manager.is_empty() { "unknown" } else { manager }
}

impl<'a> Ownership<'a> {
    fn own_version(&self) -> Version<'a> {
        Version { schema: self.schema, unowned: self.unowned }
    }

    fn version(&self, api_version: &str) -> Option<Version<'a>> {
        if api_version == self.api_version {
            Some(self.own_version())
        } else {
            self.converter.version(api_version)
        }
    }

    async fn convert(&self, object: &Value, api_version: &str) -> Result<Value, Status> {
        if object.get("apiVersion").and_then(Value::as_str) == Some(api_version) {
            return Ok(object.clone());
        }
        self.converter.convert(object, api_version).await
    }

    /// What a create starts from. Structs that are never absent, such as a `spec`, are thus nobody's addition.
    fn blank_object(&self) -> Value {
        let mut blank = value!({"apiVersion": self.api_version, "kind": self.kind});
        _ = normalize(&mut blank, self.schema);
        blank
    }

    fn new_entry(&self, manager: &str, operation: Operation) -> Entry {
        Entry {
            manager: recorded_name(manager).into(),
            operation,
            api_version: self.api_version.into(),
            subresource: self.subresource.into(),
            time: Some(time::format(self.now)),
            text: RawJson::from_trusted("{}"),
        }
    }
}
