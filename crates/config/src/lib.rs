//! Reads the files that flags name, and reloads them when they change.
//!
//! [`Files`] reads, a [`Setting`] is a place in what was read, and a [`Reloader`] keeps a [`Live`]
//! value in step with its files.
//!
//! ```no_run
//! # use keelson_config::{ConfigError, Files, Reloader};
//! let reloader = Reloader::default();
//! let level = reloader.load(|files: &mut Files| {
//!     files.document("policy-file", "policy.yaml".as_ref(), |file| {
//!         let [level] = file.document(&[("example.k8s.io/v1", "Policy")], ["level"])?;
//!         level.one_of(&[("None", 0), ("Metadata", 1)])
//!     })
//! })?;
//! println!("{}", level.get());
//! # Ok::<(), ConfigError>(())
//! ```

mod error;
mod files;
mod live;
mod reloader;
mod setting;

pub use error::ConfigError;
pub use files::{Files, HeldFiles};
pub use live::Live;
pub use reloader::Reloader;
pub use setting::Setting;
