//! The embedded store on a simulated disk.
//!
//! A `life` is one run of the store, from its start to its stop, on a `drive` that may fail and that
//! records each step. Played back on the `medium`, those give what was on the disk at every moment.

mod damage;
mod drive;
mod life;
mod medium;
mod power;
mod restore;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
pub(super) use damage::damages;
use keelson_store::disk::Disk;
use keelson_store::{Attributes, Codec, Loaded, OpenError, Options, Revision, Store};
pub(super) use power::power_losses;
pub(super) use restore::restores;

/// What is under test.
type Open = fn(Arc<dyn Disk>, Options) -> Result<Store, OpenError>;

pub(super) fn open_store(disk: Arc<dyn Disk>, options: Options) -> Result<Store, OpenError> {
    Store::open_on(disk, Arc::new(Verbatim), options)
}

struct Verbatim;

impl Codec for Verbatim {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        Ok(Loaded { bytes: self.stamp(collection, stored, revision), attributes: Attributes::default() })
    }

    fn stamp(&self, _: &str, bytes: &[u8], _: Revision) -> Bytes {
        Bytes::copy_from_slice(bytes)
    }
}
