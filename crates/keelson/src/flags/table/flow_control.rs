//! The flags for priority and fairness, and the limits on requests in flight.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "max-mutating-requests-inflight" "N", "It is not supported yet.", refused;
    "max-requests-inflight" "N", "It is not supported yet.", refused;
    "enable-priority-and-fairness" "" = "false", "It is not supported yet.", refused;
};
