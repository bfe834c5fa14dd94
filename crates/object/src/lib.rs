//! The object model. Built-in kinds and custom resources are the same [`Value`] tree, described by
//! the same [`Schema`], and everything here is written once against those two. It does no I/O.

mod decoding;
pub mod diff;
mod field_error;
mod field_path;
pub mod json;
pub mod names;
mod normal;
pub mod ownership;
pub mod patch;
pub mod protobuf;
mod quantity;
pub mod schema;
pub mod selector;
mod status;
pub mod time;
mod value;
pub mod yaml;

pub use decoding::{DecodeError, Decoded, Finding, Findings, MAX_DEPTH, MAX_DOCUMENT_DEPTH, MAX_VALUES};
pub use field_error::{FieldError, FieldErrorKind};
pub use field_path::FieldPath;
pub use normal::normalize;
pub use protobuf::TypeMeta;
pub use quantity::{Notation, Quantity, QuantityError};
pub use schema::Schema;
pub use status::{Cause, Details, Failure, Qualified, Reason, Status};
pub use value::{List, Map, Ordered, RawJson, Str, Value};
