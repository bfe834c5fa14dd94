//! Whole servers, in process and as programs, tested through their ports.

#![cfg(test)]

mod aggregation;
mod allocation;
mod apply;
mod cases;
mod connections;
mod custom_resources;
mod harness;
mod lists;
mod program;
mod proxying;
mod requests;
mod watches;
mod webhooks;
