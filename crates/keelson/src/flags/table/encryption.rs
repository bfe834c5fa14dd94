//! The flags for encryption at rest.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "encryption-provider-config" "FILE", "Which resources are stored encrypted, and with which keys.",
        |o, text| o.config.encryption.file = path(text);
    "encryption-provider-config-automatic-reload" "", "Reload that file when it changes.",
        |o, text| o.config.encryption.reloads = switch(text)?;
};
