//! A Kubernetes API server that can also run inside another program, such as a test.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use keelson::{Config, LocalCluster};
//!
//! let directory = tempfile::tempdir()?;
//! let config = Config::from_flags(["--secure-port=0"])?.in_memory();
//! let cluster = LocalCluster::start(&directory, config).await?;
//!
//! // Any client can use this file.
//! assert!(cluster.kubeconfig().exists());
//! cluster.shutdown().await;
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod config;
mod egress;
mod encryption;
mod error;
mod etcd;
mod files;
mod flags;
mod grant;
mod health;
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
mod server;
mod summary;
mod tls;
mod transfer;

pub use config::Config;
pub use error::Error;
pub use local::LocalCluster;
pub use program::run;
pub use server::Server;
