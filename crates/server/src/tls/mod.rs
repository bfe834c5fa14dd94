//! The TLS settings of the listener.

mod joined;
mod sni;
mod suites;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use keelson_auth::ClientTrust;
use keelson_client::{Identity, handshake};
use keelson_config::Live;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

pub(crate) use self::joined::Joined;
use self::sni::Certificates;
pub use self::sni::NamedIdentity;
pub use self::suites::Suite;

pub(crate) const HTTP2: &[u8] = b"h2";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    /// 1.0 or 1.1, which are not offered.
    Older,
    #[default]
    V1_2,
    V1_3,
}

pub struct TlsOptions {
    pub identity: Identity,
    pub named: Vec<NamedIdentity>,
    pub min_version: TlsVersion,
    /// Limits TLS 1.2, unless it is empty. As in Go, TLS 1.3 has all its suites regardless.
    pub suites: Vec<Suite>,
    pub clients: Live<ClientTrust>,
    pub offers_http2: bool,
}

/// A reload counts from the next handshake on. Open connections are left alone.
pub struct Tls {
    options: TlsOptions,
    acceptors: Acceptors,
}

struct Acceptors {
    /// The [`TlsOptions::version`] that they were made from.
    version: u64,
    usual: TlsAcceptor,
    by_address: HashMap<IpAddr, TlsAcceptor>,
}

impl Tls {
    pub fn new(options: TlsOptions) -> Result<Self, Error> {
        Ok(Self { acceptors: options.acceptors()?, options })
    }

    pub(crate) fn acceptor(&mut self, stream: &TcpStream) -> TlsAcceptor {
        if self.acceptors.version != self.options.version() {
            // It can fail only for its versions and suites, and those have passed at the start.
            _ = self.options.acceptors().map(|acceptors| self.acceptors = acceptors);
        }
        let Acceptors { usual, by_address, .. } = &self.acceptors;
        let dialled = (!by_address.is_empty()).then(|| stream.local_addr().ok()).flatten();
        dialled.and_then(|address| by_address.get(&address.ip().to_canonical())).unwrap_or(usual).clone()
    }
}

impl TlsOptions {
    fn version(&self) -> u64 {
        let named: u64 = self.named.iter().map(|named| named.identity.version()).sum();
        self.identity.version() + self.clients.version() + named
    }

    fn acceptors(&self) -> Result<Acceptors, Error> {
        let (version, certificates) = (self.version(), Certificates::new(&self.identity, &self.named));
        let by_address = certificates.by_address().map(|(address, its)| Ok((address, self.acceptor(its)?)));
        let by_address = by_address.collect::<Result<_, Error>>()?;
        Ok(Acceptors { version, by_address, usual: self.acceptor(certificates)? })
    }

    fn acceptor(&self, certificates: Certificates) -> Result<TlsAcceptor, Error> {
        let mut provider = keelson_client::provider()?;
        provider.cipher_suites.retain(|suite| {
            let is_listed = self.suites.iter().any(|listed| listed.offered == Some(suite.suite()));
            suite.tls13().is_some() || self.suites.is_empty() || is_listed
        });
        let verifier = KeyHolder {
            algorithms: provider.signature_verification_algorithms,
            authorities: self.clients.get().subjects().into_iter().map(DistinguishedName::from).collect(),
        };
        let versions: &[_] = match self.min_version {
            TlsVersion::Older | TlsVersion::V1_2 => &[&TLS13, &TLS12],
            TlsVersion::V1_3 => &[&TLS13],
        };
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_cert_resolver(Arc::new(certificates));
        let protocols = self.offers_http2.then_some(HTTP2).into_iter().chain([&b"http/1.1"[..], b"http/1.0"]);
        config.alpn_protocols = protocols.map(<[u8]>::to_vec).collect();
        // Kubernetes' clients do not resume sessions. rustls would let those of TLS 1.2 do so at any later time,
        // as the holder of a certificate whose key they no longer show.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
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
        // A handshake message holds 64 KiB. Without hints, a client shows whichever certificate it has.
        const MAX_HINT_BYTES: usize = 60 << 10;
        let bytes: usize = self.authorities.iter().map(|name| 2 + name.as_ref().len()).sum();
        if bytes > MAX_HINT_BYTES { &[] } else { &self.authorities }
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
