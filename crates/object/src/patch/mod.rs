//! JSON patch, JSON merge patch and strategic merge patch.
#![allow(unused_variables)]

use crate::{Schema, Status, Value};

pub struct JsonPatch;

impl JsonPatch {
    pub fn parse(patch: &Value) -> Result<Self, Status> {
        Err(Status::internal("JSON patch is not available"))
    }

    /// After an error the object is partly patched.
    pub fn apply(&self, object: &mut Value) -> Result<(), Status> {
        Err(Status::internal("JSON patch is not available"))
    }
}

pub fn merge(object: &mut Value, patch: &Value) -> Result<(), Status> {
    Err(Status::internal("merge patch is not available"))
}

pub fn strategic(object: &mut Value, patch: &Value, schema: &Schema) -> Result<(), Status> {
    Err(Status::internal("strategic merge patch is not available"))
}
