//! Whole servers, in process and as programs, tested through their ports.

#![cfg(test)]

mod aggregation;
mod allocation;
mod apply;
mod audit;
mod auth;
mod backup;
mod cases;
mod commands;
mod connections;
mod custom_resources;
mod data_directory;
mod encryption;
mod envtest;
mod faults;
mod flags;
mod flow_control;
mod guards;
mod harness;
mod insight;
mod lifecycle;
mod limits;
mod lists;
mod metrics;
mod misbehaving;
mod pretend;
mod program;
mod proxying;
mod releases;
mod requests;
mod run;
mod signer;
mod testing;
mod watches;
mod webhooks;
