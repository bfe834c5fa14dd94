//! URLs as Go reads them: absolute, or a path from the root, and never normalized.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Args, Extension, Got, Row};
use crate::cost::Price::{Reshape, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("url(string) URL", Reshape, to_url),
    ("isURL(string) bool", Unit, |a| Ok(Url::parse_request(a.str(0)?).is_ok().into())),
    (".getScheme(URL) string", Unit, |a| Ok(url(a)?.scheme.as_str().into())),
    (".getHost(URL) string", Unit, |a| Ok(url(a)?.host.as_str().into())),
    (".getHostname(URL) string", Unit, |a| Ok(url(a)?.hostname().into())),
    (".getPort(URL) string", Unit, |a| Ok(split_port(&url(a)?.host).1.into())),
    (".getEscapedPath(URL) string", Unit, |a| Ok(url(a)?.escaped_path().into())),
    (".getQuery(URL) map(string, list(string))", Unit, |a| Ok(url(a)?.parameters())),
];

/// The punctuation that a host may have, and that a user name or password may have.
const IN_HOST: &str = "-_.~!$&'()*+,;=:[]<>\"%";
const IN_USER: &str = "-_.~!$&'()*+,;=:%@";
const IN_PATH: &str = "-_.~!$&'()*+,;=:@[]%/";
const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut set, mut kept): (_, &[u8]) = (NON_ALPHANUMERIC.remove(b'/'), b"-_.~$&+,:;=@");
    while let [first, rest @ ..] = kept {
        (set, kept) = (set.remove(*first), rest);
    }
    set
};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Url {
    scheme: String,
    user: String,
    host: String,
    path: String,
    /// All that follows the scheme, where that is not a path: `mailto:a@b`.
    opaque: String,
    query: String,
    fragment: String,
}

fn url(args: Args<'_>) -> Got<&Url> {
    args.extension(0, |it| if let Extension::Url(url) = it { Some(url) } else { None })
}

fn to_url(args: Args<'_>) -> Outcome {
    let text = args.str(0)?;
    let (located, fragment) = text.split_once('#').unwrap_or((text, ""));
    let parsed =
        Url::parse_request(text).and(check_escapes(fragment)).and_then(|()| Url::parse(located, true));
    let url = parsed
        .map_err(|cause| failure!("URL parse error during conversion from string: {text:?}: {cause}"))?;
    Ok(Extension::Url(Url { fragment: fragment.into(), ..url }).into())
}

impl Url {
    /// Checks what may follow the method in an HTTP request.
    pub(crate) fn parse_request(text: &str) -> Result<(), &'static str> {
        Self::parse(text, false).map(drop)
    }

    fn parse(text: &str, may_omit_scheme: bool) -> Result<Self, &'static str> {
        if text.contains(|c: char| c.is_ascii_control()) {
            return Err("it has a control character");
        }
        let is_scheme = |it: &str| it.starts_with(|c: char| c.is_ascii_alphabetic()) && has_only(it, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(it, _)| is_scheme(it)).unwrap_or(("", text));
        let (mut rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Self::default() };
        if !rest.starts_with('/') && text != "*" {
            let opaque = Self { opaque: rest.into(), ..url };
            return if scheme.is_empty() {
                Err("it has neither a scheme nor a leading slash")
            } else {
                Ok(opaque)
            };
        }
        if let Some(located) = rest.strip_prefix("//")
            && (!scheme.is_empty() || (may_omit_scheme && !located.starts_with('/')))
        {
            let authority;
            (authority, rest) = located.split_at(located.find('/').unwrap_or(located.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            if !has_only(user, IN_USER) {
                return Err("its user name or password has an invalid character");
            }
            check_escapes(user).and(check_host(host))?;
            (url.user, url.host) = (user.into(), percent_decode_str(host).decode_utf8_lossy().into());
        }
        check_escapes(rest).map(|()| Self { path: rest.into(), ..url })
    }

    fn hostname(&self) -> &str {
        let name = split_port(&self.host).0;
        name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(name)
    }

    fn escaped_path(&self) -> String {
        if has_only(&self.path, IN_PATH) {
            return self.path.clone();
        }
        percent_encode(&percent_decode_str(&self.path).collect::<Vec<_>>(), ESCAPED_IN_PATH).to_string()
    }

    /// Malformed pairs are left out.
    fn parameters(&self) -> Val {
        let decode =
            |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let mut parameters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pair in self.query.split('&') {
            if !pair.is_empty() && !pair.contains(';') && check_escapes(pair).is_ok() {
                let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
                parameters.entry(decode(name)).or_default().push(decode(value));
            }
        }
        Val::map(parameters.into_iter().map(|(name, values)| (name.into(), Val::strings(values))).collect())
    }
}

fn has_only(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn check_escapes(text: &str) -> Result<(), &'static str> {
    let is_hex =
        |rest: &str| rest.get(..2).is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()));
    if text.split('%').skip(1).all(is_hex) { Ok(()) } else { Err("it has an invalid escape") }
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|c| c.is_ascii_digit())).unwrap_or((host, ""))
}

fn check_host(host: &str) -> Result<(), &'static str> {
    let name = split_port(host).0;
    if let Some(bracketed) = name.strip_prefix('[') {
        let address = bracketed.strip_suffix(']').and_then(|it| it.split("%25").next());
        address.and_then(|it| it.parse::<Ipv6Addr>().ok()).ok_or("its brackets must hold an IPv6 address")?;
    } else if host.contains('[') || (name == host && host.contains(':')) {
        return Err("its host has a stray bracket or an invalid port");
    }
    // Only a percent sign, or what is not ASCII, may be escaped.
    let is_needless = |rest: &str| rest.starts_with(|c| c < '8') && !rest.starts_with("25");
    let is_allowed = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || IN_HOST.contains(c);
    if !host.chars().all(is_allowed) || host.split('%').skip(1).any(is_needless) {
        return Err("its host has an invalid character");
    }
    check_escapes(host)
}
