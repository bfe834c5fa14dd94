//! The flags for the release to emulate, its feature gates and its API versions.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "emulated-version" "LIST", "It is not supported yet.", refused;
    "emulation-forward-compatible" "", "It is not supported yet.", refused;
    "feature-gates" "LIST", "It is not supported yet.", refused;
    "runtime-config-emulation-forward-compatible" "", "It is not supported yet.", refused;
    "runtime-config" "LIST", "It is not supported yet.", refused;
};
