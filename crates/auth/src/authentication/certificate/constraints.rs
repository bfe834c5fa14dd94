//! What a certificate's extensions allow it to be used for.

use x509_parser::extensions::{GeneralName, GeneralSubtree, NameConstraints, ParsedExtension};
use x509_parser::prelude::{X509Certificate, X509Version};

pub(super) type Check = Result<(), &'static str>;

const MAX_NAME_COMPARISONS: usize = 250_000;

/// Applies to every certificate on a path: a CA that is limited to servers cannot vouch for a client.
pub(super) fn fit_for_clients(certificate: &X509Certificate<'_>) -> Check {
    use ParsedExtension::*;
    certificate.extensions_map().map_err(|_| "a client certificate repeats an extension")?;
    certificate.extensions().iter().try_for_each(|extension| match extension.parsed_extension() {
        ExtendedKeyUsage(usage) if !usage.client_auth && !usage.any => {
            Err("a certificate's extended key usage excludes client authentication")
        }
        ExtendedKeyUsage(_) | KeyUsage(_) | BasicConstraints(_) | NameConstraints(_) => Ok(()),
        SubjectAlternativeName(_) | CertificatePolicies(_) | CRLDistributionPoints(_) => Ok(()),
        ParseError { .. } if is_restriction(&extension.oid) => {
            Err("a client certificate has a malformed extension")
        }
        _ if extension.critical => {
            Err("a client certificate has a critical extension that is not understood")
        }
        _ => Ok(()),
    })
}

/// Whether ignoring the extension could allow what its issuer forbade.
fn is_restriction(extension: &x509_parser::asn1_rs::Oid<'_>) -> bool {
    use x509_parser::oid_registry::*;
    [
        OID_X509_EXT_KEY_USAGE,
        OID_X509_EXT_EXTENDED_KEY_USAGE,
        OID_X509_EXT_BASIC_CONSTRAINTS,
        OID_X509_EXT_NAME_CONSTRAINTS,
        OID_X509_EXT_SUBJECT_ALT_NAME,
    ]
    .contains(extension)
}

/// Whether `issuer` may stand above the certificates `below`, of which the first is the leaf.
pub(super) fn may_issue(
    issuer: &X509Certificate<'_>,
    is_root: bool,
    below: &[&X509Certificate<'_>],
) -> Check {
    fit_for_clients(issuer)?;
    // Version 1 cannot say that it is a CA, so only the CA file can make it one.
    if !(issuer.is_ca() || is_root && issuer.version() == X509Version::V1) {
        return Err("a client certificate's issuer is not a CA");
    }
    let intermediates = below.len().saturating_sub(1);
    issuer.extensions().iter().try_for_each(|extension| match extension.parsed_extension() {
        ParsedExtension::KeyUsage(usage) if !usage.key_cert_sign() => {
            Err("a CA's key may not sign certificates")
        }
        ParsedExtension::BasicConstraints(limits)
            if limits.path_len_constraint.is_some_and(|most| intermediates > most as usize) =>
        {
            Err("the client's chain is longer than a CA allows")
        }
        ParsedExtension::NameConstraints(limits) => check_names(limits, extension.critical, below),
        _ => Ok(()),
    })
}

fn check_names(limits: &NameConstraints<'_>, critical: bool, below: &[&X509Certificate<'_>]) -> Check {
    use GeneralName::*;
    let permitted = limits.permitted_subtrees.as_deref().unwrap_or_default();
    let excluded = limits.excluded_subtrees.as_deref().unwrap_or_default();
    let known =
        |tree: &GeneralSubtree<'_>| matches!(tree.base, DNSName(_) | IPAddress(_) | RFC822Name(_) | URI(_));
    if critical && !permitted.iter().chain(excluded).all(known) {
        return Err("a CA has a critical name constraint that is not understood");
    }
    let extensions =
        below.iter().filter_map(|certificate| certificate.subject_alternative_name().ok().flatten());
    let names: Vec<_> = extensions.flat_map(|extension| &extension.value.general_names).collect();
    if names.len().saturating_mul(permitted.len() + excluded.len()) > MAX_NAME_COMPARISONS {
        return Err("the client's chain has too many names and name constraints");
    }
    let allowed = names.into_iter().all(|name| {
        let mut permits = permitted.iter().filter_map(|tree| within(name, &tree.base)).peekable();
        (permits.peek().is_none() || permits.any(|inside| inside))
            && !excluded.iter().any(|tree| within(name, &tree.base) == Some(true))
    });
    allowed.then_some(()).ok_or("a client certificate has a name that its CA may not issue")
}

/// `None` if the constraint is about another kind of name.
fn within(name: &GeneralName<'_>, constraint: &GeneralName<'_>) -> Option<bool> {
    use GeneralName::*;
    Some(match (name, constraint) {
        (DNSName(host), DNSName(domain)) => in_domain(host, domain),
        (RFC822Name(mailbox), RFC822Name(only)) if only.contains('@') => mailbox.eq_ignore_ascii_case(only),
        (RFC822Name(mailbox), RFC822Name(domain)) => in_domain(mailbox.rsplit('@').next()?, domain),
        (URI(uri), URI(domain)) => {
            uri.parse::<http::Uri>().is_ok_and(|uri| uri.host().is_some_and(|host| in_domain(host, domain)))
        }
        (IPAddress(address), IPAddress(range)) => {
            let (network, mask) = range.split_at(range.len() / 2);
            address.len() == network.len()
                && address.iter().zip(network).zip(mask).all(|((a, n), mask)| a & mask == n & mask)
        }
        _ => return None,
    })
}

/// A leading dot in the domain leaves out the domain itself.
fn in_domain(host: &str, domain: &str) -> bool {
    let split = host.len().checked_sub(domain.len()).and_then(|at| host.split_at_checked(at));
    split.is_some_and(|(head, tail)| {
        let at_label = head.is_empty() || head.ends_with('.') || tail.is_empty() || tail.starts_with('.');
        at_label && tail.eq_ignore_ascii_case(domain)
    })
}
