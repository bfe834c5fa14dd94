//! The headers that are meant for browsers: CORS and HSTS.

use http::header::{self, HeaderName, ORIGIN};
use http::{HeaderMap, HeaderValue};
use regex::bytes::Regex;

/// What a page from an allowed origin may do.
const GRANTS: [(HeaderName, &str); 4] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "POST, GET, OPTIONS, PUT, DELETE, PATCH"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, X-Requested-With, If-Modified-Since",
    ),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "Date"),
    (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, "true"),
];

#[derive(Clone, Debug, Default)]
pub struct BrowserPolicy {
    origins: Vec<Regex>,
    transport_security: Option<HeaderValue>,
}

impl BrowserPolicy {
    /// Fails with what it expected.
    pub fn allow_origin(&mut self, pattern: &str) -> Result<(), String> {
        // `example\.com` alone would also let in example.com.evil.example.
        if !(pattern.contains('^') || pattern.contains("//")) || !pattern.contains(['$', ':']) {
            return Err(r"pin both ends of the host, as in //example\.com(:|$)".into());
        }
        let invalid = |_| format!("correct the regular expression {pattern:?}");
        self.origins.push(Regex::new(pattern).map_err(invalid)?);
        Ok(())
    }

    /// Adds a directive to `Strict-Transport-Security`. Fails with what it expected.
    pub fn add_transport_directive(&mut self, directive: &str) -> Result<(), String> {
        let is_age = directive.strip_prefix("max-age=").is_some_and(|age| age.parse::<u64>().is_ok());
        if !is_age && !matches!(directive, "includeSubDomains" | "preload") {
            return Err("give max-age=SECONDS, includeSubDomains or preload".into());
        }
        let earlier = self.transport_security.iter().filter_map(|value| value.to_str().ok());
        self.transport_security = earlier.chain([directive]).collect::<Vec<_>>().join("; ").try_into().ok();
        Ok(())
    }

    pub(crate) fn allowed_origin(&self, request: &HeaderMap) -> Option<HeaderValue> {
        let origin =
            |pattern: &Regex| request.get(ORIGIN).filter(|origin| pattern.is_match(origin.as_bytes()));
        self.origins.iter().find_map(origin).cloned()
    }

    pub(crate) fn add_headers(&self, allowed_origin: Option<HeaderValue>, response: &mut HeaderMap) {
        if let Some(origin) = allowed_origin {
            response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            response.extend(GRANTS.map(|(name, value)| (name, HeaderValue::from_static(value))));
        }
        if let Some(directives) = &self.transport_security {
            response.insert(header::STRICT_TRANSPORT_SECURITY, directives.clone());
        }
    }
}
