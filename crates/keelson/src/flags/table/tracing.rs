//! The flags for OpenTelemetry tracing.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "tracing-config-file" "FILE", "It is not supported yet.", refused;
};
