//! Searching and reshaping strings. Positions count characters.

use super::{Args, Extension, Got, Row};
use crate::cost::Price::{
    Affix, Join, Match, Quote, Replace, Reshape, Search, Split, Substring, Traversal, Unit,
};
use crate::error::failure;
use crate::val::{Bulk, Outcome, Val};
use crate::{EvalError, Pattern, ration, visits};

pub(super) const ROWS: &[Row] = &[
    (".contains(string, string) bool", Substring, |a| Ok(a.str(0)?.contains(&**a.str(1)?).into())),
    (".startsWith(string, string) bool", Affix, |a| Ok(a.str(0)?.starts_with(&**a.str(1)?).into())),
    (".endsWith(string, string) bool", Affix, |a| Ok(a.str(0)?.ends_with(&**a.str(1)?).into())),
    (".charAt(string, int) string", Unit, char_at),
    (".indexOf(string, string) int", Traversal, index_of),
    (".indexOf(string, string, int) int", Traversal, index_of),
    (".lastIndexOf(string, string) int", Traversal, last_index_of),
    (".lastIndexOf(string, string, int) int", Traversal, last_index_of),
    (".lowerAscii(string) string", Reshape, |a| Ok(a.str(0)?.to_ascii_lowercase().into())),
    (".upperAscii(string) string", Reshape, |a| Ok(a.str(0)?.to_ascii_uppercase().into())),
    (".trim(string) string", Reshape, |a| Ok(a.str(0)?.trim().into())),
    (".substring(string, int) string", Reshape, substring),
    (".substring(string, int, int) string", Reshape, substring),
    (".replace(string, string, string) string", Replace, replace),
    (".replace(string, string, string, int) string", Replace, replace),
    (".split(string, string) list(string)", Split, split),
    (".split(string, string, int) list(string)", Split, split),
    (".join(list(string)) string", Join, |a| join(a, "")),
    (".join(list(string), string) string", Join, |a| join(a, a.str(1)?)),
    ("strings.quote(string) string", Quote, |a| Ok(quote(a.str(0)?).into())),
    ("matches(string, string) bool", Unit, is_match),
    (".matches(string, string) bool", Match, is_match),
    (".find(string, string) string", Search, find),
    (".findAll(string, string) list(string)", Search, find_all),
    (".findAll(string, string, int) list(string)", Search, find_all),
];

fn out_of_range(position: i64) -> EvalError {
    failure!("index out of range: {position}")
}

/// The text from a position on. Its end is a position too.
fn tail(text: &str, position: i64) -> Got<&str> {
    let starts = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let offset = usize::try_from(position).ok().and_then(|position| { starts }.nth(position));
    offset.and_then(|offset| text.get(offset..)).ok_or_else(|| out_of_range(position))
}

/// The position of a byte offset, counted from `start`; or -1.
fn position(text: &str, offset: Option<usize>, start: i64) -> Val {
    Val::Int(offset.and_then(|it| text.get(..it)).map_or(-1, |before| start + before.chars().count() as i64))
}

fn char_at(args: Args<'_>) -> Outcome {
    Ok(Val::Str(tail(args.str(0)?, args.int(1)?)?.chars().take(1).collect()))
}

fn index_of(args: Args<'_>) -> Outcome {
    let (text, wanted, start) = (args.str(0)?, args.str(1)?, args.optional_int(2)?.unwrap_or(0));
    match tail(text, start) {
        _ if wanted.is_empty() => Ok(Val::Int(start)),
        Ok(rest) => Ok(position(rest, rest.find(&**wanted), start)),
        Err(error) if start < 0 => Err(error),
        Err(_) => Ok(Val::Int(-1)),
    }
}

fn last_index_of(args: Args<'_>) -> Outcome {
    let (text, wanted) = (args.str(0)?, args.str(1)?);
    let end = match args.optional_int(2)? {
        None => text.len(),
        Some(latest) if wanted.is_empty() => return Ok(Val::Int(latest)),
        Some(latest) if latest < 0 => return Err(out_of_range(latest)),
        Some(latest) => match tail(text, latest) {
            Ok("") | Err(_) => return Ok(Val::Int(-1)),
            Ok(rest) => text.floor_char_boundary(text.len() - rest.len() + wanted.len()),
        },
    };
    Ok(position(text, text.get(..end).and_then(|searched| searched.rfind(&**wanted)), 0))
}

fn substring(args: Args<'_>) -> Outcome {
    let (text, start) = (args.str(0)?, args.int(1)?);
    let after = match args.optional_int(2)? {
        Some(end) if end < start => {
            return Err(failure!("invalid substring range. start: {start}, end: {end}"));
        }
        Some(end) => tail(text, end)?,
        None => "",
    };
    Ok(tail(text, start)?.strip_suffix(after).unwrap_or_default().into())
}

fn replace(args: Args<'_>) -> Outcome {
    let (text, old, new, limit) = (args.str(0)?, &**args.str(1)?, args.str(2)?, args.limit(3)?);
    if new.len() > old.len() {
        Bulk::allow(text.matches(old).take(limit).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, limit).into())
}

fn split(args: Args<'_>) -> Outcome {
    let (text, separator, limit) = (args.str(0)?, &**args.str(1)?, args.limit(2)?);
    Ok(match separator {
        // The empty separator also matches at both ends, which give no parts.
        "" => Val::strings(
            text.splitn(limit.saturating_add(1), "").filter(|part| limit > 0 && !part.is_empty()),
        ),
        _ => Val::strings(text.splitn(limit, separator)),
    })
}

fn join(args: Args<'_>, separator: &str) -> Outcome {
    let mut joined = String::new();
    for (place, item) in args.list(0)?.iter().enumerate() {
        joined.push_str(if place == 0 { "" } else { separator });
        joined.push_str(item?.as_str()?);
        Bulk::allow(joined.len())?;
    }
    Ok(joined.into())
}

pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '\x07'..='\r' => {
                quoted.extend(['\\'].into_iter().chain("abtnvfr".chars().nth(character as usize - 7)))
            }
            '\\' | '"' => quoted.extend(['\\', character]),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// Uses the second argument as a pattern. A constant one was checked with its expression.
fn with_pattern(args: Args<'_>, search: impl FnOnce(&Pattern) -> Val) -> Outcome {
    let text = args.str(0)?;
    let search = |pattern: &Pattern| visits::reserve(pattern.steps(text)).map(|()| search(pattern));
    match args.extension(1, |it| if let Extension::Pattern(pattern) = it { Some(pattern) } else { None }) {
        Ok(pattern) => search(pattern),
        Err(_) => {
            // Three bytes can name a class of hundreds of ranges.
            ration::draw(50 * args.str(1)?.len() as u64)?;
            search(&Pattern::new(args.str(1)?).map_err(|cause| failure!("{cause}"))?)
        }
    }
}

fn is_match(args: Args<'_>) -> Outcome {
    let text = args.str(0)?;
    with_pattern(args, |pattern| pattern.is_match(text).into())
}

fn find(args: Args<'_>) -> Outcome {
    let text = args.str(0)?;
    with_pattern(args, |pattern| pattern.find_all(text).next().unwrap_or_default().into())
}

fn find_all(args: Args<'_>) -> Outcome {
    let (text, limit) = (args.str(0)?, args.limit(2)?);
    with_pattern(args, |pattern| Val::strings(pattern.find_all(text).take(limit)))
}
