//! The flags for reaching kubelets.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{address_types, path, port, time_limit};

pub(super) const FLAGS: &[Flag] = flags! {
    "kubelet-client-certificate" "FILE", "The certificate to show to kubelets.",
        |o, text| o.config.kubelet_client.certificate = path(text);
    "kubelet-client-key" "FILE", "The key of --kubelet-client-certificate.",
        |o, text| o.config.kubelet_client.key = path(text);
    "kubelet-certificate-authority" "FILE", "The CAs of kubelets' serving certificates. If unset, those are not verified.",
        |o, text| o.config.kubelet_ca_file = path(text);
    "kubelet-preferred-address-types" "LIST" = "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP",
        "Which of a node's addresses to dial: the first of these types that it has.",
        |o, text| o.config.connections.node_address_types = address_types(text)?;
    "kubelet-timeout" "DURATION" = "5s", "How long it may take to connect to a kubelet.",
        |o, text| o.config.kubelet_timeout = time_limit(text)?;
    "kubelet-port" "PORT" = "10250", "The port of a kubelet whose node names none.",
        |o, text| o.config.connections.kubelet_port = Some(port(text)?).filter(|port| *port != 0).ok_or("give a port above 0")?;
    "kubelet-read-only-port" "PORT" = "10255", "keelson never calls a kubelet's read-only port.",
        unused |_, text| port(text)?;
};
