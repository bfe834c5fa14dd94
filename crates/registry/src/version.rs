//! Moving an object between a version that is served and the one that is stored.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use keelson_kinds::{Resource, Storage};
use keelson_object::ownership::{Converter, Version};
use keelson_object::{Schema, Status, Value};

use crate::{Registry, Request};

pub(crate) fn to_stored(resource: &Resource, object: Value) -> Result<Value, Status> {
    let Storage::Converted(conversion) = &resource.storage else { return Ok(object) };
    as_one_of(&conversion.stored, (conversion.to_stored)(object))
}

pub(crate) fn from_stored(resource: &Resource, object: Value) -> Result<Value, Status> {
    let Storage::Converted(conversion) = &resource.storage else { return Ok(object) };
    as_one_of(resource, (conversion.from_stored)(object))
}

fn as_one_of(resource: &Resource, mut object: Value) -> Result<Value, Status> {
    object.ensure_map().insert("apiVersion", &resource.api_version);
    normalized(object, &resource.schema)
}

/// The normal form of a tree that the server made itself, so that a misfit is its own fault.
pub(crate) fn normalized(mut object: Value, schema: &Schema) -> Result<Value, Status> {
    keelson_object::normalize(&mut object, schema).map_err(Status::internal)?;
    Ok(object)
}

/// A resource's versions, as field ownership compares them.
pub(crate) struct Versions<'a> {
    registry: &'a Registry,
    request: &'a Request,
    /// Most writes meet only their own version, and never ask.
    all: OnceLock<Vec<Arc<Resource>>>,
}

impl<'a> Versions<'a> {
    pub(crate) fn new(registry: &'a Registry, request: &'a Request) -> Self {
        Self { registry, request, all: OnceLock::new() }
    }

    fn find(&self, api_version: &str) -> Option<&Arc<Resource>> {
        let all =
            self.all.get_or_init(|| self.registry.objects().catalog().versions_of(&self.request.resource));
        all.iter().find(|version| version.api_version == api_version)
    }
}

#[async_trait]
impl Converter for Versions<'_> {
    fn version(&self, api_version: &str) -> Option<Version<'_>> {
        let resource = self.find(api_version)?;
        Some(Version {
            schema: &resource.schema,
            unowned: resource.rules.unowned_fields(self.request.subresource),
        })
    }

    async fn convert(&self, object: &Value, api_version: &str) -> Result<Value, Status> {
        let target = self
            .find(api_version)
            .ok_or_else(|| Status::internal(format_args!("no version {api_version:?}")))?;
        self.registry.convert(object.clone(), target).await
    }
}
