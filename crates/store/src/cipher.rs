//! The step between an object's plain bytes and its stored bytes, which is the same for every back end.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::write::Action;
use crate::{Error, Key, Write};

/// What stock puts before every key, unless it is told otherwise.
pub const DEFAULT_PREFIX: &str = "/registry";

/// Every encrypted value begins so, and no plain one.
pub const ENCRYPTED: &[u8] = b"k8s:enc:";

/// Encrypts and decrypts stored values. No method waits.
pub trait Cipher: Send + Sync {
    /// The seal that a write to the collection would get now.
    fn current_seal(&self, collection: &str) -> Seal;

    /// `None` if the value is to be stored as it is.
    fn seal(&self, place: Place<'_>, plain: &[u8]) -> Result<Option<(Vec<u8>, Seal)>, String>;

    fn open<'a>(&self, place: Place<'_>, stored: &'a [u8]) -> Result<Opened<'a>, Unopened>;
}

/// Stands for the key under which a value is stored. An entry with another than the current one is stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seal(pub u64);

impl Seal {
    pub const PLAIN: Self = Self(0);
}

/// Where a value is kept. It displays as stock's etcd key, to which a ciphertext is bound.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// With a slash before it and none after.
    pub prefix: &'a str,
    pub collection: &'a str,
    pub key: &'a Key,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.prefix, self.collection, self.key)
    }
}

pub struct Opened<'a> {
    pub plain: Cow<'a, [u8]>,
    pub seal: Seal,
}

/// The text gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Unopened {
    /// No configured key opens it. Another configuration might.
    #[error("{0}")]
    Refused(String),
    /// A key service did not give the key. A later try might succeed.
    #[error("{0}")]
    Unavailable(String),
    /// The key is being fetched. Once this answers, try again.
    #[error("its key has not been fetched yet")]
    Pending(oneshot::Receiver<Result<(), String>>),
}

/// A store's cipher, if it has one, and the prefix of its keys.
#[derive(Clone)]
pub struct Sealing {
    cipher: Option<Arc<dyn Cipher>>,
    prefix: Arc<str>,
}

impl Default for Sealing {
    fn default() -> Self {
        Self::new(None, DEFAULT_PREFIX)
    }
}

impl fmt::Debug for Sealing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sealing").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

impl Sealing {
    pub fn new(cipher: Option<Arc<dyn Cipher>>, prefix: &str) -> Self {
        let segments = prefix.split('/').filter(|segment| !segment.is_empty());
        Self { cipher, prefix: segments.flat_map(|segment| ["/", segment]).collect::<String>().into() }
    }

    /// With a slash before it and none after.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The same cipher, for the embedded store. Its values are bound to stock's default prefix.
    pub(crate) fn embedded(&self) -> Self {
        Self::new(self.cipher.clone(), DEFAULT_PREFIX)
    }

    /// Never answers [`Unopened::Pending`].
    pub async fn open<'a>(
        &self,
        collection: &str,
        key: &Key,
        stored: &'a [u8],
    ) -> Result<Opened<'a>, Unopened> {
        loop {
            match self.try_open(collection, key, stored) {
                Err(Unopened::Pending(fetch)) => fetched(fetch.await)?,
                settled => return settled,
            }
        }
    }

    /// The same, for a thread that is not a runtime's worker.
    pub fn open_blocking<'a>(
        &self,
        collection: &str,
        key: &Key,
        stored: &'a [u8],
    ) -> Result<Opened<'a>, Unopened> {
        loop {
            match self.try_open(collection, key, stored) {
                Err(Unopened::Pending(fetch)) => fetched(fetch.blocking_recv())?,
                settled => return settled,
            }
        }
    }

    /// `None` if the value is to be stored as it is.
    pub fn seal(&self, collection: &str, key: &Key, plain: &[u8]) -> Result<Option<(Vec<u8>, Seal)>, String> {
        let Some(cipher) = &self.cipher else { return Ok(None) };
        cipher.seal(Place { prefix: &self.prefix, collection, key }, plain)
    }

    /// Runs on the caller's thread, so that the writer spends nothing on it.
    pub(crate) fn seal_all(&self, writes: &mut [Write]) -> Result<(), Error> {
        for write in writes {
            if let Action::Put { bytes, .. } = &write.action {
                let sealed = self.seal(write.collection.name(), &write.key, bytes);
                write.sealed = sealed.map_err(|cause| Error::Unsealed(cause.into()))?;
            }
        }
        Ok(())
    }

    /// The seal that a write to the collection would get now.
    pub fn current_seal(&self, collection: &str) -> Seal {
        self.cipher.as_ref().map_or(Seal::PLAIN, |cipher| cipher.current_seal(collection))
    }

    fn try_open<'a>(&self, collection: &str, key: &Key, stored: &'a [u8]) -> Result<Opened<'a>, Unopened> {
        match &self.cipher {
            Some(cipher) => cipher.open(Place { prefix: &self.prefix, collection, key }, stored),
            None if stored.starts_with(ENCRYPTED) => Err(Unopened::Refused(
                "it is encrypted; give the --encryption-provider-config with its key".into(),
            )),
            None => Ok(Opened { plain: stored.into(), seal: Seal::PLAIN }),
        }
    }
}

fn fetched(answer: Result<Result<(), String>, oneshot::error::RecvError>) -> Result<(), Unopened> {
    answer.unwrap_or_else(|_| Err("the fetch of its key was abandoned".into())).map_err(Unopened::Unavailable)
}
