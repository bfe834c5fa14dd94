//! The messages of KMS v2, and the envelope in which a value is stored.

use std::collections::BTreeMap;

use keelson_object::names::dns1123_label;
use prost_derive::Message;

const MAX_KEY_ID_BYTES: usize = 1 << 10;
const MAX_WRAPPED_BYTES: usize = 1 << 10;
const MAX_ANNOTATION_BYTES: usize = 32 << 10;

/// What an envelope's wrapped key is: a key for AES-GCM, as 1.28 writes by default, or a seed for many.
pub(crate) const PLAIN_KEY: i32 = 0;
pub(crate) const SEED: i32 = 1;

type Annotations = BTreeMap<String, Vec<u8>>;

/// Without its data, it stands for the key.
#[derive(Clone, Message, PartialEq, Eq, Hash)]
pub(crate) struct Envelope {
    #[prost(bytes, tag = 1)]
    pub(crate) data: Vec<u8>,
    #[prost(string, tag = 2)]
    pub(crate) key_id: String,
    #[prost(bytes, tag = 3)]
    pub(crate) wrapped: Vec<u8>,
    #[prost(btree_map = "string, bytes", tag = 4)]
    pub(crate) annotations: Annotations,
    #[prost(int32, tag = 5)]
    pub(crate) form: i32,
}

impl Envelope {
    /// Stock would not read a value that breaks these limits.
    pub(crate) fn check(&self) -> Result<(), String> {
        check_key_id(&self.key_id)?;
        check_size("wrapped key", self.wrapped.len(), MAX_WRAPPED_BYTES)?;
        if let Some(name) = self.annotations.keys().find(|name| !is_domain(name)) {
            return Err(format!("its annotation {name:?} is not named by a domain"));
        }
        if self.annotations.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
            > MAX_ANNOTATION_BYTES
        {
            return Err(format!("its annotations have over {MAX_ANNOTATION_BYTES} bytes"));
        }
        Ok(())
    }
}

pub(crate) fn check_key_id(key_id: &str) -> Result<(), String> {
    check_size("key ID", key_id.len(), MAX_KEY_ID_BYTES)
}

fn check_size(what: &str, size: usize, most: usize) -> Result<(), String> {
    let fits = (1..=most).contains(&size);
    fits.then_some(()).ok_or_else(|| format!("its {what} has {size} bytes, and must have 1 to {most}"))
}

fn is_domain(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    name.len() <= 253 && name.contains('.') && name.split('.').all(|label| dns1123_label(label).is_ok())
}

#[derive(Message)]
pub(crate) struct StatusResponse {
    #[prost(string, tag = 1)]
    pub(crate) version: String,
    #[prost(string, tag = 2)]
    pub(crate) healthz: String,
    #[prost(string, tag = 3)]
    pub(crate) key_id: String,
}

#[derive(Message)]
pub(crate) struct EncryptRequest {
    #[prost(bytes, tag = 1)]
    pub(crate) plaintext: Vec<u8>,
    #[prost(string, tag = 2)]
    pub(crate) uid: String,
}

#[derive(Message)]
pub(crate) struct EncryptResponse {
    #[prost(bytes, tag = 1)]
    pub(crate) ciphertext: Vec<u8>,
    #[prost(string, tag = 2)]
    pub(crate) key_id: String,
    #[prost(btree_map = "string, bytes", tag = 3)]
    pub(crate) annotations: Annotations,
}

#[derive(Message)]
pub(crate) struct DecryptRequest {
    #[prost(bytes, tag = 1)]
    pub(crate) ciphertext: Vec<u8>,
    #[prost(string, tag = 2)]
    pub(crate) uid: String,
    #[prost(string, tag = 3)]
    pub(crate) key_id: String,
    #[prost(btree_map = "string, bytes", tag = 4)]
    pub(crate) annotations: Annotations,
}

#[derive(Message)]
pub(crate) struct DecryptResponse {
    #[prost(bytes, tag = 1)]
    pub(crate) plaintext: Vec<u8>,
}
