//! The HTTP server: TLS, routing, negotiation, discovery and OpenAPI.

#![allow(dead_code)]

mod discovery;
mod etag;
mod exchange;
mod gzip;
mod health;
mod media;
mod openapi;
mod query;
mod render;
mod response;
mod target;
mod tls;
mod warnings;

pub use health::Check;
pub use tls::{Tls, TlsOptions, TlsVersion, public_key};
