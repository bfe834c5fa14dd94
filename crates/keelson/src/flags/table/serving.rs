//! The flags for listening and answering.

use std::time::Duration;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{address, list, number, port, switch, time_limit};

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
    "cors-allowed-origins" "LIST",
        r"Regular expressions for the origins whose pages may call the API, such as `//example\.com(:|$)`.",
        |o, text| list(text)?.iter().try_for_each(|origin| o.config.port.browsers.allow_origin(origin))?;
    "external-hostname" "HOST", "The host that /api and issuer discovery name. If unset, --advertise-address.",
        |o, text| o.config.port.external_host = host(text)?;
    "goaway-chance" "NUMBER" = "0",
        "The share of HTTP/2 requests, up to 0.02, after which the client must connect anew, perhaps to another server.",
        |o, text| o.config.port.goaway_chance =
            text.parse().ok().filter(|chance| (0.0..=0.02).contains(chance)).ok_or("give a number from 0 to 0.02")?;
    "strict-transport-security-directives" "LIST",
        "The directives of a Strict-Transport-Security header: max-age=SECONDS, includeSubDomains, preload.",
        |o, text| list(text)?.iter().try_for_each(|one| o.config.port.browsers.add_transport_directive(one))?;
    "permit-address-sharing" "" = "true", "keelson always sets SO_REUSEADDR.",
        unused |_, text| switch(text)?;
    "permit-port-sharing" "" = "false", "Set SO_REUSEPORT, so that several servers can listen on one port.",
        |o, text| o.config.shares_port = switch(text)?;
    "enable-logs-handler" "" = "false", "Serve this machine's /var/log at /logs/, to those who are authorized for that path.",
        |o, text| o.config.port.log_directory = switch(text)?.then(|| "/var/log".into());
    "max-connection-bytes-per-sec" "N" = "0",
        "The most that an exec, attach, port-forward or proxied upgrade carries each way. 0 means no limit.",
        |o, text| o.config.port.stream_bytes_per_second = std::num::NonZero::new(number(text)?);
};

fn host(text: &str) -> Result<Option<String>, &'static str> {
    let is_host = text.parse::<std::net::IpAddr>().is_ok() || text.parse::<http::uri::Authority>().is_ok();
    match text {
        "" => Ok(None),
        _ => is_host.then(|| Some(text.into())).ok_or("give a host, perhaps with a port"),
    }
}
