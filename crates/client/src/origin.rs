//! The server that a request goes to.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use http::Uri;
use http::uri::PathAndQuery;
use rustls::pki_types::DnsName;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    scheme: Scheme,
    host: Host,
    port: u16,
    /// What the server is called, if that is not the host that is dialled.
    alias: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Host {
    Address(IpAddr),
    Name(String),
}

impl Origin {
    /// `host` may come from anyone: text that would change a URL's meaning is refused.
    pub fn new(scheme: Scheme, host: &str, port: u16) -> Result<Self, Error> {
        let host = match host.parse() {
            Ok(address) => Host::Address(address),
            Err(_) => Host::Name(host_name(host)?),
        };
        Ok(Self { scheme, host, port, alias: None })
    }

    /// Of an `https` or `http` URL.
    pub fn of_url(url: &Uri) -> Result<Self, Error> {
        let (scheme, port) = match url.scheme_str() {
            Some("https") => (Scheme::Https, 443),
            Some("http") => (Scheme::Http, 80),
            _ => return Err(Error::Url),
        };
        Self::new(
            scheme,
            url.host().unwrap_or_default().trim_matches(['[', ']']),
            url.port_u16().unwrap_or(port),
        )
    }

    pub fn at(scheme: Scheme, address: SocketAddr) -> Self {
        Self { scheme, host: Host::Address(address.ip()), port: address.port(), alias: None }
    }

    /// Dials `address`, and looks nothing up. A host name is still what the certificate must name.
    pub fn pinned_to(self, address: IpAddr) -> Self {
        let alias = match self.host {
            Host::Address(_) => self.alias,
            Host::Name(name) => self.alias.or(Some(name)),
        };
        Self { host: Host::Address(address), alias, ..self }
    }

    /// Dials the same host, but its certificate must have this name.
    pub fn known_as(self, name: &str) -> Result<Self, Error> {
        Ok(Self { alias: Some(host_name(name)?), ..self })
    }

    /// The address that is dialled, unless a name is.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Address(address) => Some(address),
            Host::Name(_) => None,
        }
    }

    /// Every address that a call might dial now.
    pub async fn resolve(&self) -> Result<Vec<IpAddr>, Error> {
        match &self.host {
            Host::Address(address) => Ok(vec![*address]),
            Host::Name(name) => tokio::net::lookup_host((name.as_str(), self.port))
                .await
                .map(|found| found.map(|address| address.ip()).collect())
                .map_err(|error| Error::Transport(format!("{name}: {error}"))),
        }
    }

    /// Connections are pooled by authority. An alias goes in its user part, so that one
    /// connection serves only calls with the same name *and* address.
    pub(crate) fn uri(&self, target: PathAndQuery) -> Result<Uri, Error> {
        let authority = match &self.alias {
            Some(alias) => format!("{alias}@{}:{}", self.host, self.port),
            None => self.to_string(),
        };
        let scheme = if self.scheme == Scheme::Https { "https" } else { "http" };
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query(target).build();
        uri.map_err(|_| Error::Host(self.to_string()))
    }
}

fn host_name(text: &str) -> Result<String, Error> {
    DnsName::try_from(text).map(|_| text.into()).map_err(|_| Error::Host(text.into()))
}

/// The name that the server behind a URI from [`Origin::uri`] must prove.
pub(crate) fn server_name(uri: &Uri) -> Option<&str> {
    let authority = uri.authority()?;
    let pinned = authority.as_str().split_once('@').map(|(name, _)| name);
    Some(pinned.unwrap_or_else(|| authority.host().trim_matches(['[', ']'])))
}

/// As in a `Host` header.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.alias {
            Some(alias) => write!(f, "{alias}:{}", self.port),
            None => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_cannot_smuggle_another_part_of_a_url() {
        for host in ["", "a@b", "a/exec?command=x#", "a:1", "a b", "[::1]", "2130706433", "a\r\nb"] {
            assert!(Origin::new(Scheme::Https, host, 1).is_err(), "{host:?}");
        }
    }

    #[test]
    fn the_name_to_verify_survives_pinning() {
        let check = |host, pinned: Option<&str>, dialled, verified| {
            let origin = Origin::new(Scheme::Https, host, 1).unwrap();
            let origin = pinned.into_iter().fold(origin, |origin, ip| origin.pinned_to(ip.parse().unwrap()));
            let uri = origin.uri(PathAndQuery::from_static("/")).unwrap();
            assert_eq!((uri.host(), server_name(&uri)), (Some(dialled), Some(verified)));
        };
        check("node.test", None, "node.test", "node.test");
        check("node.test", Some("::1"), "[::1]", "node.test");
        check("::1", None, "[::1]", "::1");
    }
}
