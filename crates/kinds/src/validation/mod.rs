//! The vocabulary in which rules are written, so that a rule reads like the rule:
//!
//! ```text
//! errors.check(spec.replicas(), non_negative);
//! errors.require(port.name(), dns_label);
//! errors.one_of(port.protocol(), &["SCTP", "TCP", "UDP"]);
//! errors.immutable(spec.selector(), old.selector());
//! ```

pub(crate) mod conditions;
mod errors;
pub(crate) mod labels;
pub(crate) mod metadata;
pub(crate) mod network;
mod place;
mod relocation;
mod rule;
pub(crate) mod url;
mod warnings;

pub(crate) use errors::{Errors, Seen};
pub(crate) use metadata::NameRule;
pub(crate) use place::{At, Place, at};
pub(crate) use relocation::Below;
pub(crate) use rule::*;
pub(crate) use warnings::Warnings;
