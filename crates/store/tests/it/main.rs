//! The store through its public interface.

#![allow(clippy::unwrap_used, clippy::panic)]

mod contract;
mod fixture;
mod model;
mod recovery;
