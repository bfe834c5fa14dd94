//! The loops against a real registry.

#![cfg(test)]

mod bootstrap;
mod cluster;
mod definitions;
mod garbage;
mod housekeeping;
