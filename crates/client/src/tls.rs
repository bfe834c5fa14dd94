//! Which servers a client believes, and what it shows them.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use keelson_config::Live;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::handshake;

/// A certificate chain and its key.
pub type Identity = Live<CertifiedKey>;

#[derive(Clone, Debug)]
pub enum Trust {
    /// The connection is encrypted, but whoever answers is believed.
    Anyone,
    /// The server's certificate names its host, and is one of these or is issued by one.
    Authorities(Vec<CertificateDer<'static>>),
    /// As [`Self::Authorities`], from a file that may change.
    Reloaded(Live<Vec<CertificateDer<'static>>>),
    /// The server's certificate names its host, and is issued by one of this machine's authorities.
    System,
}

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

impl Trust {
    /// What a `caBundle` says: [`Self::System`] if it is empty, and nothing if it holds no certificate.
    pub fn from_bundle(pem: &[u8]) -> Option<Self> {
        if pem.is_empty() {
            return Some(Self::System);
        }
        let is_usable =
            |certificate: &CertificateDer<'_>| webpki::anchor_from_trusted_cert(certificate).is_ok();
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().filter(is_usable).collect();
        (!authorities.is_empty()).then_some(Self::Authorities(authorities))
    }
}

/// A client's TLS settings, which follow reloads of its identity and its authorities.
#[derive(Debug)]
pub struct Tls {
    trust: Trust,
    identity: Option<Identity>,
    protocol: &'static [u8],
    /// With the [`version`] that it was made from.
    made: ArcSwap<(u64, Arc<ClientConfig>)>,
}

impl Tls {
    /// `protocol` is for ALPN, such as `b"h2"`.
    pub fn new(trust: Trust, identity: Option<Identity>, protocol: &'static [u8]) -> Result<Self, Error> {
        let made = (version(&trust, identity.as_ref()), config(&trust, identity.as_ref(), protocol)?);
        Ok(Self { trust, identity, protocol, made: ArcSwap::from_pointee(made) })
    }

    /// For the next connection. A reload gives a new one.
    pub fn config(&self) -> Result<Arc<ClientConfig>, Error> {
        let (version, made) = (self.version(), self.made.load());
        if made.0 == version {
            return Ok(made.1.clone());
        }
        let config = config(&self.trust, self.identity.as_ref(), self.protocol)?;
        self.made.store(Arc::new((version, config.clone())));
        Ok(config)
    }

    /// Grows with each reload. Connections that are older should then be retired.
    pub fn version(&self) -> u64 {
        version(&self.trust, self.identity.as_ref())
    }
}

fn version(trust: &Trust, identity: Option<&Identity>) -> u64 {
    let of_trust = if let Trust::Reloaded(authorities) = trust { authorities.version() } else { 0 };
    of_trust + identity.map_or(0, Live::version)
}

fn config(trust: &Trust, identity: Option<&Identity>, protocol: &[u8]) -> Result<Arc<ClientConfig>, Error> {
    let trust = match trust {
        Trust::Reloaded(authorities) => Trust::Authorities(authorities.get().to_vec()),
        fixed => fixed.clone(),
    };
    let provider = Arc::new(crate::provider()?);
    let mut roots = RootCertStore::empty();
    if let Trust::Authorities(authorities) = &trust {
        authorities.iter().try_for_each(|authority| roots.add(authority.clone()))?;
    }
    let roots = if matches!(trust, Trust::System) { SYSTEM_ROOTS.clone() } else { Arc::new(roots) };
    let verifier = Verifier { trust, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.current())))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![protocol.to_vec()];
    // A resumed session shows no certificate, so a server would be believed after its own has expired.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !matches!(self.trust, Trust::Anyone) {
            let parsed = ParsedCertificate::try_from(leaf)?;
            // `openssl req -x509` marks its certificate as a CA, and no path may start at a CA.
            if matches!(&self.trust, Trust::Authorities(all) if all.iter().any(|one| one == leaf || has_issued_ca(one, leaf)))
            {
                check_fit_to_serve(leaf, now)?;
            } else {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    algorithms,
                )?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        handshake::verify_tls12(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        handshake::verify_tls13(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether `leaf` is marked as a CA, and comes straight from an authority that constrains no names.
fn has_issued_ca(authority: &CertificateDer<'_>, leaf: &CertificateDer<'_>) -> bool {
    let (Ok((_, authority)), Ok((_, leaf))) =
        (X509Certificate::from_der(authority), X509Certificate::from_der(leaf))
    else {
        return false;
    };
    leaf.is_ca()
        && ![OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&leaf.signature_algorithm.algorithm)
        && authority.is_ca()
        && matches!(authority.name_constraints(), Ok(None))
        && leaf.issuer() == authority.subject()
        && leaf.verify_signature(Some(authority.public_key())).is_ok()
}

/// What building a path would have checked of the first certificate.
fn check_fit_to_serve(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let (_, parsed) = X509Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let usage = parsed.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    match now.as_secs().cast_signed() {
        now if now < parsed.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > parsed.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ if usage.is_some_and(|usage| !usage.value.server_auth) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}
