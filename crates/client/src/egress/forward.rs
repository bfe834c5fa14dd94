//! A proxy to the outside world, as `HTTPS_PROXY` and `NO_PROXY` describe one.

use std::net::IpAddr;
use std::sync::Arc;

use http::uri::Authority;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;

use crate::{Error, Origin, Tls, Trust};

#[derive(Debug)]
pub(crate) struct Forward {
    pub(super) origin: Origin,
    pub(super) tls: Arc<Tls>,
    pub(super) credential: Option<HeaderValue>,
    matcher: Matcher,
}

impl Forward {
    /// No error quotes `url`, which may hold a password.
    pub(super) fn new(url: &str, exceptions: &str) -> Result<Self, Error> {
        let for_all_but = |hosts: &str| Matcher::builder().https(url.trim()).no(hosts).build_lossy();
        let proxy = for_all_but("").intercept(&Uri::from_static("https://any")).ok_or(Error::Url)?;
        let origin = Origin::of_url(proxy.uri()).map_err(|_| Error::Url)?;
        let trust = if proxy.uri().scheme_str() == Some("https") { Trust::System } else { Trust::Anyone };
        Ok(Self {
            origin,
            tls: Arc::new(Tls::new(trust, None, b"http/1.1")?),
            credential: proxy.basic_auth().cloned(),
            matcher: for_all_but(&Vec::from_iter(exceptions.split(',').map(bare_host)).join(",")),
        })
    }

    pub(super) fn carries(&self, to: &Uri) -> bool {
        let host = to.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback());
        !is_local && self.matcher.intercept(to).is_some()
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
        let proxy = Forward::new("proxy.example:3128", exceptions).unwrap();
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
        let proxy = Forward::new("http://ann:s3cret@proxy.example", "").unwrap();
        assert_eq!(proxy.credential.as_ref().unwrap(), "Basic YW5uOnMzY3JldA==");
        let refusal = Forward::new("socks5://ann:s3cret@proxy.example", "").unwrap_err();
        let shown = format!("{proxy:?} {refusal}");
        assert!(!shown.contains("s3cret") && !shown.contains("YW5u"), "{shown}");
    }
}
