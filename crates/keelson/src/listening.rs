//! Opens the port that the flags name.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use keelson_server::Listener;

use crate::{Config, Error};

pub(crate) fn listen(config: &Config) -> Result<Listener, Error> {
    let address =
        SocketAddr::new(config.bind_address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), config.secure_port);
    Listener::bind(address.ip(), address.port(), config.shares_port).map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::AddrInUse => {
                "stop what listens there, or give another --secure-port (0 picks a free one)"
            }
            io::ErrorKind::PermissionDenied => "give a --secure-port of 1024 or more",
            _ => "give a --bind-address that this machine has",
        };
        Error::new(format_args!("cannot listen on {address}: {error}"), remedy)
    })
}
