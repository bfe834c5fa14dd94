//! Encryption at rest, with stock's configuration file and stock's stored bytes.
//!
//! [`Encryption`] is the store's cipher. `settings` reads the file into `rules`, which give each
//! resource its `provider`s: keys from the file (`algorithms`), or from a key service (`kms`).

mod algorithms;
mod encryption;
mod kms;
mod measures;
mod provider;
mod rules;
mod settings;
#[cfg(test)]
mod tests;

pub use encryption::Encryption;
pub use rules::ResourceName;
