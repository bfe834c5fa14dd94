//! A proxy to the outside world, as `HTTPS_PROXY` and `NO_PROXY` describe one, or a `proxy-url`.

use std::net::IpAddr;
use std::sync::Arc;

use http::Uri;
use http::uri::Authority;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::{Error, Origin, Scheme, Tls, Trust};

const SOCKS_PORT: u16 = 1080;

#[derive(Debug)]
pub(crate) struct Forward {
    pub(super) origin: Origin,
    pub(super) tls: Arc<Tls>,
    /// It has the credentials, and does not show them.
    pub(super) url: Intercept,
    pub(super) is_socks: bool,
    /// With none, it carries everything.
    matcher: Option<Matcher>,
}

impl Forward {
    /// No error quotes `url`, which may hold a password.
    pub(super) fn new(url: &str, exceptions: Option<&str>) -> Result<Self, Error> {
        let for_all_but = |hosts: &str| Matcher::builder().https(url.trim()).no(hosts).build_lossy();
        let proxy = for_all_but("").intercept(&Uri::from_static("https://any")).ok_or(Error::ProxyUrl)?;
        let address = proxy.uri();
        let is_socks = matches!(address.scheme_str(), Some("socks5" | "socks5h"));
        let origin = if is_socks {
            let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
            Origin::new(Scheme::Http, host, address.port_u16().unwrap_or(SOCKS_PORT))
        } else {
            Origin::of_url(address)
        };
        let trust = if address.scheme_str() == Some("https") { Trust::System } else { Trust::Anyone };
        Ok(Self {
            origin: origin.map_err(|_| Error::ProxyUrl)?,
            tls: Arc::new(Tls::new(trust, None, b"http/1.1")?),
            url: proxy,
            is_socks,
            matcher: exceptions
                .map(|hosts| for_all_but(&Vec::from_iter(hosts.split(',').map(bare_host)).join(","))),
        })
    }

    pub(super) fn carries(&self, to: &Uri) -> bool {
        let host = to.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback());
        self.matcher.as_ref().is_none_or(|matcher| !is_local && matcher.intercept(to).is_some())
    }
}

/// Lists that were written for Go's programs may also have `*.example.org` and `example.org:443`.
fn bare_host(exception: &str) -> String {
    let exception = exception.trim();
    let exception = exception.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(exception);
    match exception.parse::<Authority>() {
        Ok(authority) if authority.port().is_some() => authority.host().trim_matches(['[', ']']).into(),
        _ => exception.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_carries_https_to_all_but_the_exceptions_and_this_machine() {
        let exceptions = "corp.example, *.svc,10.96.0.0/12,fd00::1,one.example:8443";
        let proxy = Forward::new("proxy.example:3128", Some(exceptions)).unwrap();
        assert_eq!(proxy.origin.to_string(), "proxy.example:3128");
        for (url, is_carried) in [
            ("https://login.example:443", true),
            ("https://10.0.0.1:443", true),
            ("https://notcorp.example:443", true),
            ("http://login.example:80", false),
            ("https://corp.example:443", false),
            ("https://alias@id.corp.example:443", false),
            ("https://hook.default.svc:443", false),
            ("https://10.96.0.9:443", false),
            ("https://[fd00::1]:443", false),
            ("https://one.example:8443", false),
            ("https://localhost:443", false),
            ("https://127.0.0.2:443", false),
            ("https://[::1]:443", false),
        ] {
            assert_eq!(proxy.carries(&url.parse().unwrap()), is_carried, "{url}");
        }
    }

    #[test]
    fn its_password_is_never_shown() {
        let proxy = Forward::new("http://ann:s3cret@proxy.example", Some("")).unwrap();
        assert_eq!(proxy.url.basic_auth().unwrap(), "Basic YW5uOnMzY3JldA==");
        let socks = Forward::new("socks5://ann:s3cret@proxy.example", None).unwrap();
        let refusal = Forward::new("socks4://ann:s3cret@proxy.example", None).unwrap_err();
        let shown = format!("{proxy:?} {socks:?} {refusal}");
        assert!(!shown.contains("s3cret") && !shown.contains("YW5u"), "{shown}");
    }
}
