//! The named rules about one value. An error states the rule that was broken.

use std::ops::RangeInclusive;

use keelson_object::Quantity;
pub(crate) use keelson_object::names::{
    dns1035_label, dns1123_label as dns_label, dns1123_subdomain as dns_subdomain, label_value,
    qualified_name,
};
use keelson_types::view::IntOrText;

pub(crate) type Verdict = Result<(), &'static str>;

pub(crate) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

/// Makes a rule of a condition.
pub(crate) fn must(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

pub(crate) fn non_negative(number: i64) -> Verdict {
    must(number >= 0, "must be greater than or equal to 0")
}

pub(crate) fn positive(number: i64) -> Verdict {
    must(number > 0, "must be greater than 0")
}

pub(crate) fn non_negative_amount(amount: Quantity) -> Verdict {
    non_negative(amount.sign().into())
}

pub(crate) fn positive_amount(amount: Quantity) -> Verdict {
    positive(amount.sign().into())
}

pub(crate) fn in_range(range: RangeInclusive<i64>) -> impl Fn(i64) -> Result<(), String> {
    move |number| match range.contains(&number) {
        true => Ok(()),
        false => Err(format!("must be between {} and {}, inclusive", range.start(), range.end())),
    }
}

pub(crate) fn port_number(number: i64) -> Verdict {
    must((1..=65535).contains(&number), "must be between 1 and 65535, inclusive")
}

/// The ID of a user or a group.
pub(crate) fn unix_id(number: i64) -> Verdict {
    must((0..=i64::from(i32::MAX)).contains(&number), "must be between 0 and 2147483647, inclusive")
}

pub(crate) fn non_empty(text: &str) -> Verdict {
    must(!text.is_empty(), "must not be empty")
}

/// A length limit that is reported as an invalid value, unlike `Errors::max_bytes`.
pub(crate) fn no_longer_than(limit: usize) -> impl Fn(&str) -> Result<(), String> {
    move |text| {
        if text.len() <= limit { Ok(()) } else { Err(format!("must be no more than {limit} characters")) }
    }
}

/// An IANA service name.
pub(crate) fn port_name(name: &str) -> Verdict {
    must(name.len() <= 15, "must be no more than 15 characters")?;
    must(name.bytes().any(|byte| byte.is_ascii_lowercase()), "must contain at least one letter (a-z)")?;
    must(
        dns_label(name).is_ok() && !name.contains("--"),
        "must be a-z, 0-9 and single hyphens, with no hyphen at either end",
    )
}

pub(crate) fn port_number_or_name(port: IntOrText<'_>) -> Verdict {
    port.as_text().map_or_else(|| port_number(port.as_int().unwrap_or(0)), port_name)
}

pub(crate) fn percent(text: &str) -> Verdict {
    let digits = text.strip_suffix('%').unwrap_or_default();
    must(is_made_of(digits, |byte| byte.is_ascii_digit()), "must be digits followed by '%', such as '25%'")
}

/// The number in a well-formed percentage. One too large for 64 bits reads as the largest.
pub(crate) fn percentage(field: IntOrText<'_>) -> Option<i64> {
    let text = field.as_text().filter(|text| percent(text).is_ok())?;
    Some(text.trim_end_matches('%').parse().unwrap_or(i64::MAX))
}

/// A number that is not negative, or a percentage.
pub(crate) fn count_or_percent(field: IntOrText<'_>) -> Verdict {
    field.as_text().map_or_else(|| non_negative(field.as_int().unwrap_or(0)), percent)
}

pub(crate) fn at_most_100_percent(field: IntOrText<'_>) -> Verdict {
    must(percentage(field).is_none_or(|share| share <= 100), "must not be greater than 100%")
}

/// A name that can stand in a URL's path.
pub(crate) fn path_segment(name: &str) -> Verdict {
    must(!matches!(name, "." | ".."), "may not be '.' or '..'")?;
    path_segment_prefix(name)
}

pub(crate) fn path_segment_prefix(name: &str) -> Verdict {
    must(!name.contains(['/', '%']), "may not contain '/' or '%'")
}

pub(crate) fn no_backsteps(path: &str) -> Verdict {
    must(path.split('/').all(|step| step != ".."), "must not contain '..'")
}

/// A key of a ConfigMap or a Secret, which may become the name of a file.
pub(crate) fn config_key(key: &str) -> Verdict {
    must(key.len() <= 253, "must be no more than 253 characters")?;
    must(
        is_made_of(key, |byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)),
        "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
    )?;
    must(key != "." && !key.starts_with(".."), "must not be '.' or start with '..'")
}

pub(crate) fn c_identifier(name: &str) -> Verdict {
    must(
        is_made_of(name, |byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !name.starts_with(|first: char| first.is_ascii_digit()),
        "must be letters, digits and '_', and not start with a digit",
    )
}

pub(crate) fn http_header_name(name: &str) -> Verdict {
    must(
        is_made_of(name, |byte| byte.is_ascii_alphanumeric() || byte == b'-'),
        "a valid HTTP header must consist of alphanumeric characters or '-'",
    )
}

/// A subdomain under `*.`.
pub(crate) fn wildcard_subdomain(name: &str) -> Verdict {
    must(name.len() <= 253, "must be no more than 253 characters")?;
    dns_subdomain(name.strip_prefix("*.").ok_or("a wildcard must start with '*.'")?)
}

/// At least two labels, and perhaps a final dot.
pub(crate) fn fully_qualified_domain(name: &str) -> Verdict {
    let name = name.strip_suffix('.').unwrap_or(name);
    dns_subdomain(name)?;
    must(name.contains('.'), "must be a domain name with a dot in it")?;
    name.split('.').try_for_each(dns_label)
}

/// Such as `acme.io/foo`.
pub(crate) fn domain_prefixed_path(text: &str) -> Verdict {
    let (domain, path) =
        text.split_once('/').ok_or("must be a domain-prefixed path, such as 'acme.io/foo'")?;
    dns_subdomain(domain)?;
    must(
        is_made_of(path, |byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte)),
        "the part after the domain must be a URL path",
    )
}

/// Whether the text is not empty, and every byte passes.
pub(crate) fn is_made_of(text: &str, allowed: impl Fn(u8) -> bool) -> bool {
    !text.is_empty() && text.bytes().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(rule: fn(&str) -> Verdict, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|text| assert_eq!(rule(text), Ok(()), "{text:?}"));
        bad.iter().for_each(|text| assert!(rule(text).is_err(), "{text:?}"));
    }

    #[test]
    fn syntax() {
        check(port_name, &["http", "1a", "a-b"], &["", "80", "a--b", "-a", "A", "abcdefghijklmnop"]);
        check(percent, &["0%", "250%"], &["", "%", "5", "-1%", "1.5%"]);
        check(path_segment, &["a:B", "..."], &[".", "..", "a/b", "a%2F"]);
        check(config_key, &[".env", "A_b-c"], &["", ".", "..", "..a", "a/b"]);
        check(wildcard_subdomain, &["*.a.b"], &["*", "a.b", "*.*.a"]);
        check(fully_qualified_domain, &["a.b", "a.b."], &["a", "a.", "a..b"]);
        check(domain_prefixed_path, &["a.io/b/c"], &["a.io", "a.io/", "/b", "a.io/b c"]);
    }
}
