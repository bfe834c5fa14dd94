//! The flags for listening and answering.

use std::time::Duration;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{address, number, port, switch, time_limit};

pub(super) const FLAGS: &[Flag] = flags! {
    "bind-address" "IP",
        "The address to listen on. If unset, 0.0.0.0 or ::, every IPv4 and IPv6 address. With `up`, 127.0.0.1 if unset.",
        |o, text| o.config.bind_address = address(text)?;
    "secure-port" "PORT" = "6443", "The port to serve HTTPS on. 0 picks a free one.",
        |o, text| o.config.secure_port = port(text)?;
    "disable-http2-serving" "", "Offer only HTTP/1.",
        |o, text| o.config.disable_http2 = switch(text)?;
    "http2-max-streams-per-connection" "N" = "0", "How many requests one HTTP/2 connection may have open. 0 means 1000.",
        |o, text| o.config.limits.streams_per_connection = std::num::NonZero::new(number(text)?);
    "request-timeout" "DURATION" = "1m", "The longest that a request may take, unless it is a watch or is proxied.",
        |o, text| o.config.limits.request_timeout = time_limit(text)?;
    "min-request-timeout" "SECONDS" = "1800",
        "A watch without a timeout of its own ends after one to two times this long. 0 means never.",
        |o, text| o.config.limits.min_watch_timeout = Duration::from_secs(number::<u32>(text)?.into());
    "cors-allowed-origins" "LIST", "It is not supported yet.", refused;
    "external-hostname" "TEXT", "It is not supported yet.", refused;
    "goaway-chance" "NUMBER", "It is not supported yet.", refused;
    "strict-transport-security-directives" "LIST", "It is not supported yet.", refused;
    "permit-address-sharing" "", "It is not supported yet.", refused;
    "permit-port-sharing" "" = "false", "It is not supported yet.", refused;
    "enable-logs-handler" "" = "false", "It is not supported yet.", refused;
    "max-connection-bytes-per-sec" "N", "It is not supported yet.", refused;
};
