//! The flags for encryption at rest.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "encryption-provider-config" "FILE", "It is not supported yet.", refused;
    "encryption-provider-config-automatic-reload" "", "It is not supported yet.", refused;
};
