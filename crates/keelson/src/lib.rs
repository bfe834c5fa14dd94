//! A Kubernetes API server that can also run inside another program.
//!
//! A [`TestServer`] gives a test a server of its own, in milliseconds:
//!
//! ```
//! let server = keelson::TestServer::start()?;
//!
//! // Any client can use this file.
//! assert!(server.kubeconfig_path()?.exists());
//! # Ok::<(), keelson::Error>(())
//! ```
//!
//! A [`LocalCluster`] keeps its credentials and objects in a directory, as `keelson up` does. A [`Server`]
//! is what the flags say and no more.
//!
//! | Cargo feature | Gives |
//! |---|---|
//! | `kube` | `TestServer::client` and `TestServer::kube_config`. Choose a version feature of `k8s-openapi` yourself |
//! | `aws-lc-rs` (default), `ring` | The provider of `rustls`. Take the one that the rest of your build has, since `rustls` cannot choose between two. With neither, the process's default is used |
//! | `mimalloc` (default) | The program's allocator. The library never uses it |
//!
//! The library installs no allocator, no `tracing` subscriber, no signal handler and no default `rustls` provider.

#![warn(missing_docs)]

mod config;
mod egress;
mod encryption;
mod envtest;
mod error;
mod etcd;
mod files;
mod flags;
mod grant;
mod health;
mod history;
mod inspect;
mod keys;
mod kubeconfig;
mod listening;
mod local;
mod log;
mod metrics;
mod parent;
mod pki;
mod program;
mod published_trust;
mod release;
mod reporting;
#[cfg(feature = "mimalloc")]
mod resident;
mod run;
mod server;
mod summary;
mod testing;
mod tls;
mod transfer;

pub use config::Config;
pub use error::Error;
pub use keelson_server::{Fault, Faults, InjectedFault, InvalidFault};
pub use local::LocalCluster;
pub use program::run;
pub use server::Server;
pub use testing::{Snapshot, TestServer, TestServerBuilder, TestService};
