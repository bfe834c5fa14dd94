//! The TLS settings of the listener.

use std::sync::Arc;

use keelson_client::handshake;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};

pub(crate) const HTTP2: &[u8] = b"h2";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    #[default]
    V1_2,
    V1_3,
}

pub struct TlsOptions {
    pub key: CertifiedKey,
    pub min_version: TlsVersion,
    /// The DER subjects of the CAs of client certificates. If there is none, none is asked for.
    pub client_authorities: Vec<Vec<u8>>,
    pub offers_http2: bool,
}

pub struct Tls(pub(crate) Arc<ServerConfig>);

impl Tls {
    pub fn new(options: TlsOptions) -> Result<Self, Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = KeyHolder {
            algorithms: provider.signature_verification_algorithms,
            authorities: options.client_authorities.into_iter().map(DistinguishedName::from).collect(),
        };
        let versions: &[_] = match options.min_version {
            TlsVersion::V1_2 => &[&TLS13, &TLS12],
            TlsVersion::V1_3 => &[&TLS13],
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(options.key)));
        let protocols =
            options.offers_http2.then_some(HTTP2).into_iter().chain([&b"http/1.1"[..], b"http/1.0"]);
        config.alpn_protocols = protocols.map(<[u8]>::to_vec).collect();
        // Kubernetes' clients do not resume sessions.
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(config)))
    }
}

/// Lets in any client that holds the key of the certificate that it shows. Whether that certificate
/// is trusted is for authentication to say: a client with a stale one may still have a good token.
#[derive(Debug)]
struct KeyHolder {
    algorithms: WebPkiSupportedAlgorithms,
    authorities: Vec<DistinguishedName>,
}

impl ClientCertVerifier for KeyHolder {
    fn offer_client_auth(&self) -> bool {
        !self.authorities.is_empty()
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.authorities
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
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
