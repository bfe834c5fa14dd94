//! The flags for metrics.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "allow-metric-labels" "LIST", "It is not supported yet.", refused;
    "allow-metric-labels-manifest" "FILE", "It is not supported yet.", refused;
    "disabled-metrics" "LIST", "It is not supported yet.", refused;
    "show-hidden-metrics-for-version" "TEXT", "It is not supported yet.", refused;
};
