//! The kinds that have only the shared rules: those of metadata and status.

use keelson_types::meta::v1::PartialObjectMetadataMut;

use crate::kind::Kind;

pub(super) struct Plain;

impl Kind for Plain {
    type Object = PartialObjectMetadataMut;
}
