//! The store through its public interface.

#![cfg(test)]

mod backup;
mod contract;
mod fixture;
mod model;
mod recovery;
