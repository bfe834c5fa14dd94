//! The syntax of names, label keys and label values. An error states the rule that was broken.

type Check = Result<(), &'static str>;

const LABEL_LIMIT: usize = 63;
const SUBDOMAIN_LIMIT: usize = 253;

/// One RFC 1123 label, such as the name of a namespace.
pub fn dns1123_label(name: &str) -> Check {
    require(name.len() <= LABEL_LIMIT, "must be no more than 63 characters")?;
    require(
        is_dns_label(name),
        "must be a lowercase RFC 1123 label: a-z, 0-9 and '-', beginning and ending with a letter or digit",
    )
}

/// RFC 1123 labels joined by dots. Only the whole has a length limit.
pub fn dns1123_subdomain(name: &str) -> Check {
    require(name.len() <= SUBDOMAIN_LIMIT, "must be no more than 253 characters")?;
    require(
        name.split('.').all(is_dns_label),
        "must be a lowercase RFC 1123 subdomain: a-z, 0-9, '-' and '.', with a letter or digit at both ends \
         and on both sides of each '.'",
    )
}

/// A label that begins with a letter, such as the name of a Service.
pub fn dns1035_label(name: &str) -> Check {
    require(name.len() <= LABEL_LIMIT, "must be no more than 63 characters")?;
    require(
        is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "must be a DNS-1035 label: a-z, 0-9 and '-', beginning with a letter and ending with a letter or digit",
    )
}

/// `name` or `example.com/name`, as in the key of a label or an annotation.
pub fn qualified_name(qualified: &str) -> Check {
    let name = match qualified.split_once('/') {
        Some((prefix, name)) => {
            require(
                dns1123_subdomain(prefix).is_ok(),
                "the prefix before '/' must be a lowercase RFC 1123 subdomain of at most 253 characters",
            )?;
            name
        }
        None => qualified,
    };
    require(!name.is_empty(), "name part must be non-empty")?;
    require(name.len() <= LABEL_LIMIT, "name part must be no more than 63 characters")?;
    require(
        is_word(name),
        "name part must be letters, digits, '-', '_' and '.', beginning and ending with a letter or digit",
    )
}

/// The value of a label, which may be empty.
pub fn label_value(value: &str) -> Check {
    require(value.len() <= LABEL_LIMIT, "must be no more than 63 characters")?;
    require(
        value.is_empty() || is_word(value),
        "a label value must be empty, or letters, digits, '-', '_' and '.', beginning and ending with a letter \
         or digit",
    )
}

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

fn is_dns_label(text: &str) -> bool {
    has_alphanumeric_ends(text) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_word(text: &str) -> bool {
    has_alphanumeric_ends(text)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let bytes = text.as_bytes();
    [bytes.first(), bytes.last()].into_iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(rule: fn(&str) -> Check, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|text| assert_eq!(rule(text), Ok(()), "{text:?}"));
        bad.iter().for_each(|text| assert!(rule(text).is_err(), "{text:?}"));
    }

    #[test]
    fn syntax() {
        let long = |length| "a".repeat(length);
        check(dns1123_label, &["a", "1-a", &long(63)], &["", "-a", "a-", "A", "a.b", "é", &long(64)]);
        check(dns1035_label, &["a", "a-1"], &["", "1a", "a-", &long(64)]);
        check(dns1123_subdomain, &["a.b-c.1", &long(253)], &["", "a..b", "a.", "a.-b", "a_b", &long(254)]);
        check(qualified_name, &["A_b.c", "a.io/B"], &["", "/a", "a/", "a/b/c", "A/b", "_a", &long(64)]);
        check(label_value, &["", "A_b.c-1"], &["a b", "a/b", "-a", "a\n", &long(64)]);
    }
}
