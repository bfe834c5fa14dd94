//! The store through its public interface.

#![cfg(test)]

mod backup;
mod contract;
mod etcd;
mod etcd_server;
mod fixture;
mod model;
mod recovery;
mod relay;
mod summary;
