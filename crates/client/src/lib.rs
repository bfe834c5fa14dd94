//! Outbound HTTP/1.1, gRPC and TLS.
//!
//! A [`Client`] sends a request to the [`Origin`] that it is given, and nowhere else: it follows no
//! redirect, and reads no proxy setting from the environment.

mod client;
mod dial;
mod egress;
mod error;
pub mod grpc;
pub mod handshake;
mod kubeconfig;
mod origin;
mod ping_answers;
mod provider;
mod tls;

pub use client::{Body, Client, Options, read_body};
pub use egress::{Egress, Networks};
pub use error::Error;
pub use kubeconfig::{Credentials, Keyring, Remote, Selection, Session, Surroundings};
pub use origin::{Origin, Scheme};
pub use provider::{provider, signer};
pub use tls::{Identity, Tls, Trust};
