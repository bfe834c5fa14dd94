//! Regular expressions in the syntax of RE2 and Go.
//!
//! The `regex` crate's syntax is close to it, but has Unicode in `\d`, `\s`, `\w` and `\b`, set operators
//! in classes, and no literal braces. So a pattern is respelled, with every literal escaped.

use std::fmt::Write;
use std::sync::OnceLock;

use regex::{Match, Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::{ration, visits};

const MAX_LENGTH: usize = 100_000;
/// The most that repeat counts may be, alone or multiplied by nesting.
const MAX_REPEAT: u64 = 1000;
/// Judged by an estimate, so that checking a pattern never has to compile it.
const MAX_COMPILED_BYTES: u64 = 64 << 20;
/// Parsing spells out each Unicode class and folds the case of each wide range, before anything can be weighed.
const MAX_WIDE_CLASSES: usize = 1000;
const WIDE_RANGE: u32 = 4096;
/// Trying so many of a pattern's positions on one byte counts as one step of other work.
const TRIES_PER_STEP: u64 = 32;

/// A valid pattern. It is compiled when it is first used, and matches in time linear in the text.
#[derive(Debug)]
pub struct Pattern {
    respelled: Box<str>,
    length: usize,
    /// About how many bytes it compiles to.
    weight: u64,
    /// The most bytes that a match can have.
    longest: usize,
    /// How many characters and classes it has, with its counted repeats spelled out.
    positions: u64,
    /// It can match only at the start of the text.
    is_anchored: bool,
    compiled: OnceLock<Option<Regex>>,
}

type Respelled<T = ()> = Result<T, &'static str>;

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let invalid = |cause: &dyn std::fmt::Display| format!("error parsing regexp: {cause}");
        if pattern.len() > MAX_LENGTH {
            return Err(invalid(&"expression too large"));
        }
        let respelled = Respeller::run(pattern).map_err(|cause| invalid(&cause))?;
        let tree = regex_syntax::parse(&respelled).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => invalid(error.kind()),
            regex_syntax::Error::Translate(error) => invalid(error.kind()),
            other => invalid(&other),
        })?;
        let weight = weigh(&tree, MAX_REPEAT).ok_or_else(|| invalid(&"invalid repeat count"))?;
        if weight > MAX_COMPILED_BYTES {
            return Err(invalid(&"expression too large"));
        }
        Ok(Self {
            respelled: respelled.into(),
            length: pattern.chars().count(),
            weight,
            longest: tree.properties().maximum_len().unwrap_or(usize::MAX),
            positions: positions(&tree),
            is_anchored: tree.properties().look_set_prefix().contains(Look::Start),
            compiled: OnceLock::new(),
        })
    }

    /// The most that one search can take. A search cannot be interrupted, so this is paid beforehand.
    pub fn steps(&self, text: &str) -> u64 {
        let bytes = if self.is_anchored { text.len().min(self.longest) } else { text.len() };
        self.positions.saturating_mul(bytes as u64) / TRIES_PER_STEP
    }

    /// Whether it matches anywhere in the text.
    pub fn is_match(&self, text: &str) -> bool {
        self.regex_for(text).is_some_and(|regex| regex.is_match(text))
    }

    pub(crate) fn find_all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let matches = self.regex_for(text).into_iter().flat_map(|regex| regex.find_iter(text));
        // The search for each match may have read on for as long as a better one was possible.
        let reread = |found: &Match<'_>| self.longest.min(text.len() - found.end());
        matches.take_while(move |found| visits::count_one(reread(found)).is_ok()).map(|found| found.as_str())
    }

    /// In characters, as it was written.
    pub(crate) fn length(&self) -> usize {
        self.length
    }

    fn regex_for(&self, text: &str) -> Option<&Regex> {
        // At worst, a search visits each state for each byte. Nearly all are far quicker.
        let searching = self.weight.saturating_mul(text.len() as u64) >> 16;
        let compiling = if self.compiled.get().is_some() { 0 } else { self.weight >> 5 };
        ration::draw(searching + compiling).ok()?;
        let compile = || RegexBuilder::new(&self.respelled).size_limit(usize::MAX).build().ok();
        self.compiled.get_or_init(compile).as_ref()
    }
}

