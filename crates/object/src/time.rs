//! Times and durations, in the spellings that Go reads and writes.

use jiff::civil::{DateTime, date};
pub use jiff::{SignedDuration, Timestamp};

use crate::Str;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// Reads an RFC 3339 time with any fraction. The last hours of year 9999 become [`Timestamp::MAX`].
pub fn parse(text: &str) -> Option<Timestamp> {
    let time = UnixTime::parse(text, Precision::Second)?;
    Some(Timestamp::new(time.seconds, time.nanos).unwrap_or(Timestamp::MAX))
}

/// `2006-01-02T15:04:05Z`, as a [`crate::Schema::Time`] is held.
pub fn format(time: Timestamp) -> Str {
    UnixTime::from(time).spell(Precision::Second).to_str()
}

/// `2006-01-02T15:04:05.000000Z`, as a [`crate::Schema::MicroTime`] is held.
pub fn format_micro(time: Timestamp) -> Str {
    UnixTime::from(time).spell(Precision::Microsecond).to_str()
}

/// Reads a duration such as `1h30m`, `-1.5s` or `0`. Its nanoseconds must fit an `i64`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total = total.checked_add(duration_term(number, unit)?)?;
        rest = tail;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return i64::try_from(signed).ok().map(SignedDuration::from_nanos);
        }
    }
}

fn duration_term(number: &str, unit: &str) -> Option<i128> {
    let unit: i128 = match unit {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole = if whole.is_empty() { 0 } else { whole.parse::<u64>().ok()? };
    let fraction = fraction.bytes().rev().fold(0, |sum, digit| (sum + i128::from(digit - b'0') * unit) / 10);
    Some(i128::from(whole) * unit + fraction)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    Second,
    Microsecond,
}

/// A time in the years 0 to 9999, which reach a little further than a [`Timestamp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UnixTime {
    pub(crate) seconds: i64,
    pub(crate) nanos: i32,
}

impl UnixTime {
    /// The start of year 1, which stands for no time at all.
    pub(crate) const UNSET: Self = Self { seconds: -62_135_596_800, nanos: 0 };
    const FIRST_SECOND: i64 = -62_167_219_200;
    const LAST_SECOND: i64 = 253_402_300_799;

    pub(crate) fn new(seconds: i64, nanos: i32) -> Option<Self> {
        let seconds = seconds.checked_add(nanos.div_euclid(1_000_000_000).into())?;
        let time = Self { seconds, nanos: nanos.rem_euclid(1_000_000_000) };
        (Self::FIRST_SECOND..=Self::LAST_SECOND).contains(&seconds).then_some(time)
    }

    /// To the second any fraction may follow. To the microsecond, six digits must.
    pub(crate) fn parse(text: &str, precision: Precision) -> Option<Self> {
        let mut text = Cursor(text.as_bytes());
        let (year, month, day) = (text.digits(4)?, text.after(b'-')?, text.after(b'-')?);
        text.skip(b"T")?;
        let hour = text.digits(2).or_else(|| text.digits(1))?;
        let (minute, second) = (text.after(b':')?, text.after(b':')?);

        let places = text.skip(b".,").map(|_| text.0.iter().take_while(|c| c.is_ascii_digit()).count());
        if places == Some(0) || (precision == Precision::Microsecond && places != Some(6)) {
            return None;
        }
        let (fraction, zone) = text.0.split_at(places.unwrap_or(0));
        let kept = fraction.len().min(9);
        let nanos = Cursor(fraction).digits(kept)? * 10i32.pow(9 - kept as u32);

        let local =
            DateTime::new(year as i16, month as i8, day as i8, hour as i8, minute as i8, second as i8, 0);
        Self::new(local.ok()?.duration_since(EPOCH).as_secs() - Cursor(zone).offset()?, nanos)
    }

    pub(crate) fn is_unset(self, precision: Precision) -> bool {
        self.seconds == Self::UNSET.seconds && (precision == Precision::Second || self.nanos < 1000)
    }

