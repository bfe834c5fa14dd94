//! The flags for starting and stopping.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{duration, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "shutdown-delay-duration" "DURATION" = "0s",
        "How long to go on serving after SIGTERM, with /readyz failing, so that load balancers turn away first.",
        |o, text| o.config.shutdown_delay = duration(text)?;
    "livez-grace-period" "DURATION" = "0s", "keelson answers only once it has started, so /livez never fails for that reason.",
        unused |_, text| duration(text)?;
    "shutdown-send-retry-after" "", "After the delay, listen until the open requests have ended, and answer new ones with 429.",
        |o, text| o.config.port.refuses_while_draining = switch(text)?;
    "shutdown-watch-termination-grace-period" "DURATION" = "0s",
        "After the delay, end the watches one by one within this time, 200 a second or more. 0s ends all at once.",
        |o, text| o.config.port.watch_grace = duration(text)?;
};
