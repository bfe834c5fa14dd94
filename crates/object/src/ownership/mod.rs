//! Field ownership: `metadata.managedFields` and server-side apply.
#![allow(unused_variables, clippy::unused_async)]

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{Schema, Status, Value};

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

impl Ownership<'_> {
    /// Records a create (no `live`), an update or a patch in `new`'s managedFields.
    pub async fn update(&self, live: Option<&Value>, new: &mut Value) {}

    /// Merges `config` into `live`. The result still has to be normalized and defaulted.
    pub async fn apply(&self, live: Option<&Value>, config: &Value, force: bool) -> Result<Value, Status> {
        Err(Status::internal("server-side apply is not available"))
    }
}

/// Puts `live`'s managedFields back if `new` differs from it in nothing but their times.
pub fn restore_times(live: &Value, new: &mut Value) {}

/// Whether the object's managedFields can be read. `trusted` is an object whose entries are known to be.
pub fn is_well_formed(object: &Value, trusted: &Value) -> bool {
    true
}

/// Carries the ownership of a replica count between an object and its `Scale`.
pub struct Replicas<'a> {
    /// The object's version.
    pub api_version: &'a str,
    /// Where each version keeps the count. The path is empty in a version that has none.
    pub paths: &'a [(&'a str, &'a [&'a str])],
}

impl Replicas<'_> {
    /// Gives `scale` an entry for each manager of `parent`'s count.
    pub fn to_scale(&self, parent: &Value, scale: &mut Value) {}

    /// Makes the managers of `scale`'s count those of `parent`'s.
    pub fn to_parent(&self, scale: &Value, parent: &mut Value) {}
}
