//! The revision log. Every object is held in memory as it is served, in a [`Collection`] that
//! answers gets, lists and watches without waiting for a disk. Writes are compare-and-swaps that
//! become visible once a back end has made them durable. It knows nothing of kinds.
//!
//! A write travels `store` > `writer` > `journal` (`embedded`) > `collection` > observers > `watch`.
//! On [`etcd`] it travels `store` > etcd > `etcd::feed` > `collection`, and on from there.

mod body;
mod change;
mod cipher;
mod collection;
pub mod disk;
mod embedded;
mod entry;
mod error;
pub mod etcd;
mod filter;
mod index;
mod journal;
mod retention;
mod sieve;
mod snapshot;
mod store;
mod tap;
mod transfer;
mod watch;
mod write;
mod writer;

pub use body::Body;
pub use change::{Event, EventKind};
pub use cipher::{Cipher, DEFAULT_PREFIX, ENCRYPTED, Opened, Place, Seal, Sealing, Unopened};
pub use collection::{Collection, Observed, Subscription};
pub use entry::{Attributes, Entry, Key, Revision};
pub use error::{Error, OpenError};
pub use filter::Filter;
pub use snapshot::{Cursor, Snapshot};
pub use store::{Backend, Codec, Loaded, Options, Store};
pub use tap::{Note, Source, Tap, Tapped};
pub use transfer::{Attachment, Backup, Contents, Image, Migrated, Migration, Restoration, TransferError};
pub use watch::{Batch, Watch};
pub use write::{Expected, Undo, Write};
