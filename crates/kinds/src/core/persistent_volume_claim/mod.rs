//! PersistentVolumeClaims.

pub(crate) mod spec;
