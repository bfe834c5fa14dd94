//! The PEM documents in a signing request.

use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::pem::Pem;
use x509_parser::prelude::FromDer;

use crate::validation::{Verdict, must};

/// A PKCS #10 request, signed by the key that it asks to have certified.
pub(super) fn signed_request(text: &[u8]) -> Verdict {
    let block = Pem::iter_from_buffer(text)
        .next()
        .and_then(Result::ok)
        .filter(|block| block.label == "CERTIFICATE REQUEST");
    let block = block.ok_or("PEM block type must be CERTIFICATE REQUEST")?;
    let Ok(([], request)) = X509CertificationRequest::from_der(&block.contents) else {
        return Err("must be a well-formed PKCS #10 request");
    };
    request.verify_signature().map_err(|_| "must be signed by its own key, with a supported algorithm")
}

/// Nothing, or certificates and no other block.
pub(super) fn chain(text: &[u8]) -> Verdict {
    let mut blocks = Pem::iter_from_buffer(text).peekable();
    must(text.is_empty() || blocks.peek().is_some(), "must contain at least one CERTIFICATE PEM block")?;
    blocks.try_for_each(|block| {
        let block = block.map_err(|_| "must be PEM blocks without headers")?;
        must(block.label == "CERTIFICATE", "only CERTIFICATE PEM blocks are allowed")?;
        must(block.parse_x509().is_ok(), "must hold well-formed certificates")
    })
}

/// Whether a CA bundle gives anything to trust.
pub fn has_certificate(bundle: &[u8]) -> bool {
    let mut blocks = Pem::iter_from_buffer(bundle).map_while(Result::ok);
    blocks.any(|block| block.label == "CERTIFICATE" && block.parse_x509().is_ok())
}