    pub(crate) fn spell(self, precision: Precision) -> Spelling {
        let civil = EPOCH.checked_add(SignedDuration::from_secs(self.seconds)).unwrap_or(EPOCH);
        let mut bytes = *b"0000-00-00T00:00:00.000000Z";
        let mut put = |places: std::ops::Range<usize>, mut number: u32| {
            for digit in bytes[places].iter_mut().rev() {
                *digit = b'0' + (number % 10) as u8;
                number /= 10;
            }
        };
        put(0..4, civil.year() as u32);
        put(5..7, civil.month() as u32);
        put(8..10, civil.day() as u32);
        put(11..13, civil.hour() as u32);
        put(14..16, civil.minute() as u32);
        put(17..19, civil.second() as u32);
        if precision == Precision::Second {
            bytes[19] = b'Z';
            return Spelling { bytes, length: 20 };
        }
        put(20..26, self.nanos as u32 / 1000);
        Spelling { bytes, length: bytes.len() }
    }
}

impl From<Timestamp> for UnixTime {
    fn from(time: Timestamp) -> Self {
        Self::new(time.as_second(), time.subsec_nanosecond()).unwrap_or(Self::UNSET)
    }
}

/// A formatted time, on the stack.
pub(crate) struct Spelling {
    bytes: [u8; 27],
    length: usize,
}

impl Spelling {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub(crate) fn to_str(&self) -> Str {
        Str::new(str::from_utf8(self.as_bytes()).unwrap_or_default())
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, one_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| one_of.iter().any(|c| c == *first))?;
        self.0 = rest;
        Some(*first)
    }

    fn digits(&mut self, count: usize) -> Option<i32> {
        let (digits, rest) = self.0.split_at_checked(count)?;
        let number =
            digits.iter().try_fold(0, |sum, c| c.is_ascii_digit().then(|| sum * 10 + i32::from(c - b'0')))?;
        self.0 = rest;
        Some(number)
    }

    /// Two digits after a separator.
    fn after(&mut self, separator: u8) -> Option<i32> {
        self.skip(&[separator])?;
        self.digits(2)
    }

    /// The seconds east of UTC, which must end the text.
    fn offset(mut self) -> Option<i64> {
        if self.0 == b"Z" {
            return Some(0);
        }
        let sign = if self.skip(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = (self.digits(2)?, self.after(b':')?);
        (self.0.is_empty() && hours <= 24 && minutes <= 60)
            .then(|| sign * 60 * i64::from(hours * 60 + minutes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times() {
        for (text, expected) in [
            ("2020-01-01T02:00:00+02:00", Some("2020-01-01T00:00:00.000000Z")),
            ("2020-02-29T1:02:03,9876543219-00:30", Some("2020-02-29T01:32:03.987654Z")),
            ("1969-12-31T23:59:59.5Z", Some("1969-12-31T23:59:59.500000Z")),
            ("2021-02-29T00:00:00Z", None),
            ("2020-01-01T00:00:60Z", None),
            ("2020-01-01T00:00:00.Z", None),
            ("2020-01-01t00:00:00z", None),
            ("2020-01-01T00:00:00", None),
            ("2020-01-01", None),
        ] {
            assert_eq!(parse(text).map(format_micro).as_deref(), expected, "{text}");
        }
        assert_eq!(format(Timestamp::UNIX_EPOCH), "1970-01-01T00:00:00Z");
        let last = UnixTime::parse("9999-12-31T23:59:59Z", Precision::Second).unwrap();
        assert_eq!(last.spell(Precision::Second).to_str(), "9999-12-31T23:59:59Z");
    }

    #[test]
    fn durations() {
        for (text, millis) in [("0", 0), ("1h30m", 5_400_000), ("-1.5s", -1500), (".5s", 500), ("+2000µs", 2)]
        {
            assert_eq!(parse_duration(text), Some(SignedDuration::from_millis(millis)), "{text}");
        }
        for text in ["", "1", "s", ".s", "1d", "1.2.3s", "1s ", "1h1", "9999999h"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
