//! The flags for where objects are kept.

use crate::config::Storage;
use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, duration};

pub(super) const FLAGS: &[Flag] = flags! {
    "data-dir" "DIR", "Where the embedded store keeps the objects. Required, except with `up`.",
        |o, text| o.config.storage = directory(text)?.map(Storage::Directory);
    "event-ttl" "DURATION" = "1h", "How long an Event is kept after its last change.",
        |o, text| o.config.event_ttl = duration(text)?;
    "delete-collection-workers" "N", "It is not supported yet.", refused;
    "enable-garbage-collector" "" = "true", "It is not supported yet.", refused;
    "watch-cache" "" = "true", "It is not supported yet.", refused;
    "watch-cache-sizes" "LIST", "It is not supported yet.", refused;
};
