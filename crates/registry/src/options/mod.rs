//! The options of each verb, read from a query and checked as a whole.

mod delete;
mod list;
mod write;

pub use delete::{DeleteOptions, Preconditions, Propagation};
use keelson_object::{FieldError, FieldErrorKind, FieldPath, Qualified, Status, Value};
pub use list::{ListOptions, RevisionMatch};
pub use write::{FieldValidation, WriteKind, WriteOptions};

/// A request's decoded query parameters.
pub trait Query {
    /// Every value of `key`, in order.
    fn all(&self, key: &str) -> Vec<&str>;

    /// The first value of `key`.
    fn get(&self, key: &str) -> Option<&str>;

    fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// Any value but `0` and `false` is true, the empty one too.
    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    fn integer(&self, key: &str) -> Result<Option<i64>, Status> {
        let refuse = |value| Status::bad_request(format_args!("{key} must be an integer, not {value:?}"));
        self.get(key).map(|value| value.parse().map_err(|_| refuse(value))).transpose()
    }
}

/// The faults of one set of options, which are refused together.
#[derive(Default)]
struct Faults(Vec<FieldError>);

impl Faults {
    fn add(&mut self, kind: FieldErrorKind, option: &str, detail: &str) {
        self.0.push(FieldError::new(kind, FieldPath::new(option), detail));
    }

    fn forbid(&mut self, option: &str, detail: &str) {
        self.add(FieldErrorKind::Forbidden, option, detail);
    }

    fn unsupported(&mut self, option: &str, value: impl Into<Value>, supported: &[&str]) {
        let detail = format!("supported values: \"{}\"", supported.join("\", \""));
        self.0.push(
            FieldError::new(FieldErrorKind::NotSupported, FieldPath::new(option), detail).with_value(value),
        );
    }

    fn dry_run(&mut self, values: Vec<&str>) -> bool {
        let asked = !values.is_empty();
        if values.iter().any(|value| *value != "All") {
            self.unsupported("dryRun", values, &["All"]);
        }
        asked
    }

    fn finish(self, kind: &str) -> Result<(), Status> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Status::invalid(Qualified::new("meta.k8s.io", kind), "", &self.0))
        }
    }
}
