//! What the generated modules are written in.

pub(crate) use keelson_object::schema::Shared::Static;
pub(crate) use keelson_object::schema::*;
pub(crate) use keelson_object::{Str, Value};

pub(crate) use crate::view::{self as v, Name, Slot, editor, view};

/// One schema for all the fields of each primitive type.
pub(crate) mod primitive {
    use keelson_object::Schema;

    pub(crate) static ANY: Schema = Schema::Any;
    pub(crate) static BOOL: Schema = Schema::Bool;
    pub(crate) static BYTES: Schema = Schema::Bytes;
    pub(crate) static FLOAT: Schema = Schema::Float;
    pub(crate) static INT32: Schema = Schema::Int32;
    pub(crate) static INT64: Schema = Schema::Int64;
    pub(crate) static INT_OR_STRING: Schema = Schema::IntOrString;
    pub(crate) static MICRO_TIME: Schema = Schema::MicroTime;
    pub(crate) static QUANTITY: Schema = Schema::Quantity;
    pub(crate) static RAW: Schema = Schema::Raw;
    pub(crate) static STRING: Schema = Schema::String;
    pub(crate) static TIME: Schema = Schema::Time;
}
