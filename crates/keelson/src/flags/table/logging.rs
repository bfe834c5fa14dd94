//! The flags for the log.

use crate::flags::row::{Flag, flags};
use crate::flags::values::number;

pub(super) const FLAGS: &[Flag] = flags! {
    "v" "LEVEL" = "0", "How much to log, also as -v. From 3, a line for each request.",
        |o, text| o.verbosity = number(text)?;
    "log-flush-frequency" "DURATION", "It is not supported yet.", refused;
    "log-json-info-buffer-size" "SIZE", "It is not supported yet.", refused;
    "log-json-split-stream" "", "It is not supported yet.", refused;
    "log-text-info-buffer-size" "SIZE", "It is not supported yet.", refused;
    "log-text-split-stream" "", "It is not supported yet.", refused;
    "logging-format" "TEXT" = "text", "It is not supported yet.", refused;
    "vmodule" "LIST", "It is not supported yet.", refused;
};
