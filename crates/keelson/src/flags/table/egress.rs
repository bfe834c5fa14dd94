//! The flags for the way that outgoing connections take.

use crate::flags::row::{Flag, flags};
use crate::flags::values::path;

pub(super) const FLAGS: &[Flag] = flags! {
    "egress-selector-config-file" "FILE", "The proxies through which the cluster, the control plane and etcd are reached.",
        |o, text| o.config.egress_file = path(text);
};
