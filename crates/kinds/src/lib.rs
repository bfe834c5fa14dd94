//! The built-in API: its resources, and the rules of each kind. It does no I/O.
//!
//! A kind adds only what is particular to it. The verbs reach that through [`Rules`].

#![allow(dead_code, unused_imports)]

mod catalog;
mod equivalence;
mod events;
mod kind;
mod resource;
mod rules;
mod shared;
mod table;
mod validation;

pub use catalog::resources;
pub use resource::{Conversion, Resource, Role, Storage, Subresource, Verb};
pub use rules::{Behaviour, Column, Context, Policy, Row, Rules};
pub use table::duration;
pub use validation::metadata::validate_metadata;
pub use validation::network::parse_ip;
