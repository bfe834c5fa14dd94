//! The address of a webhook: a URL, or a path at a Service.

use keelson_types::admissionregistration::v1::WebhookClientConfig;
use keelson_types::view::{Text, View};

use super::{Errors, Verdict, dns_subdomain, must, port_number};

pub(crate) fn validate_client(client: WebhookClientConfig<'_>, errors: &mut Errors) {
    match (client.url().if_set(), client.service().if_set()) {
        (Some(url), None) => validate_webhook_url(url, errors),
        (None, Some(service)) => {
            // Stock reports each of the two under the other's name.
            for (field, reported_at) in
                [(service.namespace(), service.name()), (service.name(), service.namespace())]
            {
                if field.is_empty() {
                    errors.required(reported_at, "a service needs both a name and a namespace");
                }
            }
            errors.check(service.port(), port_number);
            errors.check_unless_blank(service.path(), webhook_path);
        }
        _ => errors.required(client, "exactly one of url or service is required"),
    }
}

fn validate_webhook_url(field: Text<'_>, errors: &mut Errors) {
    let url = match Url::parse(field.get()) {
        Ok(url) => url,
        Err(fault) => return errors.required(field, format!("must be a valid URL: {fault}")),
    };
    let rules = [
        must(url.scheme.eq_ignore_ascii_case("https"), "'https' is the only allowed URL scheme"),
        must(!url.host.is_empty(), "host must be specified"),
        must(url.user.is_none(), "user information is not permitted in the URL"),
        must(url.fragment.is_empty(), "fragments are not permitted in the URL"),
        must(url.query.is_empty(), "query parameters are not permitted in the URL"),
    ];
    // The URL is not shown, as it may hold a password.
    rules.into_iter().for_each(|verdict| _ = errors.report(super::Place::redacted(field), verdict));
}

/// Subdomains, each after a slash, and perhaps a final slash.
fn webhook_path(path: &str) -> Verdict {
    match path.strip_prefix('/').ok_or("must start with a '/'")? {
        "" => Ok(()),
        steps => steps.strip_suffix('/').unwrap_or(steps).split('/').try_for_each(dns_subdomain),
    }
}

/// Parsed as leniently as stock does, which decides between the two reasons for refusing one.
#[derive(Default)]
struct Url<'a> {
    scheme: &'a str,
    user: Option<&'a str>,
    host: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        must(!rest.contains(|c: char| c.is_ascii_control()), "it has a control character")?;
        escapes(fragment)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, rest) = rest.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", rest));
        let mut url = Self { scheme, query, fragment, ..Self::default() };

        if let Some(rest) = rest.strip_prefix("//") {
            let authority = rest.split('/').next().unwrap_or(rest);
            (url.user, url.host) =
                authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
            must(
                url.user.is_none_or(|user| user.bytes().all(|byte| is_plain(byte) || byte == b'@')),
                "its user is malformed",
            )?;
            host_and_port(url.host)?;
        } else if !rest.starts_with('/') {
            if !scheme.is_empty() {
                return Ok(url);
            }
            must(!rest.split('/').next().unwrap_or(rest).contains(':'), "its scheme is malformed")?;
        }
        escapes(rest).map(|()| url)
    }
}

fn is_scheme(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:%".contains(&byte)
}

fn host_and_port(host: &str) -> Verdict {
    let port = match host.rsplit_once('[') {
        Some((_, rest)) => {
            let (address, port) = rest.rsplit_once(']').ok_or("its host lacks a ']'")?;
            let address = address.split_once("%25").map_or(address, |(address, _zone)| address);
            must(address.parse::<std::net::Ipv6Addr>().is_ok(), "only an IPv6 address may be in brackets")?;
            port
        }
        None => host.rfind(':').and_then(|colon| host.get(colon..)).unwrap_or_default(),
    };
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    must(port.is_empty() || port.strip_prefix(':').is_some_and(is_number), "its port is not a number")?;
    // Of ASCII, a host may escape only the percent sign.
    let escapes_ascii =
        |escape: &str| escape.starts_with(|digit| ('0'..='7').contains(&digit)) && !escape.starts_with("25");
    must(
        host.bytes().all(|byte| is_plain(byte) || b"[]<>\"".contains(&byte) || !byte.is_ascii())
            && !host.split('%').skip(1).any(escapes_ascii),
        "its host has a character that is not allowed",
    )
}

fn escapes(text: &str) -> Verdict {
    let starts_with_byte = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    must(text.split('%').skip(1).all(starts_with_byte), "a '%' must be followed by two hexadecimal digits")
}
