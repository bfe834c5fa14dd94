//! The verbs over any resource. There is no handler per kind: a kind's rules come from
//! `keelson_kinds`, and the few kinds that read or write other objects are in [`kinds`].
//!
//! [`Objects`] reads what is stored. [`Registry`] adds the verbs, and with them admission.

mod admission;
mod aggregation;
mod at_rest;
mod catalog;
mod codec;
mod condition;
mod custom;
mod delete;
mod kinds;
mod lookup;
mod marks;
mod metadata;
mod objects;
mod options;
mod pacing;
pub mod pretend;
mod read;
mod recording;
mod registry;
mod repetition;
mod request;
mod served;
mod sharing;
mod version;
mod webhook;
mod write;

pub use admission::{Admission, Attempt, AttemptOptions, Charges, Operation};
pub use aggregation::{
    AUTOMANAGED, Advertised, Aggregator, Directory, Priority, RemoteApi, RemoteServer, vouch_for,
};
pub use catalog::Catalog;
pub use codec::codec_for;
pub use condition::Condition;
pub use custom::version_rank;
pub use delete::Deleted;
pub use keelson_store::{Backend, Backup, Body, Event, EventKind, Filter, OpenError, Revision, Subscription};
pub use kinds::connection::{ConnectionPolicy, Destination, Link, Party, Streams};
pub use kinds::{ServiceRanges, Unclaimed, keeps_address_bitmaps};
pub use lookup::Lookup;
pub use marks::{Mark, Marks};
pub use metadata::{metadata, metadata_mut};
pub use objects::{Change, Objects, Stored, history_ended};
pub use options::{
    DeleteOptions, FieldValidation, ListOptions, Preconditions, Propagation, Query, RevisionMatch, WriteKind,
    WriteOptions,
};
pub use pacing::{make_way_for, paced};
pub use read::{Events, Items, Listing, Watching};
pub use recording::{Author, Commit, Recorder, Sender};
pub use registry::{Action, ActionRoute, Config, CreateAuthorizer, Registry, TakeoverObserver, Wiring};
pub use request::{AuditAnnotations, BodyType, Request, UserInfo, Warnings};
pub use served::Served;
pub use sharing::AddressLeases;
pub use webhook::Webhook;
pub use write::{Patch, PatchType, Written, generate_name, modified_meanwhile};
