//! Kubernetes' protobuf, driven by the schemas of built-in kinds.
//!
//! A *message* is bare. On the wire and in etcd an [`Envelope`] around it gives its apiVersion and kind.

mod decode;
mod encode;
mod framing;
mod lifecycle;
mod transcode;
mod wire;

pub use decode::{decode, decode_stored};
pub use encode::encode;
pub use framing::{
    ENVELOPE_TAIL, Envelope, ListMeta, MAGIC, TypeMeta, envelope_head, fields_v1, item_head, item_len,
    metadata, partial_metadata, resource_version, watch_event, with_resource_version, wrap,
};
pub use lifecycle::Lifecycle;
pub use transcode::to_json;
