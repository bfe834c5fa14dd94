//! The cryptography under TLS.
//!
//! rustls finds a provider by itself only if the whole build enables exactly one. So a program that embeds the
//! server says which it has, and none is ever installed as the process's default.

use std::sync::Arc;

use rustls::Error;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

const BUILT_IN: &[fn() -> CryptoProvider] = &[
    #[cfg(any(feature = "aws-lc-rs", test))]
    rustls::crypto::aws_lc_rs::default_provider,
    #[cfg(feature = "ring")]
    rustls::crypto::ring::default_provider,
];

/// The one that a cargo feature names, or else the process's default.
pub fn provider() -> Result<CryptoProvider, Error> {
    let installed = || CryptoProvider::get_default().map(|provider| CryptoProvider::clone(provider));
    BUILT_IN.first().map(|make| make()).or_else(installed).ok_or_else(|| {
        let remedy = "turn on keelson's feature `aws-lc-rs` or `ring`, or install a default one";
        Error::General(format!("rustls has no provider; {remedy}"))
    })
}

/// `None` if the provider cannot use the key.
pub fn signer(key: PrivateKeyDer<'static>) -> Option<Arc<dyn SigningKey>> {
    provider().ok()?.key_provider.load_private_key(key).ok()
}
