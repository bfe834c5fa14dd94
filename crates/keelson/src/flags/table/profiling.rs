//! The flags for Go's profiler, which keelson does not have.

use crate::flags::row::{Flag, flags};
use crate::flags::values::switch;

pub(super) const FLAGS: &[Flag] = flags! {
    "contention-profiling" "" = "false", "It tunes Go's profiler, and keelson is not written in Go.",
        unused |_, text| switch(text)?;
    "debug-socket-path" "FILE", "The socket serves Go's profiler, and keelson is not written in Go.", unused;
    "profiling" "" = "false", "It turns on Go's profiler, and keelson is not written in Go.", unused |_, text| switch(text)?;
};
