//! The string formats that are checked. Any other is only a note to the reader.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use keelson_cel::{Pattern, formats};

use crate::validation::is_made_of;
use crate::validation::network::{parse_cidr, parse_ip};

pub(crate) struct Format {
    pub(super) name: &'static str,
    pub(super) accepts: fn(&str) -> bool,
}

/// A test for a pattern, which is compiled on first use.
macro_rules! matching {
    ($pattern:expr) => {
        |text: &str| {
            static PATTERN: LazyLock<Result<Pattern, String>> = LazyLock::new(|| Pattern::new($pattern));
            PATTERN.as_ref().is_ok_and(|pattern| pattern.is_match(text))
        }
    };
}

const fn format(name: &'static str, accepts: fn(&str) -> bool) -> Format {
    Format { name, accepts }
}

static FORMATS: [Format; 24] = [
    format("date-time", formats::is_date_time),
    format("date", |text| formats::date(text).is_some()),
    format("duration", |text| formats::duration(text).is_some()),
    format("byte", formats::is_base64),
    format("password", |_| true),
    format("uri", formats::is_uri),
    format("email", is_email),
    format("hostname", is_host_name),
    format("ipv4", |text| text.contains('.') && parse_ip(text).is_some()),
    format("ipv6", |text| text.parse::<Ipv6Addr>().is_ok()),
    format("cidr", |text| parse_cidr(text).is_some()),
    format("mac", is_hardware_address),
    format("uuid", formats::is_uuid),
    format("uuid3", |text| is_uuid_version(text, b'3')),
    format("uuid4", |text| is_uuid_version(text, b'4')),
    format("uuid5", |text| is_uuid_version(text, b'5')),
    format("bsonobjectid", |text| text.len() == 24 && is_hex(text)),
    format("isbn", |text| is_isbn10(text) || is_isbn13(text)),
    format("isbn10", is_isbn10),
    format("isbn13", is_isbn13),
    format("creditcard", is_card_number),
    format("ssn", matching!(r"^\d{3}[ -]\d\d[ -]\d{4}$")),
    format("hexcolor", matching!("^#?([[:xdigit:]]{3}){1,2}$")),
    format("rgbcolor", is_rgb_color),
];

impl Format {
    /// Dashes in a name do not count.
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| *byte != b'-')
        }
        FORMATS.iter().find(|format| letters(format.name).eq(letters(name)))
    }
}

fn is_hex(text: &str) -> bool {
    is_made_of(text, |byte| byte.is_ascii_hexdigit())
}

/// An RFC 5322 mailbox: an address, alone or in angle brackets after a name.
fn is_email(text: &str) -> bool {
    let text = text.trim_matches([' ', '\t']);
    let text =
        text.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')).map_or(text, |it| it.0.trim_end());
    let (name, address) = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).unwrap_or(("", text));
    let is_plain =
        |letter: char| !letter.is_ascii() || letter.is_ascii_graphic() && !"()<>[]:;@\\,\"".contains(letter);
    let is_dotted = |part: &str| part.split('.').all(|atom| !atom.is_empty() && atom.chars().all(is_plain));
    let is_quoted = matching!(r#"^"([^"\\\r\n]|\\.)+"$"#);
    let is_name = is_quoted(name.trim()) || name.chars().all(|letter| letter == ' ' || is_plain(letter));
    address.rsplit_once('@').is_some_and(|(local, domain)| {
        let literal = domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        is_name
            && (is_dotted(local) || is_quoted(local))
            && literal.map_or(is_dotted(domain), |it| parse_ip(it).is_some())
    })
}

/// Labels of letters, digits and symbols, the last of letters alone. Stock lets a single label have a
/// dash only in second place.
fn is_host_name(text: &str) -> bool {
    let is_label = matching!(r"^[\pL\pS0-9]([\pL\pS0-9-]*[\pL\pS0-9])?$");
    let is_single_label = matching!(r"^[\pL\pS0-9]-?[\pL\pS0-9]*$");
    let is_top_level = matching!(r"^\pL\pL+$");
    let fits = text.len() <= 255 && text.split('.').all(|label| label.len() <= 63);
    fits && match text.rsplit_once('.') {
        Some((labels, last)) => labels.split('.').all(is_label) && is_top_level(last),
        None => is_single_label(text),
    }
}

/// 6, 8 or 20 bytes: in pairs of digits with `:` or `-` between them, or in fours with `.`.
fn is_hardware_address(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| group.len() == width && is_hex(group))
            && matches!(text.split(separator).count() * width, 12 | 16 | 40)
    })
}

fn is_uuid_version(text: &str, version: u8) -> bool {
    let digit = |position| text.bytes().filter(|byte| *byte != b'-').nth(position).unwrap_or_default();
    formats::is_uuid(text) && digit(12) == version && (version == b'3' || b"89abAB".contains(&digit(16)))
}

/// The sum of an ISBN's digits, each times the weight of its position. Ten is `X`, last in ten.
fn weighted_sum(text: &str, length: usize, weight: fn(usize) -> usize) -> Option<usize> {
    let digits = || text.chars().filter(|letter| *letter != '-' && !letter.is_ascii_whitespace());
    let value = |position, digit: char| match digit {
        'X' if length == 10 && position == 9 => Some(10),
        digit => digit.to_digit(10).map(|value| value as usize),
    };
    let terms =
        digits().enumerate().map(|(position, digit)| Some(weight(position) * value(position, digit)?));
    (digits().count() == length).then(|| terms.sum())?
}

fn is_isbn10(text: &str) -> bool {
    weighted_sum(text, 10, |position| position + 1).is_some_and(|sum| sum % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    weighted_sum(text, 13, |position| 1 + position % 2 * 2).is_some_and(|sum| sum % 10 == 0)
}

/// A known issuer's number with a right Luhn digit. Anything but digits is passed over.
fn is_card_number(text: &str) -> bool {
    /// Each issuer's prefixes, and the length of its numbers.
    const ISSUERS: [(&[&str], usize); 4] = [
        (&["4"], 13),
        (&["300", "301", "302", "303", "304", "305", "36", "38"], 14),
        (&["34", "37", "1800", "2131"], 15),
        (&["35", "4", "51", "52", "53", "54", "55", "6011", "65"], 16),
    ];
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let is_issued = |(prefixes, length): &(&[&str], usize)| {
        digits.len() == *length && prefixes.iter().any(|prefix| digits.starts_with(prefix))
    };
    let terms =
        digits.bytes().rev().enumerate().map(|(position, digit)| usize::from(digit - b'0') << (position % 2));
    ISSUERS.iter().any(is_issued) && terms.map(|term| term / 10 + term % 10).sum::<usize>() % 10 == 0
}

fn is_rgb_color(text: &str) -> bool {
    let is_level = |level: &str| level.parse::<u8>().is_ok_and(|number| number.to_string() == level);
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|all| all.split(',').count() == 3 && all.split(',').map(str::trim_ascii).all(is_level))
}
