//! The flags for Go's profiler, which keelson does not have.

use crate::flags::row::{Flag, flags};
use crate::flags::values::switch;

pub(super) const FLAGS: &[Flag] = flags! {
    "contention-profiling" "" = "false", "It tunes Go's profiler, and keelson is not written in Go.",
        unused |_, text| switch(text)?;
    "debug-socket-path" "FILE", "The socket serves Go's profiler, and keelson is not written in Go.", unused;
    "profiling" "" = "true", "Serve /debug/api_priority_and_fairness and /debug/flags/v. There is no /debug/pprof, which is Go's profiler.",
        |o, text| o.config.limits.has_debug_endpoints = switch(text)?;
};
