//! Custom resources by the rules of metadata alone: no schema is applied to them.

use std::sync::{Arc, LazyLock};

use keelson_object::schema::{Shared, StructSchema};
use keelson_object::{FieldError, Schema, Value};
use keelson_types::meta::v1::PARTIAL_OBJECT_METADATA;

use crate::catalog::outline::Configuration;
use crate::shared::{self, Traits};
use crate::{Behaviour, Rules};

pub struct CustomVersion {
    pub schema: Shared<Schema>,
    pub rules: Arc<dyn Rules>,
}

pub fn custom_version(definition: &Value, _version: &str) -> CustomVersion {
    static OPEN: LazyLock<Schema> = LazyLock::new(|| match PARTIAL_OBJECT_METADATA.as_struct() {
        Some(known) => Schema::Struct(StructSchema {
            fields: known.fields.clone(),
            preserves_unknown_fields: true,
            ..*known
        }),
        None => Schema::Any,
    });
    let namespaced = definition.at(["spec", "scope"]).and_then(Value::as_str) == Some("Namespaced");
    let behaviour = Behaviour { needs_resource_version: true, ..Behaviour::USUAL };
    let traits = Traits { behaviour, namespaced, has_status: false, schema: &OPEN };
    CustomVersion { schema: Shared::Static(&OPEN), rules: shared::rules::<Configuration>(traits) }
}

pub enum Approval {
    Missing,
    Invalid,
    Bypassed,
    Approved,
}

pub fn api_approval(_definition: &Value) -> Approval {
    Approval::Missing
}

pub fn is_protected_group(_group: &str) -> bool {
    false
}

pub fn structural_errors(_definition: &Value) -> Vec<FieldError> {
    Vec::new()
}
