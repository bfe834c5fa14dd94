//! The ciphers, each with its random nonce before the ciphertext.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::cipher::{
    self, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use aws_lc_rs::{hmac, rand};
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};

/// The size of a seed, and of the random input with which each value's key is derived from it.
pub(crate) const SEED_BYTES: usize = 32;

const AES: [(&cipher::Algorithm, &aead::Algorithm); 3] = [
    (&cipher::AES_128, &aead::AES_128_GCM),
    (&cipher::AES_192, &aead::AES_192_GCM),
    (&cipher::AES_256, &aead::AES_256_GCM),
];

pub(crate) enum Secret {
    /// Not authenticated.
    Cbc(PaddedBlockEncryptingKey, PaddedBlockDecryptingKey),
    Gcm(LessSafeKey),
    /// Authenticated, but not bound to the value's place.
    Secretbox(XSalsa20Poly1305),
    /// GCM with a new key for each value, so that a seed never wears out.
    Seed(Box<hmac::Key>),
}

/// Each constructor gives `None` for a key of the wrong length.
impl Secret {
    pub(crate) fn cbc(key: &[u8]) -> Option<Self> {
        let (algorithm, _) = AES.iter().find(|(_, gcm)| gcm.key_len() == key.len())?;
        let unbound = || UnboundCipherKey::new(algorithm, key).ok();
        Some(Self::Cbc(
            PaddedBlockEncryptingKey::cbc_pkcs7(unbound()?).ok()?,
            PaddedBlockDecryptingKey::cbc_pkcs7(unbound()?).ok()?,
        ))
    }

    pub(crate) fn gcm(key: &[u8]) -> Option<Self> {
        let (_, algorithm) = AES.iter().find(|(_, gcm)| gcm.key_len() == key.len())?;
        Some(Self::Gcm(LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?)))
    }

    pub(crate) fn secretbox(key: &[u8]) -> Option<Self> {
        XSalsa20Poly1305::new_from_slice(key).ok().map(Self::Secretbox)
    }

    pub(crate) fn seed(seed: &[u8]) -> Option<Self> {
        (seed.len() >= SEED_BYTES).then(|| Self::Seed(hmac::Key::new(hmac::HMAC_SHA256, seed).into()))
    }

    /// Appends to `out`. It fails only if the system gives no random numbers.
    pub(crate) fn encrypt(&self, place: &[u8], plain: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Cbc(key, _) => {
                let (iv, mut text) = (random::<16>()?, plain.to_vec());
                key.less_safe_encrypt(&mut text, EncryptionContext::Iv128(iv.into())).ok()?;
                out.extend_from_slice(&iv);
                out.append(&mut text);
            }
            Self::Gcm(key) => {
                let nonce = random()?;
                out.extend_from_slice(&nonce);
                let start = out.len();
                out.extend_from_slice(plain);
                let (nonce, text) = (Nonce::assume_unique_for_key(nonce), out.get_mut(start..)?);
                let tag = key.seal_in_place_separate_tag(nonce, Aad::from(place), text).ok()?;
                out.extend_from_slice(tag.as_ref());
            }
            Self::Secretbox(key) => {
                let nonce = random::<24>()?;
                out.extend_from_slice(&nonce);
                out.append(&mut key.encrypt(&nonce.into(), plain).ok()?);
            }
            Self::Seed(seed) => {
                let info = random()?;
                out.extend_from_slice(&info);
                derive(seed, &info)?.encrypt(place, plain, out)?;
            }
        }
        Some(())
    }

    pub(crate) fn decrypt(&self, place: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Cbc(_, key) => {
                let (iv, text) = stored.split_first_chunk::<16>().filter(|(_, text)| !text.is_empty())?;
                in_place(text, |text| key.decrypt(text, DecryptionContext::Iv128((*iv).into())).ok())
            }
            Self::Gcm(key) => {
                let (nonce, text) = stored.split_first_chunk()?;
                let nonce = Nonce::assume_unique_for_key(*nonce);
                in_place(text, |text| key.open_in_place(nonce, Aad::from(place), text).ok())
            }
            Self::Secretbox(key) => {
                let (nonce, text) = stored.split_first_chunk::<24>()?;
                key.decrypt(nonce.into(), text).ok()
            }
            Self::Seed(seed) => {
                let (info, rest) = stored.split_first_chunk()?;
                derive(seed, info)?.decrypt(place, rest)
            }
        }
    }
}

/// HKDF-Expand (RFC 5869), whose first block is all that a key needs.
fn derive(seed: &hmac::Key, info: &[u8; SEED_BYTES]) -> Option<Secret> {
    Secret::gcm(hmac::sign(seed, &[info.as_slice(), &[1]].concat()).as_ref())
}

fn in_place(text: &[u8], open: impl FnOnce(&mut [u8]) -> Option<&mut [u8]>) -> Option<Vec<u8>> {
    let mut text = text.to_vec();
    let length = open(&mut text)?.len();
    text.truncate(length);
    Some(text)
}

pub(crate) fn random<const N: usize>() -> Option<[u8; N]> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).ok().map(|()| bytes)
}
