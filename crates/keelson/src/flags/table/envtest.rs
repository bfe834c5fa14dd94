//! The flags of `keelson envtest`.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "controllers" "LIST", "The housekeeping to run, such as * for all, unless KEELSON_CONTROLLERS is set when the tests run.",
        |o, text| o.envtest.settings.push(("controllers", text.into()));
    "emulated-version" "RELEASE", "The release to be, unless KEELSON_EMULATED_VERSION is set when the tests run.",
        |o, text| o.envtest.settings.push(("emulated-version", text.into()));
    "nodes" "COUNT", "How many pretend nodes there are, unless KEELSON_NODES is set when the tests run.",
        |o, text| o.envtest.settings.push(("nodes", text.into()));
};
