//! One way to store a value, which the value's prefix names.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use keelson_store::{ENCRYPTED, Opened, Seal, Unopened};

use crate::algorithms::Secret;
use crate::kms::Kms;

/// Room for a nonce, a tag or padding.
const OVERHEAD: usize = 48;
pub(crate) const NO_RANDOMNESS: &str = "the system gave no random numbers";

pub(crate) struct Provider {
    /// Such as `k8s:enc:aesgcm:v1:key1:`. Empty for `identity`.
    pub(crate) prefix: String,
    /// The upper half of each of its seals. The lower half tells a key service's keys apart.
    id: u32,
    pub(crate) method: Method,
}

pub(crate) enum Method {
    Identity,
    Key(Box<Secret>),
    Kms(Arc<Kms>),
}

impl Provider {
    pub(crate) const IDENTITY: Self = Self { prefix: String::new(), id: 0, method: Method::Identity };

    pub(crate) fn key(algorithm: &str, name: &str, key: &[u8], secret: Secret) -> Self {
        Self::new(format!("k8s:enc:{algorithm}:v1:{name}:"), key, Method::Key(secret.into()))
    }

    pub(crate) fn kms(kms: Kms) -> Self {
        Self::new(format!("k8s:enc:kms:v2:{}:", kms.name()), &[], Method::Kms(kms.into()))
    }

    fn new(prefix: String, key: &[u8], method: Method) -> Self {
        Self { id: fingerprint(&[prefix.as_bytes(), key].concat()).max(1), prefix, method }
    }

    pub(crate) fn label(&self) -> &str {
        if self.prefix.is_empty() { "identity" } else { &self.prefix }
    }

    pub(crate) fn current_seal(&self) -> Seal {
        self.seal_of(if let Method::Kms(kms) = &self.method { kms.current_key() } else { 0 })
    }

    pub(crate) fn opens(&self, seal: Seal) -> bool {
        seal.0 >> 32 == u64::from(self.id)
    }

    /// `None` for `identity`.
    pub(crate) fn seal(&self, place: &[u8], plain: &[u8]) -> Result<Option<(Vec<u8>, Seal)>, String> {
        let begin = || {
            let mut out = Vec::with_capacity(self.prefix.len() + plain.len() + OVERHEAD);
            out.extend_from_slice(self.prefix.as_bytes());
            out
        };
        Ok(match &self.method {
            Method::Identity => None,
            Method::Key(secret) => {
                let mut out = begin();
                secret.encrypt(place, plain, &mut out).ok_or(NO_RANDOMNESS)?;
                Some((out, self.seal_of(0)))
            }
            Method::Kms(kms) => {
                let mut out = begin();
                let key = kms.encrypt(place, plain, &mut out)?;
                Some((out, self.seal_of(key)))
            }
        })
    }

    /// `None` if the value does not name this provider.
    pub(crate) fn open<'a>(&self, place: &[u8], stored: &'a [u8]) -> Option<Result<Opened<'a>, Unopened>> {
        let rest = stored.strip_prefix(self.prefix.as_bytes())?;
        let decrypted = match &self.method {
            Method::Identity if stored.starts_with(ENCRYPTED) => return None,
            Method::Identity => return Some(Ok(Opened { plain: stored.into(), seal: Seal::PLAIN })),
            Method::Key(secret) => Ok((secret.decrypt(place, rest), 0)),
            Method::Kms(kms) => kms.decrypt(place, rest),
        };
        Some(decrypted.and_then(|(plain, key)| match plain {
            Some(plain) => Ok(Opened { plain: plain.into(), seal: self.seal_of(key) }),
            None => Err(Unopened::Refused(format!(
                "the key {:?} does not open it; give that name the secret with which it was written",
                self.prefix
            ))),
        }))
    }

    fn seal_of(&self, key: u32) -> Seal {
        Seal(u64::from(self.id) << 32 | u64::from(key))
    }
}

pub(crate) fn fingerprint(bytes: &[u8]) -> u32 {
    digest(&SHA256, bytes).as_ref().first_chunk().copied().map_or(0, u32::from_le_bytes)
}
