//! The settings of the port and its connections, which are all off by default.

use std::net::{Ipv6Addr, SocketAddr};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use crate::{BrowserPolicy, Faults};

#[derive(Clone, Debug, Default)]
pub struct Serving {
    pub browsers: BrowserPolicy,
    /// The share of HTTP/2 requests after which the client is told to connect anew.
    pub goaway_chance: f64,
    /// The host, perhaps with a port, that documents name in place of the advertised address.
    pub external_host: Option<String>,
    /// For each direction of an exec, an attach, a port-forward or a proxied upgrade.
    pub stream_bytes_per_second: Option<NonZero<u64>>,
    /// What `/logs/` serves.
    pub log_directory: Option<PathBuf>,
    /// What `PUT /debug/flags/v` calls. Only the owner of the process's log can give it.
    pub set_verbosity: Option<fn(u32)>,
    /// The `gitVersion` to report in place of [`crate::VERSION`].
    pub version: Option<String>,
    /// While the server drains, it goes on listening and answers 429.
    pub refuses_while_draining: bool,
    /// The time over which the ends of watches are spread when the server stops.
    pub watch_grace: Duration,
    /// Only a test server has them. No flag of a server sets this.
    pub faults: Option<Faults>,
}

impl Serving {
    /// The host and port at which others reach this server.
    pub(crate) fn external_address(&self, advertised: SocketAddr) -> String {
        let port = advertised.port();
        match &self.external_host {
            None => advertised.to_string(),
            Some(host) if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{port}"),
            Some(host) if host.contains(':') && !host.ends_with(']') => host.clone(),
            Some(host) => format!("{host}:{port}"),
        }
    }
}
