//! The flags for the way that outgoing connections take.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "egress-selector-config-file" "FILE", "It is not supported yet.", refused;
};
