//! The flags for deciding who may do what.

use crate::flags::row::{Flag, flags};
use crate::flags::values::add_modes;

pub(super) const FLAGS: &[Flag] = flags! {
    "authorization-mode" "LIST", "The authorizers to ask, among Node, RBAC, AlwaysAllow and AlwaysDeny. If unset, Node,RBAC.",
        |o, text| add_modes(text, &mut o.config.authorization_modes)?;
    "authorization-config" "FILE", "It is not supported yet.", refused;
    "authorization-policy-file" "FILE", "It is not supported yet.", refused;
    "authorization-webhook-cache-authorized-ttl" "DURATION", "It is not supported yet.", refused;
    "authorization-webhook-cache-unauthorized-ttl" "DURATION", "It is not supported yet.", refused;
    "authorization-webhook-config-file" "FILE", "It is not supported yet.", refused;
    "authorization-webhook-version" "TEXT", "It is not supported yet.", refused;
};
