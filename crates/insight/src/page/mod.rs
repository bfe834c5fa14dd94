//! The read-only page: its files, which are built in, and the headers that confine them.

use http::{HeaderMap, HeaderName, HeaderValue};

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! built_in {
    ($name:literal, $media_type:expr) => {
        (concat!("page/", $name), $media_type, include_str!(concat!("files/", $name)))
    };
}

/// The path after `/keelson/`, the media type and the text.
const FILES: &[(&str, &str, &str)] = &[
    ("", "text/html; charset=utf-8", include_str!("files/index.html")),
    built_in!("icon.svg", "image/svg+xml"),
    built_in!("style.css", "text/css; charset=utf-8"),
    built_in!("api.js", SCRIPT),
    built_in!("dom.js", SCRIPT),
    built_in!("entry.js", SCRIPT),
    built_in!("filters.js", SCRIPT),
    built_in!("format.js", SCRIPT),
    built_in!("health.js", SCRIPT),
    built_in!("main.js", SCRIPT),
    built_in!("plot.js", SCRIPT),
    built_in!("timeline.js", SCRIPT),
    built_in!("top.js", SCRIPT),
];

/// All the paths that its scripts ask for.
pub const DATA_PATHS: [&str; 4] = ["/keelson/history", "/keelson/top", "/readyz", "/version"];

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        // With no Trusted Types policy, no string can become markup or a script.
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // Under `keelson ui`, the address is a secret.
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The media type and the text of the file at this path after `/keelson/`.
pub fn file(path: &str) -> Option<(&'static str, &'static str)> {
    FILES.iter().find(|(known, ..)| *known == path).map(|(_, media_type, text)| (*media_type, *text))
}

/// For each file.
pub fn headers() -> HeaderMap {
    HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
        .into_iter()
        .collect()
}
