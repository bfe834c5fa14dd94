//! The built-in API: its resources, and the rules of each kind. It does no I/O.
//!
//! A kind adds only what is particular to it. The verbs reach that through [`Rules`].

mod resource;
mod rules;

pub use resource::{Conversion, Resource, Role, Storage, Subresource, Verb};
pub use rules::{Behaviour, Column, Context, Policy, Row, Rules};
