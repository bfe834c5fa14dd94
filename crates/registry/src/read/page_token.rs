//! Continue tokens. They are stock's, so that a list can go on through either server.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use keelson_object::{Status, Value, json, value};
use keelson_store::{Key, Revision};

const VERSION: &str = "meta.k8s.io/v1";

pub(super) struct PageToken {
    /// `None` goes on in the latest snapshot, once the first has expired.
    pub(super) revision: Option<Revision>,
    /// The last key that was served.
    pub(super) after: Key,
}

impl PageToken {
    /// A token holds its key relative to `namespace`, the one that is being listed.
    pub(super) fn encode(&self, namespace: &str) -> String {
        let key = if namespace.is_empty() { self.after.as_str() } else { self.after.name() };
        let revision = self.revision.and_then(|revision| i64::try_from(revision.0).ok()).unwrap_or(-1);
        BASE64_URL_SAFE_NO_PAD
            .encode(value!({"v": VERSION, "rv": revision, "start": format!("{key}\0")}).to_string())
    }

    pub(super) fn decode(text: &str, namespace: &str) -> Result<Self, Status> {
        Self::parse(text, namespace)
            .ok_or_else(|| Status::bad_request("invalid continue token: it is not one that a list returned"))
    }

    fn parse(text: &str, namespace: &str) -> Option<Self> {
        let token = json::parse(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        token.get("v").and_then(Value::as_str).filter(|version| *version == VERSION)?;
        let revision = token.get("rv")?.as_int().filter(|revision| *revision != 0)?;
        let key = token.get("start")?.as_str()?.trim_start_matches('/').strip_suffix('\0')?;
        if key.split('/').rev().skip(1).any(|segment| matches!(segment, "" | "." | "..")) {
            return None;
        }
        let (namespace, name) =
            key.split_once('/').filter(|_| namespace.is_empty()).unwrap_or((namespace, key));
        Some(Self { revision: revision.try_into().ok().map(Revision), after: Key::new(namespace, name) })
    }
}
