//! The flags for starting and stopping.

use crate::flags::row::{Flag, flags};
use crate::flags::values::duration;

pub(super) const FLAGS: &[Flag] = flags! {
    "shutdown-delay-duration" "DURATION" = "0s",
        "How long to go on serving after SIGTERM, with /readyz failing, so that load balancers turn away first.",
        |o, text| o.config.shutdown_delay = duration(text)?;
    "livez-grace-period" "DURATION", "It is not supported yet.", refused;
    "shutdown-send-retry-after" "", "It is not supported yet.", refused;
    "shutdown-watch-termination-grace-period" "DURATION", "It is not supported yet.", refused;
};
