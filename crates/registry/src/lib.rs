//! The verbs over any resource.

mod admission;
mod request;

pub use admission::{Admission, Attempt, Operation};
pub use request::{BodyType, Request, UserInfo, Warnings};
