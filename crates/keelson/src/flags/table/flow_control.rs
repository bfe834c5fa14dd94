//! The flags for priority and fairness, and the limits on requests in flight.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{number, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "enable-priority-and-fairness" "" = "true", "Share the server among clients by FlowSchemas and priority levels, and queue what does not fit.",
        |o, text| o.config.limits.is_fair = switch(text)?;
    "max-requests-inflight" "N" = "400", "Seats to share among the priority levels. Without fairness, the most reads at once, where 0 is any number.",
        |o, text| o.config.limits.reads_in_flight = number(text)?;
    "max-mutating-requests-inflight" "N" = "200", "Further seats to share. Without fairness, the most writes at once, where 0 is any number.",
        |o, text| o.config.limits.writes_in_flight = number(text)?;
};