/// About how many bytes it compiles to. `None` if it repeats more than it may.
fn weigh(tree: &Hir, repeats: u64) -> Option<u64> {
    const STATE: u64 = 32;
    match tree.kind() {
        HirKind::Literal(literal) => Some(literal.0.len() as u64 * STATE),
        HirKind::Class(Class::Unicode(class)) => {
            Some(class.ranges().len() as u64 * STATE * if class.is_ascii() { 1 } else { 2 })
        }
        HirKind::Repetition(repetition) => {
            let count = u64::from(repetition.max.unwrap_or(repetition.min).max(1));
            Some(
                weigh(&repetition.sub, Some(repeats / count).filter(|left| *left > 0)?)?
                    .saturating_mul(count),
            )
        }
        kind => kind.subs().iter().try_fold(STATE, |sum, sub| Some(sum.saturating_add(weigh(sub, repeats)?))),
    }
}

fn positions(tree: &Hir) -> u64 {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Repetition(repetition) => {
            let count = repetition.max.unwrap_or(repetition.min).max(1);
            positions(&repetition.sub).saturating_mul(count.into())
        }
        kind => kind.subs().iter().map(positions).fold(0, u64::saturating_add).max(1),
    }
}

struct Respeller<'a> {
    rest: &'a str,
    out: String,
    wide_classes: usize,
}

