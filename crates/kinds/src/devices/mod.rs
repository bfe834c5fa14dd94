//! The kinds of `resource.k8s.io`, with which devices are published, claimed and allocated.

mod admin_access;
mod claim;
mod claim_spec;
mod claim_status;
mod class;
mod parts;
mod selector;
mod slice;
pub(crate) mod v1beta1;

pub(crate) use claim::{ClaimTemplates, Claims};
pub(crate) use class::Classes;
pub(crate) use slice::Slices;
