//! `'%s has %d'.format([a, b])`, in the early dialect that Kubernetes has.

use std::fmt::Write;

use super::conversions::{shortest, text};
use super::strings::quote;
use super::{Args, Got, Row};
use crate::cost::Price::Template;
use crate::error::failure;
use crate::types::Kind;
use crate::val::{Bulk, Outcome, Val};

pub(super) const ROWS: &[Row] = &[(".format(string, list(dyn)) string", Template, fill)];

const MAX_PRECISION: usize = 1000;

enum Piece<'a> {
    Text(&'a str),
    Clause { verb: char, precision: usize },
}

fn pieces(mut rest: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((plain, clause)) = rest.split_once('%') {
        pieces.push(Piece::Text(plain));
        let (precision, clause) = match clause.strip_prefix('.') {
            None => (6, clause),
            Some(digits) => {
                let (digits, clause) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
                let precision = digits.parse().ok().filter(|precision| *precision <= MAX_PRECISION);
                (precision.ok_or(format!("a precision must be a number up to {MAX_PRECISION}"))?, clause)
            }
        };
        let mut characters = clause.chars();
        pieces.push(match characters.next() {
            Some('%') => Piece::Text("%"),
            Some(verb) if "sdfebxXo".contains(verb) => Piece::Clause { verb, precision },
            Some(verb) => return Err(format!("unrecognized formatting clause \"{verb}\"")),
            None => return Err("the format string ends inside a clause".into()),
        });
        rest = characters.as_str();
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

pub(crate) fn check_clause(verb: char, kind: &Kind) -> Result<(), String> {
    let is_taken = match kind {
        Kind::Dyn => true,
        Kind::Any | Kind::Object(_) | Kind::Optional(_) | Kind::Library(_) => false,
        Kind::Int | Kind::Uint => "sdbxXo".contains(verb),
        Kind::Double => "sfe".contains(verb),
        Kind::String => "sfexX".contains(verb),
        Kind::Bytes => "sxX".contains(verb),
        Kind::Bool => "sb".contains(verb),
        _ => verb == 's',
    };
    if is_taken {
        Ok(())
    } else {
        Err(format!("the clause %{verb} cannot format a value of type {}", kind.name()))
    }
}

fn too_few_arguments() -> String {
    "too few arguments supplied to string.format".into()
}

/// Checks a constant template against the types of its arguments.
pub(crate) fn check<'a>(template: &str, mut arguments: impl Iterator<Item = &'a Kind>) -> Result<(), String> {
    for piece in pieces(template)? {
        if let Piece::Clause { verb, .. } = piece {
            check_clause(verb, arguments.next().ok_or_else(too_few_arguments)?)?;
        }
    }
    arguments.next().map_or(Ok(()), |_| Err("too many arguments supplied to string.format".into()))
}

fn fill(args: Args<'_>) -> Outcome {
    let failed = |cause: String| failure!("{cause}");
    let mut arguments = args.list(1)?.iter();
    let mut filled = String::new();
    for piece in pieces(args.str(0)?).map_err(failed)? {
        match piece {
            Piece::Text(plain) => filled.push_str(plain),
            Piece::Clause { verb, precision } => {
                let value = arguments.next().ok_or_else(|| failed(too_few_arguments()))??;
                check_clause(verb, &value.kind()).map_err(failed)?;
                filled.push_str(&clause(verb, precision, &value)?);
            }
        }
        Bulk::allow(filled.len())?;
    }
    Ok(filled.into())
}

fn clause(verb: char, precision: usize, value: &Val) -> Got<String> {
    Ok(match (verb, value) {
        ('s', Val::Null | Val::List(_) | Val::Map(_)) => literal(value)?,
        ('s' | 'd', _) => text(value)?.into(),
        ('f' | 'e', Val::Double(number)) => real(verb, precision, *number),
        ('f' | 'e', Val::Str(name)) if ["NaN", "Infinity", "-Infinity"].contains(&&**name) => {
            real(verb, precision, name.parse().unwrap_or(f64::NAN))
        }
        ('X', _) => clause('x', precision, value)?.to_ascii_uppercase(),
        ('x', Val::Str(text)) => hexadecimal(text.as_bytes()),
        (_, Val::Bytes(bytes)) => hexadecimal(bytes),
        (_, Val::Bool(flag)) => u8::from(*flag).to_string(),
        (_, Val::Int(number)) if *number < 0 => format!("-{}", whole(verb, number.unsigned_abs())),
        (_, Val::Int(number)) => whole(verb, number.unsigned_abs()),
        (_, Val::Uint(number)) => whole(verb, *number),
        _ => return Err(failure!("the clause %{verb} needs a double")),
    })
}

fn whole(verb: char, number: u64) -> String {
    match verb {
        'b' => format!("{number:b}"),
        'o' => format!("{number:o}"),
        _ => format!("{number:x}"),
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut digits, byte| {
        let _ = write!(digits, "{byte:02x}");
        digits
    })
}

/// As American English typesets it: `1,234.50`, or `1.234500×10⁰³`.
fn real(verb: char, precision: usize, number: f64) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    if !number.is_finite() {
        let name = if number.is_nan() { "NaN".into() } else { format!("{sign}∞") };
        // For `%e`, the precision acts as a width.
        return format!("{name:>width$}", width = if verb == 'e' { precision } else { 0 });
    }
    if verb == 'e' {
        let scientific = format!("{number:.6e}");
        let (digits, power) = scientific.split_once('e').unwrap_or_default();
        let power =
            format!("{}{:0>2}", if power.starts_with('-') { "-" } else { "" }, power.trim_start_matches('-'));
        let raise = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
        let raised: String = power.chars().map(|digit| raise(digit).unwrap_or('⁻')).collect();
        return format!("{digits}×10{raised}");
    }
    let mut digits = format!("{:.precision$}", number.abs());
    let point = digits.find('.').unwrap_or(digits.len());
    for comma in (1..point).rev().skip(2).step_by(3) {
        digits.insert(comma, ',');
    }
    format!("{sign}{digits}")
}

/// A member of a list or map, spelled much as an expression would.
fn literal(value: &Val) -> Got<String> {
    let spelled = |members: &mut dyn Iterator<Item = Got<String>>| {
        let mut length = 0;
        let bounded = members.map(|member| {
            length += member.as_ref().map_or(0, String::len);
            Bulk::allow(length).and(member)
        });
        bounded.collect::<Got<Vec<_>>>()
    };
    let entry = |(key, value): (Val, Val)| Ok(format!("{}:{}", literal(&key)?, literal(&value)?));
    Ok(match value {
        Val::Null => "null".into(),
        Val::Str(text) => quote(text),
        Val::Bytes(_) => format!("b{}", quote(&text(value)?)),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(number) => quote(&shortest(*number)),
        Val::Duration(_) => format!("duration(\"{value}\")"),
        Val::Timestamp(_) => format!("timestamp(\"{value}\")"),
        Val::List(list) => format!("[{}]", spelled(&mut list.iter().map(|item| literal(&item?)))?.join(", ")),
        Val::Map(map) => {
            let mut entries = spelled(&mut map.iter().map(|it| entry(it?)))?;
            entries.sort_by(|a, b| a.split(':').cmp(b.split(':')));
            format!("{{{}}}", entries.join(", "))
        }
        _ => text(value)?.into(),
    })
}
