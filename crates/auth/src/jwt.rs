//! Opens the envelope of a token: a header, claims and a signature.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::Value as Json;

/// A token that has the form of a JWT. Nothing in it can be trusted yet.
pub(crate) struct Unverified<'a> {
    signed: &'a str,
    header: &'a str,
    signature: &'a str,
    pub(crate) claims: Json,
}

/// What a key must confirm. The header only chooses among the keys.
pub(crate) struct Signature<'a> {
    pub(crate) algorithm: String,
    key_id: String,
    pub(crate) message: &'a [u8],
    pub(crate) bytes: Vec<u8>,
}

impl<'a> Unverified<'a> {
    pub(crate) fn parse(token: &'a [u8]) -> Option<Self> {
        let (signed, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        Some(Self { signed, header, signature, claims: decode(claims)? })
    }

    pub(crate) fn issuer(&self) -> Option<&str> {
        self.claims.get("iss")?.as_str()
    }

    pub(crate) fn key_id(&self) -> Option<String> {
        Some(self.signature()?.key_id).filter(|id| !id.is_empty())
    }

    pub(crate) fn signature(&self) -> Option<Signature<'a>> {
        // `crit` names extensions that must be understood, and none is.
        let header = decode(self.header).filter(|header| header.get("crit").is_none())?;
        Some(Signature {
            algorithm: header.get("alg")?.as_str()?.into(),
            key_id: header.get("kid").and_then(Json::as_str).unwrap_or_default().into(),
            message: self.signed.as_bytes(),
            bytes: BASE64.decode(self.signature).ok()?,
        })
    }
}

impl Signature<'_> {
    pub(crate) fn may_be_by(&self, key_id: &str) -> bool {
        self.key_id.is_empty() || self.key_id == key_id
    }
}

fn decode(part: &str) -> Option<Json> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}
