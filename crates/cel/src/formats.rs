//! The string formats that schemas and expressions both know, read as Kubernetes reads them.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use keelson_object::time::{self, SignedDuration, Timestamp};

use crate::library::url::Url;

const SECOND: i64 = 1_000_000_000;

/// A unit's abbreviations, the start of its full name, and its nanoseconds.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1_000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", SECOND),
    (&["m"], "min", 60 * SECOND),
    (&["h", "hr"], "hour", 3600 * SECOND),
    (&["d"], "day", 86_400 * SECOND),
    (&["w", "wk"], "week", 604_800 * SECOND),
];

/// `1h30m`, or any text with whole numbers of units in it, such as `2 weeks and 3d`.
pub fn duration(text: &str) -> Option<SignedDuration> {
    time::parse_duration(text).or_else(|| {
        let mut total = None;
        let mut rest = text;
        while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
            let term = rest.get(start..)?;
            let digits;
            (digits, rest) = term.split_at(term.bytes().take_while(u8::is_ascii_digit).count());
            let word =
                rest.trim_ascii_start().split(|c: char| !c.is_ascii_alphabetic() && c != 'µ').next()?;
            let word = word.to_ascii_lowercase();
            if let Some((.., unit)) = UNITS.iter().find(|it| it.0.contains(&&*word) || word.starts_with(it.1))
            {
                total =
                    Some(digits.parse::<i64>().ok()?.wrapping_mul(*unit).wrapping_add(total.unwrap_or(0)));
            }
        }
        total.map(SignedDuration::from_nanos)
    })
}

/// The start, in UTC, of a day such as `2024-02-29`.
pub fn date(text: &str) -> Option<Timestamp> {
    time::parse(&format!("{text}T00:00:00Z")).filter(|_| text.len() == 10)
}

/// The instant in a `date-time` field. A time with no zone is in UTC, and the empty string is the epoch.
pub fn date_time(text: &str) -> Option<Timestamp> {
    let lenient =
        || if text.is_empty() { Some(Timestamp::UNIX_EPOCH) } else { time::parse(&format!("{text}Z")) };
    time::parse(text).or_else(lenient)
}

/// Whether a `date-time` field may hold this: RFC 3339, in either case.
pub fn is_date_time(text: &str) -> bool {
    text.as_bytes().get(13) == Some(&b':') && time::parse(&text.to_ascii_uppercase()).is_some()
}

/// The bytes in a `byte` field.
pub fn bytes(text: &str) -> Option<Vec<u8>> {
    const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    const DECODER: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG);
    DECODER.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Whether a `byte` field may hold this: padded base64 on one line, and not empty.
pub fn is_base64(text: &str) -> bool {
    !text.is_empty() && !text.contains(['\r', '\n']) && bytes(text).is_some()
}

/// 32 hexadecimal digits. Each of the four usual dashes may be left out.
pub fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let (digits, rest) = rest.split_at_checked(length)?;
        let rest = rest.strip_prefix('-').filter(|_| length != 12).unwrap_or(rest);
        digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

/// An absolute URL, or a path from the root.
pub fn is_uri(text: &str) -> bool {
    Url::parse_request(text).is_ok()
}
