//! The flags for OpenTelemetry tracing.

use crate::flags::row::{Flag, flags};
use crate::flags::values::path;

pub(super) const FLAGS: &[Flag] = flags! {
    "tracing-config-file" "FILE", "Where traces of requests are sent by OTLP, and how many.",
        |o, text| o.config.tracing_file = path(text);
};
