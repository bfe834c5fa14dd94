//! Turns warnings into `Warning` headers.

use std::collections::HashSet;

use http::HeaderValue;

/// Clients and proxies limit the size of headers. Both are counted in characters.
const TOTAL_BUDGET: usize = 4096;
const SHORTENED_LENGTH: usize = 256;

/// Each warning once. If they are over the budget, each is shortened, and the last ones are dropped.
pub(crate) fn headers(warnings: &[String]) -> Vec<HeaderValue> {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = warnings.iter().filter(|text| !text.is_empty() && seen.insert(*text)).collect();
    let total: usize = distinct.iter().map(|text| text.chars().count()).sum();
    let length = if total > TOTAL_BUDGET { SHORTENED_LENGTH } else { TOTAL_BUDGET };

    let mut spent = 0;
    let affordable = distinct.into_iter().take_while(|text| {
        let fits = spent < TOTAL_BUDGET;
        spent += text.chars().take(length).count();
        fits
    });
    affordable.filter_map(|text| header(text.chars().take(length))).collect()
}

fn header(text: impl Iterator<Item = char>) -> Option<HeaderValue> {
    let mut header = String::from("299 - \"");
    for character in text {
        if matches!(character, '"' | '\\') {
            header.push('\\');
        }
        header.push(if character.is_control() { ' ' } else { character });
    }
    header.push('"');
    HeaderValue::from_bytes(header.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_inside_one_quoted_header() {
        let warnings = ["a \"b\" \\", "", "é\r\nSet-Cookie: x", "a \"b\" \\"].map(String::from);
        assert_eq!(headers(&warnings), [r#"299 - "a \"b\" \\""#, r#"299 - "é  Set-Cookie: x""#]);
    }

    #[test]
    fn warnings_are_cut_only_when_over_the_budget() {
        let lengths = |count: usize| {
            let warnings: Vec<_> = (0..count).map(|number| format!("{number:<1000}")).collect();
            headers(&warnings).iter().map(|header| header.len() - r#"299 - """#.len()).collect::<Vec<_>>()
        };
        assert_eq!(lengths(4), [1000; 4]);
        assert_eq!(lengths(5), [256; 5]);
        assert_eq!(lengths(100), [256; 16]);
    }
}
