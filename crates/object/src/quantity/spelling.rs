//! Reading and writing quantities.

use std::fmt;
use std::str::FromStr;

use smol_str::ToSmolStr;

use super::{MAX_DIGITS, Notation, Quantity};
use crate::Str;

const NANO: i32 = -9;
const MAX_EXPONENT: u32 = 1_000_000;
/// By powers of 1000, from 10⁻⁹.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// By powers of 1024.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("a quantity is a number with an optional suffix, such as 100m, 1.5Gi or 2e3")]
    Malformed,
    #[error(
        "a quantity has at most {MAX_DIGITS} significant digits and an exponent of at most {MAX_EXPONENT}"
    )]
    OutOfRange,
}

impl Quantity {
    /// Values finer than 10⁻⁹ are rounded away from zero, and binary ones are capped at 2⁶³ - 1.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        Literal::split(text)?.value()
    }

    /// How a stored object spells `text`, or `None` if that is `text` itself.
    ///
    /// This is the canonical spelling, except that stock lets some others stand (`+1`, `1.500`, `12E6`).
    /// Clients compare what they sent with what they read, so the same ones stand here.
    pub fn normal_spelling(text: &str) -> Result<Option<Str>, QuantityError> {
        let literal = Literal::split(text)?;
        if literal.stands() {
            return Ok(None);
        }
        Ok(Some(literal.value()?.to_smolstr()).filter(|canonical| canonical != text))
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        Self::parse(text)
    }
}

/// The parts of a quantity's text.
struct Literal<'a> {
    negative: bool,
    has_digits: bool,
    /// Without leading zeros.
    whole: &'a str,
    fraction: &'a str,
    notation: Notation,
    /// Of 1024 in binary notation, and of 10 in the others.
    power: i32,
}

impl<'a> Literal<'a> {
    fn split(text: &'a str) -> Result<Self, QuantityError> {
        let (whole, rest) = leading_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
        let (notation, power) = read_suffix(suffix)?;
        let literal = Self {
            negative: text.starts_with('-'),
            has_digits: !(whole.is_empty() && fraction.is_empty()),
            whole: whole.trim_start_matches('0'),
            fraction,
            notation,
            power,
        };
        // Stock reads a bare sign, point or small suffix as zero.
        let is_number = literal.has_digits || (!text.is_empty() && literal.is_short());
        if is_number { Ok(literal) } else { Err(QuantityError::Malformed) }
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + Clone {
        self.whole.bytes().chain(self.fraction.bytes()).map(|digit| digit - b'0')
    }

    /// The power of ten of the last digit, in a decimal notation.
    fn scale(&self) -> i64 {
        i64::from(self.power) - self.fraction.len() as i64
    }

    /// Whether the digits alone show that the value needs no rounding and fits 64 bits.
    fn is_short(&self) -> bool {
        let length = self.whole.len().max(1) + self.fraction.len();
        match self.notation {
            Notation::Binary => self.fraction.is_empty() && length + 3 * self.power as usize <= 14,
            _ => length <= 18 && self.scale() >= NANO.into(),
        }
    }

    fn stands(&self) -> bool {
        if self.whole.is_empty() || !self.is_short() {
            return false;
        }
        match self.notation {
            // Trailing zeros can take the exponent out of range, and what is stored must be readable.
            Notation::Exponent if self.value().is_err() => false,
            Notation::Binary => self.whole.parse::<u64>().is_ok_and(|number| number % 8 != 0),
            _ => self.scale() % 3 == 0 && self.digits().rev().take(3).any(|digit| digit != 0),
        }
    }

    fn value(&self) -> Result<Quantity, QuantityError> {
        let size = if self.notation == Notation::Binary { self.binary_size() } else { self.decimal_size()? };
        Ok(if self.negative { -size } else { size })
    }

    fn decimal_size(&self) -> Result<Quantity, QuantityError> {
        let length = self.whole.len() + self.fraction.len();
        let trailing_zeros = self.digits().rev().take_while(|digit| *digit == 0).count();
        if trailing_zeros == length {
            return Ok(Quantity::new(0, self.notation));
        }
        let last_place = self.scale() + trailing_zeros as i64;
        let exponent = last_place.max(NANO.into());
        let kept = length.saturating_sub((exponent - self.scale()) as usize);
        let mut mantissa: i128 = 0;
        for digit in self.digits().take(kept) {
            mantissa = mantissa * 10 + i128::from(digit);
            if mantissa >= const { 10i128.pow(MAX_DIGITS) } {
                return Err(QuantityError::OutOfRange);
            }
        }
        if exponent > MAX_EXPONENT.into() {
            return Err(QuantityError::OutOfRange);
        }
        Ok(Quantity::scaled(mantissa + i128::from(last_place < exponent), exponent as i32, self.notation))
    }

    fn binary_size(&self) -> Quantity {
        const ONE: i128 = 1_000_000_000;
        if self.is_short() {
            return Quantity::scaled(
                self.whole.parse::<i128>().unwrap_or(0) << (10 * self.power),
                0,
                Notation::Binary,
            );
        }
        let unit = ONE << (10 * self.power);
        // Long multiplication from the last digit, which is exact however many there are.
        let (mut fraction, mut inexact) = (0, false);
        for digit in self.fraction.bytes().rev() {
            let product = i128::from(digit - b'0') * unit + fraction;
            inexact |= product % 10 != 0;
            fraction = product / 10;
        }
        let whole = if self.whole.is_empty() { 0 } else { self.whole.parse().unwrap_or(i128::MAX) };
        let nanos = whole.saturating_mul(unit).saturating_add(fraction + i128::from(inexact));
        let notation = if (1..ONE).contains(&nanos) { Notation::Decimal } else { Notation::Binary };
        Quantity::scaled(nanos.min(i128::from(i64::MAX) * ONE), NANO, notation)
    }
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn read_suffix(suffix: &str) -> Result<(Notation, i32), QuantityError> {
    let place = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i32);
    if let Some(place) = place(&DECIMAL_SUFFIXES) {
        return Ok((Notation::Decimal, NANO + 3 * place));
    }
    if let Some(place) = place(&BINARY_SUFFIXES) {
        return Ok((Notation::Binary, place));
    }
    let power = suffix.strip_prefix(['e', 'E']).and_then(|power| power.parse::<i64>().ok());
    match power.ok_or(QuantityError::Malformed)? {
        power if power.unsigned_abs() > MAX_EXPONENT.into() => Err(QuantityError::OutOfRange),
        power => Ok((Notation::Exponent, power as i32)),
    }
}

/// An integer with the largest suffix that keeps it exact.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.notation == Notation::Binary && self.is_whole() && self.magnitude() <= MAX_DIGITS as i32 {
            let number = self.in_units(0);
            if number.unsigned_abs() >= 1024 {
                let place = (number.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
                return write!(f, "{}{}", number >> (10 * place), BINARY_SUFFIXES[place]);
            }
        }
        let power = self.exponent - self.exponent.rem_euclid(3);
        let number = self.in_units(power);
        match DECIMAL_SUFFIXES.get(((power - NANO) / 3) as usize) {
            Some(suffix) if power == 0 || self.notation != Notation::Exponent => {
                write!(f, "{number}{suffix}")
            }
            _ => write!(f, "{number}e{power}"),
        }
    }
}
