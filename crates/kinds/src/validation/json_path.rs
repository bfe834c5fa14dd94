//! The syntax of a JSONPath as `kubectl` writes it, without the braces around it.

use super::{Verdict, must};

type Rest<'a> = Result<&'a str, &'static str>;

pub(crate) fn json_path(path: &str) -> Verdict {
    steps(path, true)
}

fn steps(mut rest: &str, may_filter: bool) -> Verdict {
    let mut is_descending = false;
    while let Some(first) = rest.chars().next() {
        let after = rest.get(first.len_utf8()..).unwrap_or_default();
        let was_descending = std::mem::take(&mut is_descending);
        rest = match first {
            ' ' | '@' | '$' => {
                is_descending = was_descending;
                after
            }
            '.' if after.starts_with('.') => {
                must(!was_descending, "'..' may not follow '..'")?;
                is_descending = true;
                after.get(1..).unwrap_or_default()
            }
            '.' => after_name(after),
            '[' => match after.strip_prefix("?(") {
                Some(condition) if may_filter => after_filter(condition)?,
                _ => after_subscript(after)?,
            },
            '"' | '\'' => after_quote(after, first)?,
            '+' | '-' | '0'..='9' => {
                let after = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
                let number = rest.strip_suffix(after).unwrap_or_default();
                must(number.parse::<f64>().is_ok(), "has a malformed number")?;
                after
            }
            _ if first.is_alphanumeric() || first == '_' => after_name(after),
            _ => return Err("has a character that begins no step of a JSONPath"),
        };
    }
    Ok(())
}

fn after_name(text: &str) -> &str {
    from_unescaped(text, |c| " \t\r\n.,[]$@{}".contains(c)).unwrap_or_default()
}

fn after_quote(text: &str, quote: char) -> Rest<'_> {
    let rest = from_unescaped(text, |c| c == quote || c == '\n');
    rest.and_then(|rest| rest.strip_prefix(quote)).ok_or("has a quote that is not closed")
}

/// The text from the first character that ends it and has no backslash before it.
fn from_unescaped(text: &str, ends: impl Fn(char) -> bool) -> Option<&str> {
    let mut is_escaped = false;
    let (end, _) = text.char_indices().find(|&(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        !was_escaped && ends(c)
    })?;
    text.get(end..)
}

/// Between the brackets stand quoted keys, indexes, slices or `*`.
fn after_subscript(text: &str) -> Rest<'_> {
    let (members, rest) = text.split_once(']').ok_or("has a '[' that is not closed")?;
    let is_union = members.contains(',');
    let is_bound =
        |bound: &str| bound.is_empty() || (!bound.starts_with('+') && bound.parse::<i64>().is_ok());
    for member in members.split(',').map(|member| if is_union { member.trim_matches(' ') } else { member }) {
        let is_key = member.starts_with('\'') && member.ends_with('\'') && member.matches('\'').count() == 2;
        must(is_key || member == "*" || member.splitn(3, ':').all(is_bound), "has a malformed array index")?;
    }
    Ok(rest)
}

/// A filter is a path, or a comparison of two.
fn after_filter(text: &str) -> Rest<'_> {
    const OPERATOR: [char; 4] = ['!', '<', '>', '='];
    let (condition, rest) = text.split_once(")]").ok_or("has a filter that is not closed")?;
    match condition.split_once(OPERATOR).map(|(left, right)| (left, right.trim_start_matches(OPERATOR))) {
        Some((left, right)) if !left.is_empty() && !right.is_empty() => {
            steps(left, false).and(steps(right, false))
        }
        _ => steps(condition, false),
    }?;
    Ok(rest)
}
