//! Reads an identity out of headers, as the front proxy and impersonation both send one.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use keelson_object::Str;
use percent_encoding::percent_decode_str;

pub(crate) fn text(value: &HeaderValue) -> Str {
    String::from_utf8_lossy(value.as_bytes()).into()
}

/// The header's first value, unless that is empty.
pub(crate) fn first(headers: &HeaderMap, name: &HeaderName) -> Option<Str> {
    headers.get(name).filter(|value| !value.is_empty()).map(text)
}

/// Gathers the headers that start with a lower-case prefix. The rest of a name is a percent-encoded key.
pub(crate) fn collect_extra(headers: &HeaderMap, prefix: &str, extra: &mut BTreeMap<Str, Vec<Str>>) {
    for (name, value) in headers {
        if let Some(key) = name.as_str().strip_prefix(prefix) {
            extra.entry(percent_decode_str(key).decode_utf8_lossy().into()).or_default().push(text(value));
        }
    }
}

pub(crate) fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    let names: Vec<_> = headers.keys().filter(|name| unwanted(name)).cloned().collect();
    for name in names {
        headers.remove(name);
    }
}

#[cfg(test)]
pub(crate) mod tests {
    pub(crate) fn headers(lines: &[(&str, &str)]) -> http::HeaderMap {
        lines.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }
}
