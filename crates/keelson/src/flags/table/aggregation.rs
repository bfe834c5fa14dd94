//! The flags for reaching aggregated API servers and peers.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "proxy-client-cert-file" "FILE",
        "The certificate to show to aggregated API servers, for which they believe the identity in a request's headers.",
        |o, text| o.config.proxy_client.certificate = path(text);
    "proxy-client-key-file" "FILE", "The key of --proxy-client-cert-file.",
        |o, text| o.config.proxy_client.key = path(text);
    "aggregator-reject-forwarding-redirect" "" = "true", "Answer 502 in place of an aggregated server's redirect.",
        |o, text| o.config.connections.forwards_redirects = !switch(text)?;
    "enable-aggregator-routing" "", "Call webhooks and aggregated servers at their endpoints, not their cluster IPs.",
        |o, text| o.config.connections.routes_to_endpoints = switch(text)?;
    "peer-advertise-ip" "IP", "It belongs to the alpha feature UnknownVersionInteroperabilityProxy.", refused;
    "peer-advertise-port" "PORT", "It belongs to the alpha feature UnknownVersionInteroperabilityProxy.", refused;
    "peer-ca-file" "FILE", "It belongs to the alpha feature UnknownVersionInteroperabilityProxy.", refused;
};