impl<'a> Respeller<'a> {
    fn run(pattern: &'a str) -> Respelled<String> {
        let mut it = Self { rest: pattern, out: String::with_capacity(pattern.len() * 2), wide_classes: 0 };
        let mut is_after_repeat = false;
        while !it.rest.is_empty() {
            let is_repeat = it.repeat();
            if is_repeat && is_after_repeat {
                return Err("invalid nested repetition operator");
            }
            is_after_repeat = is_repeat;
            if !is_repeat {
                it.term()?;
            }
        }
        if it.wide_classes > MAX_WIDE_CLASSES { Err("expression too large") } else { Ok(it.out) }
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    /// Passes over, and gives, the characters up to the first that does not belong.
    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn literal(&mut self, character: char) {
        if character.is_ascii_alphanumeric() {
            self.out.push(character);
        } else {
            let _ = write!(self.out, "\\x{{{:x}}}", u32::from(character));
        }
    }

    /// Copies a repetition operator, if one is next. A brace that starts none is a literal.
    fn repeat(&mut self) -> bool {
        let start = self.rest;
        let is_count = |digits: &str| digits == "0" || digits.starts_with(|c| ('1'..='9').contains(&c));
        let is_counted = |it: &mut Self| {
            is_count(it.take_while(|c| c.is_ascii_digit()))
                && (!it.skip(",")
                    || it.rest.starts_with('}')
                    || is_count(it.take_while(|c| c.is_ascii_digit())))
                && it.skip("}")
        };
        if !(self.skip("*") || self.skip("+") || self.skip("?") || (self.skip("{") && is_counted(self))) {
            self.rest = start;
            return false;
        }
        self.skip("?");
        self.out.push_str(start.strip_suffix(self.rest).unwrap_or_default());
        true
    }

    fn term(&mut self) -> Respelled {
        const ASSERTIONS: [(&str, &str); 4] =
            [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")];
        if let Some((_, assertion)) = ASSERTIONS.into_iter().find(|(written, _)| self.skip(written)) {
            self.out.push_str(assertion);
        } else if self.skip(r"\Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|character| self.literal(character));
        } else if self.skip("[") {
            self.class()?;
        } else if self.skip("(") {
            self.group()?;
        } else if self.rest.starts_with([')', '|', '^', '$', '.']) {
            let operator = self.next();
            self.out.extend(operator);
        } else if !self.named_class()? {
            let character = self.character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// No caller reads a capture, so no group makes one.
    fn group(&mut self) -> Respelled {
        const UNSUPPORTED: &str = "invalid or unsupported Perl syntax";
        if self.skip("?P<") || self.skip("?<") {
            if self.take_while(|c| c.is_ascii_alphanumeric() || c == '_').is_empty() || !self.skip(">") {
                return Err("invalid named capture");
            }
        } else if self.skip("?") {
            let flags = self.take_while(|c| "imsU-".contains(c));
            let end = self.next().filter(|end| matches!(end, ':' | ')')).ok_or(UNSUPPORTED)?;
            let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
            if flags.ends_with('-') || cleared.contains('-') {
                return Err(UNSUPPORTED);
            }
            // Each flag may appear only once, and there must be one: Unicode is on in any case.
            let set: String =
                "imsU".chars().filter(|flag| set.contains(*flag) && !cleared.contains(*flag)).collect();
            let cleared: String =
                "-imsU".chars().filter(|flag| flags.contains(*flag) && !set.contains(*flag)).collect();
            let _ = write!(self.out, "(?u{set}{cleared}{end}");
            return Ok(());
        }
        self.out.push_str("(?:");
        Ok(())
    }

    fn class(&mut self) -> Respelled {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.skip("]") {
            if self.rest.is_empty() {
                return Err("missing closing ]");
            }
            if self.posix_class()? || self.named_class()? {
                continue;
            }
            let low = self.character()?;
            self.literal(low);
            if !self.rest.starts_with("-]") && self.skip("-") {
                let high = self.character()?;
                self.wide_classes += usize::from(u32::from(high).abs_diff(low.into()) > WIDE_RANGE);
                self.out.push('-');
                self.literal(high);
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn posix_class(&mut self) -> Respelled<bool> {
        let start = self.rest;
        let name =
            if self.skip("[:") { self.take_while(|c| c.is_ascii_alphabetic() || c == '^') } else { "" };
        if name.is_empty() || !self.skip(":]") {
            self.rest = start;
            return Ok(false);
        }
        let known = regex_syntax::ast::ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name));
        let _ = write!(self.out, "[:{name}:]");
        known.map(|_| true).ok_or("invalid character class range")
    }

    /// `\d`, `\p{Greek}` and the like.
    fn named_class(&mut self) -> Respelled<bool> {
        const ASCII: [(&str, &str); 6] = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
        ];
        if let Some((_, class)) = ASCII.into_iter().find(|(written, _)| self.skip(written)) {
            self.out.push_str(class);
            return Ok(true);
        }
        let mut is_negated = self.skip(r"\P");
        if !is_negated && !self.skip(r"\p") {
            return Ok(false);
        }
        let name = if self.skip("{") {
            is_negated ^= self.skip("^");
            let name = self.take_while(|c| c.is_ascii_alphabetic() || c == '_');
            self.skip("}").then(|| name.to_owned())
        } else {
            self.next().map(String::from)
        };
        let name = name
            .filter(|it| it.starts_with(|c: char| c.is_ascii_uppercase()))
            .ok_or("invalid character class")?;
        self.wide_classes += 1;
        let _ = write!(self.out, "\\{}{{{name}}}", if is_negated { 'P' } else { 'p' });
        Ok(true)
    }

    /// One character, plain or escaped.
    fn character(&mut self) -> Respelled<char> {
        const INVALID: &str = "invalid escape sequence";
        let first = self.next().ok_or("missing closing ]")?;
        if first != '\\' {
            return Ok(first);
        }
        let octal = self.rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        // A single digit other than 0 would be a backreference.
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            let digits;
            (digits, self.rest) = self.rest.split_at(octal);
            (digits, 8)
        } else if self.skip("x{") {
            let digits = self.take_while(|c| c.is_ascii_hexdigit());
            (Some(digits).filter(|_| self.skip("}")).ok_or(INVALID)?, 16)
        } else if self.skip("x") {
            let digits;
            (digits, self.rest) =
                self.rest.split_at_checked(2).filter(|it| !it.0.contains('+')).ok_or(INVALID)?;
            (digits, 16)
        } else {
            let escaped = self.next().ok_or("trailing backslash at end of expression")?;
            let control =
                "a tnvfr".find(escaped).filter(|_| escaped != ' ').map(|index| char::from(index as u8 + 7));
            return control
                .or(Some(escaped).filter(|it| it.is_ascii() && !it.is_ascii_alphanumeric()))
                .ok_or(INVALID);
        };
        u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or(INVALID)
    }
}
