//! The flags for where objects are kept.

use crate::config::Storage;
use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, duration, list, number, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "data-dir" "DIR", "Where the embedded store keeps the objects. Required, except with `up`.",
        |o, text| o.config.storage = directory(text)?.map(Storage::Directory);
    "event-ttl" "DURATION" = "1h", "How long an Event is kept after its last change.",
        |o, text| o.config.event_ttl = duration(text)?;
    "delete-collection-workers" "N" = "1", "How many objects of a collection are deleted at a time on etcd. The embedded store takes 32, in order.",
        |o, text| o.config.etcd.deletion_workers = number(text)?;
    "enable-garbage-collector" "" = "true",
        "Let a deletion leave the finalizers that ask the garbage collector to orphan or first delete dependents.",
        |o, text| o.config.collects_garbage = switch(text)?;
    "watch-cache" "" = "true", "keelson has no watch cache to turn off: every object is in memory.",
        unused |_, text| switch(text)?;
    "watch-cache-sizes" "LIST", "keelson has no watch cache to size: all resources share one budget for past versions.",
        unused |_, text| list(text)?;
    "default-watch-cache-size" "N" = "100", "keelson has no watch cache to size.",
        unused |_, text| number::<u32>(text)?;
};
