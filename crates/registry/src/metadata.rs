//! The metadata of an object of any kind.

use keelson_object::Value;
use keelson_types::meta::v1::{ObjectMeta, ObjectMetaMut, PartialObjectMetadata, PartialObjectMetadataMut};
use keelson_types::view::{Editor, View};

pub fn metadata(object: &Value) -> ObjectMeta<'_> {
    PartialObjectMetadata::new(object).metadata()
}

pub fn metadata_mut(object: &mut Value) -> &mut ObjectMetaMut {
    PartialObjectMetadataMut::new(object).metadata().ensure()
}
