//! PEM bundles that are published in ConfigMaps.

use std::collections::HashSet;

use x509_parser::pem::parse_x509_pem;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// The certificates in `bundles` that have not expired, each once. All else is left out, since a
/// file of certificates may hold a private key too.
pub(crate) fn publishable(bundles: &[&str]) -> String {
    let blocks = bundles.iter().flat_map(|bundle| bundle.split(BEGIN).skip(1)).filter_map(|rest| {
        let lines: Vec<_> = rest.split_once(END)?.0.split_ascii_whitespace().collect();
        Some(format!("{BEGIN}\n{}\n{END}\n", lines.join("\n")))
    });
    let mut seen = HashSet::new();
    blocks.filter(|block| unexpired(block).is_some_and(|encoding| seen.insert(encoding))).collect()
}

fn unexpired(block: &str) -> Option<Vec<u8>> {
    let (_, pem) = parse_x509_pem(block.as_bytes()).ok()?;
    let expiry = pem.parse_x509().ok()?.validity().not_after.timestamp();
    (expiry >= jiff::Timestamp::now().as_second()).then_some(pem.contents)
}
