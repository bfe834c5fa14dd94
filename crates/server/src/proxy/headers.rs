//! Which headers cross the proxy.

use std::net::IpAddr;

use http::header::{self, AUTHORIZATION, CONNECTION, COOKIE, EXPECT, HOST, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::websocket;

/// These describe one connection, as do all that `Connection` names.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// A back end's pages are served as ours, so it is not for the back end to open them to other sites.
const CROSS_ORIGIN_GRANTS: [HeaderName; 4] = [
    header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
    header::ACCESS_CONTROL_ALLOW_HEADERS,
    header::ACCESS_CONTROL_ALLOW_METHODS,
    header::ACCESS_CONTROL_ALLOW_ORIGIN,
];
const TOKEN_PROTOCOL: &str = "base64url.bearer.authorization.k8s.io.";
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// A client's headers, without any that says who it is. Authentication has taken the front proxy's.
pub(super) fn outbound(received: &HeaderMap, uri: &Uri, from: IpAddr) -> HeaderMap {
    let is_private = |name: &HeaderName| {
        [AUTHORIZATION, EXPECT, SEC_WEBSOCKET_PROTOCOL].contains(name)
            || name.as_str().starts_with("impersonate-")
    };
    let public = received.iter().filter(|(name, _)| !is_private(name));
    let mut headers: HeaderMap = public.map(|(name, value)| (name.clone(), value.clone())).collect();
    strip_hop_by_hop(&mut headers);
    join_cookies(&mut headers);

    let protocols = websocket::protocols(received).filter(|name| !name.starts_with(TOKEN_PROTOCOL));
    set_list(&mut headers, SEC_WEBSOCKET_PROTOCOL, protocols);
    let from = from.to_string();
    set_list(&mut headers, FORWARDED_FOR, items(received, &FORWARDED_FOR).chain([from.as_str()]));
    // HTTP/2 carries the host in the URI.
    set_list(&mut headers, HOST, uri.authority().map(|authority| authority.as_str()).into_iter());
    headers
}

/// Takes from a back end's answer what is not for the client.
pub(super) fn inbound(mut answered: HeaderMap) -> HeaderMap {
    strip_hop_by_hop(&mut answered);
    for name in CROSS_ORIGIN_GRANTS {
        answered.remove(name);
    }
    answered
}

/// HTTP/2 clients send each cookie by itself, hyper leaves them so, and HTTP/1 allows one header.
fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::try_from(cookies.join(&b"; "[..]))
    {
        headers.insert(COOKIE, joined);
    }
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named: Vec<HeaderName> = items(headers, &CONNECTION).filter_map(|name| name.parse().ok()).collect();
    for name in named.iter().map(HeaderName::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

pub(super) fn asks_for_upgrade(headers: &HeaderMap) -> bool {
    headers.contains_key(UPGRADE)
        && items(headers, &CONNECTION).any(|item| item.eq_ignore_ascii_case("upgrade"))
}

fn items<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    let lists = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

fn set_list<'a>(headers: &mut HeaderMap, name: HeaderName, items: impl Iterator<Item = &'a str>) {
    let list = items.collect::<Vec<_>>().join(", ");
    if let Some(value) = HeaderValue::try_from(list).ok().filter(|value| !value.is_empty()) {
        headers.insert(name, value);
    }
}
