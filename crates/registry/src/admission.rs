//! The hook through which writes are changed or refused from above.

use async_trait::async_trait;
use keelson_object::{Status, Value};
use tokio::sync::OwnedMutexGuard;

use crate::{DeleteOptions, Marks, Request, Stored, WriteOptions};

/// Objects are in their storage version, or are the body of a subresource such as `scale` or `binding`.
/// A deletion has no new object. Either method may be called again when a write is retried.
#[async_trait]
pub trait Admission: Send + Sync {
    /// Runs before the kind's own rules. The object is normalized and defaulted again if it changes.
    async fn mutate(&self, attempt: &Attempt<'_>, object: Option<&mut Value>) -> Result<(), Status>;

    /// Runs after the kind's own rules, on the object as it would be stored.
    async fn validate(&self, attempt: &Attempt<'_>, object: Option<&Value>) -> Result<(), Status>;

    /// Runs last, and only for a creation or an update of a stored object.
    async fn charge(&self, _attempt: &Attempt<'_>, _object: &Value) -> Result<Charges, Status> {
        Ok(Charges::default())
    }
}

/// What a write costs other objects. They change in the same commit as it, or not at all.
#[derive(Default)]
pub struct Charges {
    /// Each object as it was read, and with its new status.
    pub statuses: Vec<(Stored, Value)>,
    /// Held until the commit is over, so that rival writes wait, and do not all lose the swap and retry.
    pub turn: Option<OwnedMutexGuard<()>>,
}

/// One write, as admission sees it.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub request: &'a Request,
    pub operation: Operation,
    /// The object's name, also where the request has none. Empty until `generateName` is resolved.
    pub name: &'a str,
    /// The stored object, in an update or a deletion.
    pub old: Option<&'a Value>,
    pub dry_run: bool,
    pub options: AttemptOptions<'a>,
    /// Where to note who changed which fields, if a history is kept.
    pub marks: Option<&'a Marks>,
}

#[derive(Clone, Copy)]
pub enum AttemptOptions<'a> {
    /// A connection's options are its object.
    None,
    Write(&'a WriteOptions),
    Delete(&'a DeleteOptions),
    DeleteCollection(&'a DeleteOptions),
}

impl Attempt<'_> {
    /// The API's `CreateOptions`, `UpdateOptions` or `DeleteOptions`, or null for a connection.
    pub fn options_object(&self) -> Value {
        let mut options = match self.options {
            AttemptOptions::None => return Value::Null,
            AttemptOptions::Write(options) => options.to_value(),
            AttemptOptions::Delete(options) | AttemptOptions::DeleteCollection(options) => options.to_value(),
        };
        let fields = options.ensure_map();
        fields.insert("apiVersion", "meta.k8s.io/v1");
        fields.insert("kind", format!("{:?}Options", self.operation));
        fields.insert("dryRun", self.dry_run.then(|| vec!["All"]));
        fields.retain(|_, value| !value.is_null());
        options
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// An `exec`, `attach`, `portforward` or `proxy`. Its object is the options, such as `PodExecOptions`.
    Connect,
}
