//! Words, symbols, numbers and quoted text.

use std::str::Chars;

use crate::error::{Refusal, refuse};
use crate::val::Val;

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 24] = [
    ".", "(", ")", ",", "==", "!=", "<=", ">=", "&&", "||", "<", ">", "[", "]", "{", "}", "-", "!", "?", ":",
    "+", "*", "/", "%",
];

#[derive(Clone)]
pub(super) enum Token<'s> {
    Word(&'s str),
    Symbol(&'static str),
    /// An int's magnitude. Whether it is in range depends on its sign.
    Int(u64),
    Literal(Val),
    End,
}

#[derive(Clone)]
pub(super) struct Tokens<'s> {
    source: &'s str,
    rest: &'s str,
    pub(super) current: Token<'s>,
    /// Where the current token starts.
    pub(super) at: usize,
}

type Scanned<'s> = Result<(Token<'s>, &'s str), &'static str>;

impl<'s> Tokens<'s> {
    pub(super) fn new(source: &'s str) -> Result<Self, Refusal> {
        let mut tokens = Self { source, rest: source, current: Token::End, at: 0 };
        tokens.advance().map(|()| tokens)
    }

    pub(super) fn advance(&mut self) -> Result<(), Refusal> {
        let mut rest = self.rest.trim_ascii_start();
        while let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, next)| next.trim_ascii_start());
        }
        self.at = self.source.len() - rest.len();
        (self.current, self.rest) = scan(rest).or_else(|cause| refuse(self.at, cause))?;
        Ok(())
    }

    pub(super) fn spelling(&self) -> &'s str {
        self.source.get(self.at..self.source.len() - self.rest.len()).unwrap_or_default()
    }

    pub(super) fn is_at_negative_number(&self) -> bool {
        if !matches!(self.current, Token::Symbol("-")) {
            return false;
        }
        let mut ahead = self.clone();
        ahead.advance().is_ok() && matches!(ahead.current, Token::Int(_) | Token::Literal(Val::Double(_)))
    }
}

fn scan(text: &str) -> Scanned<'_> {
    match text.as_bytes() {
        [] => Ok((Token::End, text)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        [b'"' | b'\'', ..] => quoted("", text),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word(text),
        _ => SYMBOLS
            .iter()
            .find_map(|symbol| Some((Token::Symbol(symbol), text.strip_prefix(symbol)?)))
            .ok_or("Syntax error: this character starts no token"),
    }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn word(text: &str) -> Scanned<'_> {
    let (word, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || c == '_');
    if rest.starts_with(['"', '\'']) && ["r", "b", "br"].iter().any(|it| it.eq_ignore_ascii_case(word)) {
        return quoted(word, rest);
    }
    let token = match word {
        "true" => Token::Literal(Val::Bool(true)),
        "false" => Token::Literal(Val::Bool(false)),
        "null" => Token::Literal(Val::Null),
        "in" => Token::Symbol("in"),
        _ => Token::Word(word),
    };
    Ok((token, rest))
}

fn number(text: &str) -> Scanned<'_> {
    fn after_digits(text: &str) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|rest| rest.len() < text.len())
    }
    let (radix, unprefixed) = text.strip_prefix("0x").map_or((10, text), |hex| (16, hex));
    let (digits, after_whole) = split_while(unprefixed, |c| c.is_digit(radix));
    let rest = after_whole.strip_prefix('.').and_then(after_digits).unwrap_or(after_whole);
    let exponent = rest.strip_prefix(['e', 'E']).map(|it| it.strip_prefix(['+', '-']).unwrap_or(it));
    let rest = exponent.and_then(after_digits).unwrap_or(rest);
    if rest.len() < after_whole.len() {
        let number = text.strip_suffix(rest).and_then(|it| it.parse().ok()).filter(|it: &f64| it.is_finite());
        return Ok((Token::Literal(Val::Double(number.ok_or("invalid double literal")?)), rest));
    }
    let magnitude = u64::from_str_radix(digits, radix);
    Ok(match rest.strip_prefix(['u', 'U']) {
        Some(rest) => (Token::Literal(Val::Uint(magnitude.or(Err("invalid uint literal"))?)), rest),
        None => (Token::Int(magnitude.or(Err("invalid int literal"))?), rest),
    })
}

fn quoted<'s>(prefix: &str, text: &'s str) -> Scanned<'s> {
    const UNCLOSED: &str = "Syntax error: the string has no closing quote";
    let (is_bytes, is_raw) = (prefix.contains(['b', 'B']), prefix.contains(['r', 'R']));
    let (quote, inside) = ["'''", "\"\"\"", "'", "\""]
        .into_iter()
        .find_map(|quote| Some((quote, text.strip_prefix(quote)?)))
        .ok_or(UNCLOSED)?;
    let mut characters = inside.chars();
    let mut bytes = Vec::new();
    let rest = loop {
        if let Some(rest) = characters.as_str().strip_prefix(quote) {
            break rest;
        }
        let character = match characters.next().ok_or(UNCLOSED)? {
            '\n' | '\r' if quote.len() == 1 => return Err(UNCLOSED),
            '\r' if characters.as_str().starts_with('\n') => continue,
            '\r' => '\n',
            '\\' if !is_raw => {
                let code =
                    escape(&mut characters, is_bytes).ok_or("Syntax error: invalid escape sequence")?;
                if is_bytes {
                    bytes.push(code as u8);
                    continue;
                }
                char::from_u32(code).ok_or("invalid unicode code point")?
            }
            plain => plain,
        };
        bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    };
    let value =
        if is_bytes { Val::Bytes(bytes.into()) } else { Val::Str(String::from_utf8_lossy(&bytes).into()) };
    Ok((Token::Literal(value), rest))
}

/// The code point, or the byte, that follows a backslash.
fn escape(characters: &mut Chars<'_>, is_bytes: bool) -> Option<u32> {
    let (radix, digits, start) = match characters.next()? {
        'x' | 'X' => (16, 2, 0),
        'u' if !is_bytes => (16, 4, 0),
        'U' if !is_bytes => (16, 8, 0),
        first @ '0'..='3' => (8, 2, first.to_digit(8)?),
        itself @ ('\\' | '\'' | '"' | '`' | '?') => return Some(itself.into()),
        // These letters name the codes from 7 to 13, in order.
        letter => return "abtnvfr".find(letter).map(|index| index as u32 + 7),
    };
    (0..digits).try_fold(start, |code, _| Some(code * radix + characters.next()?.to_digit(radix)?))
}
