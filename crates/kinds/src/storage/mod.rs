//! The `storage.k8s.io` group.

pub(crate) mod attachment;
pub(crate) mod attributes_class;
pub(crate) mod capacity;
pub(crate) mod csi_driver;
pub(crate) mod csi_node;
pub(crate) mod storage_class;
