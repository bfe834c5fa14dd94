//! The two places where a request can carry a token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderValue};

use super::Rejection;

const SUBPROTOCOL_PREFIX: &[u8] = b"base64url.bearer.authorization.k8s.io.";

pub(super) fn from_authorization(headers: &HeaderMap) -> Option<&[u8]> {
    let mut words = headers.get(AUTHORIZATION)?.as_bytes().trim_ascii().split(|&byte| byte == b' ');
    words.next().filter(|scheme| scheme.eq_ignore_ascii_case(b"bearer"))?;
    words.next().filter(|token| !token.is_empty())
}

/// A browser cannot add headers to a WebSocket request, so it offers its token as a subprotocol.
/// That offer is removed here, so that it is neither echoed nor forwarded.
pub(super) fn take_from_subprotocols(headers: &mut HeaderMap) -> Result<Option<Vec<u8>>, Rejection> {
    if !headers.get(UPGRADE).is_some_and(|upgrade| upgrade.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Ok(None);
    }
    let lines = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter();
    let offers = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii);
    let (tokens, others): (Vec<_>, Vec<_>) = offers.partition(|offer| offer.starts_with(SUBPROTOCOL_PREFIX));
    let token = match (tokens.as_slice(), others.is_empty()) {
        ([], _) => return Ok(None),
        ([_], true) => Err("a token may not be the only WebSocket subprotocol"),
        ([offer], false) => BASE64_URL_SAFE_NO_PAD
            .decode(offer.strip_prefix(SUBPROTOCOL_PREFIX).unwrap_or_default())
            .map_err(|_| "the token among the WebSocket subprotocols is not unpadded base64url"),
        _ => Err("several WebSocket subprotocols hold a token"),
    };
    match HeaderValue::from_bytes(&others.join(&b',')) {
        Ok(rest) if !rest.is_empty() => headers.insert(SEC_WEBSOCKET_PROTOCOL, rest),
        _ => headers.remove(SEC_WEBSOCKET_PROTOCOL),
    };
    Ok(Some(token?).filter(|token| !token.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authentication::headers::tests::headers;

    #[test]
    fn authorization_header() {
        for (header, token) in [
            ("Bearer abc", Some("abc")),
            (" bEARER abc def", Some("abc")),
            ("Bearer  abc", None),
            ("Bearer", None),
            ("Basic abc", None),
        ] {
            let headers = headers(&[("authorization", header)]);
            assert_eq!(from_authorization(&headers), token.map(str::as_bytes), "{header}");
        }
    }

    #[test]
    fn subprotocols() {
        for (offered, token, left) in [
            ("v5, @YWJj ,v4", Ok(Some("abc")), Some("v5,v4")),
            ("v5", Ok(None), Some("v5")),
            ("@YWJj", Err(()), None),
            ("@YWJj,@YWJj,v5", Err(()), Some("v5")),
            ("@YQ==,v5", Err(()), Some("v5")),
        ] {
            let offered = offered.replace('@', str::from_utf8(SUBPROTOCOL_PREFIX).unwrap());
            let mut headers = headers(&[("upgrade", "WebSocket"), ("sec-websocket-protocol", &offered)]);
            let found = take_from_subprotocols(&mut headers).map_err(drop);
            assert_eq!(found, token.map(|token| token.map(Vec::from)), "{offered}");
            assert_eq!(headers.get(SEC_WEBSOCKET_PROTOCOL).map(|rest| rest.to_str().unwrap()), left);
        }
    }
}
