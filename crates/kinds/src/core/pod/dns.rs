//! How a Pod resolves names.

use keelson_types::core::v1::{DNSPolicy, PodSpec};

use crate::validation::network::ip;
use crate::validation::{Errors, Verdict, dns_subdomain, is_made_of, must};

// The limits of the C libraries' resolvers.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_LINE: usize = 2048;

pub(super) fn validate(spec: PodSpec<'_>, errors: &mut Errors) {
    errors.require_one_of(spec.dns_policy(), DNSPolicy::VALUES);
    for alias in spec.host_aliases().iter() {
        errors.check(alias.ip(), ip);
        errors.check_each(alias.hostnames(), dns_subdomain);
    }

    let config = spec.dns_config();
    let (servers, searches) = (config.nameservers(), config.searches());
    if spec.dns_policy() == "None" && servers.is_empty() {
        let missing = if config.is_set() { *servers } else { *config };
        return errors.required(&missing, "must name a DNS server when `dnsPolicy` is None");
    }
    if servers.len() > MAX_NAMESERVERS {
        errors.invalid(servers, format!("must not have more than {MAX_NAMESERVERS} nameservers"));
    }
    errors.check_each(servers, ip);
    if searches.len() > MAX_SEARCHES {
        errors.invalid(searches, format!("must not have more than {MAX_SEARCHES} search paths"));
    }
    if searches.strings().map(|domain| domain.len() + 1).sum::<usize>() > MAX_SEARCH_LINE + 1 {
        errors.invalid(
            searches,
            format!("must not have more than {MAX_SEARCH_LINE} characters, with spaces between"),
        );
    }
    errors.check_each(searches, search_domain);
    for option in config.options().iter().filter(|option| option.name().is_empty()) {
        errors.required(option, "must have a name");
    }
}

/// A subdomain that may end in a dot and have underscores, as in `_sip._tcp.example.com`.
fn search_domain(domain: &str) -> Verdict {
    let name = domain.strip_suffix('.').unwrap_or(domain);
    must(name.len() <= 253, "must be no more than 253 characters")?;
    must(
        domain == "."
            || name.split('.').all(|label| is_lowercase_word(label.strip_prefix('_').unwrap_or(label))),
        "must be '.' or a domain of a-z, 0-9, '-' and '_', whose labels end with a letter or digit",
    )
}

/// a-z and 0-9, with `-` and `_` inside.
pub(super) fn is_lowercase_word(word: &str) -> bool {
    is_made_of(word, |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
        && word.trim_matches(['-', '_']) == word
}
