//! Resource quantities such as `100m` and `1.5Gi`: their values and arithmetic.

mod spelling;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

pub use spelling::QuantityError;

/// A mantissa has at most this many digits, so that two can be added, or one scaled by 100, in an `i128`.
const MAX_DIGITS: u32 = 36;

/// A decimal number, exact to 10⁻⁹ and to 36 significant digits, and the notation it is written in.
///
/// Comparisons look at the value alone. `Display` gives the canonical spelling. An object may hold
/// another (see [`Quantity::normal_spelling`]), so rewrite a field only when its value changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// Has no trailing zero.
    mantissa: i128,
    /// The power of ten, which is 0 for zero.
    exponent: i32,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// `12M`
    #[default]
    Decimal,
    /// `12Mi`
    Binary,
    /// `12e6`
    Exponent,
}

impl Quantity {
    pub const ZERO: Self = Self { mantissa: 0, exponent: 0, notation: Notation::Decimal };
    /// The scale of thousandths, for [`Quantity::round_up`].
    pub const MILLI: i32 = -3;

    pub fn new(value: i64, notation: Notation) -> Self {
        Self::scaled(value.into(), 0, notation)
    }

    fn scaled(mut mantissa: i128, mut exponent: i32, notation: Notation) -> Self {
        if mantissa == 0 {
            return Self { notation, ..Self::ZERO };
        }
        // Nearly all fit 64 bits, which divide many times faster.
        if let Ok(mut small) = i64::try_from(mantissa) {
            while small % 10 == 0 {
                (small, exponent) = (small / 10, exponent.saturating_add(1));
            }
            return Self { mantissa: small.into(), exponent, notation };
        }
        while mantissa % 10 == 0 || digits(mantissa) > MAX_DIGITS {
            mantissa = shift_right(mantissa, 1);
            exponent = exponent.saturating_add(1);
        }
        Self { mantissa, exponent, notation }
    }

    pub fn notation(self) -> Notation {
        self.notation
    }

    /// -1, 0 or 1.
    pub fn sign(self) -> i32 {
        self.mantissa.signum() as i32
    }

    pub fn is_zero(self) -> bool {
        self.mantissa == 0
    }

    pub fn is_negative(self) -> bool {
        self.mantissa < 0
    }

    pub fn is_whole(self) -> bool {
        self.exponent >= 0
    }

    /// The value, rounded away from zero and clamped to an `i64`.
    pub fn value(self) -> i64 {
        self.scaled_value(0)
    }

    /// The value in thousandths, rounded away from zero and clamped to an `i64`.
    pub fn milli_value(self) -> i64 {
        self.scaled_value(Self::MILLI)
    }

    /// The value in units of 10^`scale`, rounded away from zero and clamped to an `i64`.
    fn scaled_value(self, scale: i32) -> i64 {
        self.in_units(scale).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn to_f64(self) -> f64 {
        self.mantissa as f64 * 10f64.powi(self.exponent)
    }

    /// Rounded away from zero to a multiple of 10^`scale`.
    #[must_use]
    pub fn round_up(self, scale: i32) -> Self {
        if self.exponent >= scale { self } else { Self::scaled(self.in_units(scale), scale, self.notation) }
    }

    /// Rounds away from zero, and saturates.
    fn in_units(self, scale: i32) -> i128 {
        let places = self.exponent.abs_diff(scale);
        if self.exponent < scale {
            shift_right(self.mantissa, places)
        } else {
            self.mantissa.saturating_mul(10i128.saturating_pow(places))
        }
    }

    /// The power of ten just above the leading digit.
    fn magnitude(self) -> i32 {
        self.exponent.saturating_add_unsigned(digits(self.mantissa))
    }
}

fn digits(number: i128) -> u32 {
    number.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
}

/// Drops decimal places, rounding away from zero.
fn shift_right(number: i128, places: u32) -> i128 {
    let divisor = 10i128.saturating_pow(places);
    number / divisor + (number % divisor).signum()
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self::new(value, Notation::Decimal)
    }
}

impl From<Quantity> for crate::Value {
    fn from(quantity: Quantity) -> Self {
        Self::Str(smol_str::ToSmolStr::to_smolstr(&quantity))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        // At most one side is scaled up, and if it saturates it is the larger.
        let scale = self.exponent.min(other.exponent);
        self.in_units(scale).cmp(&other.in_units(scale))
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        (self.mantissa, self.exponent) == (other.mantissa, other.exponent)
    }
}

impl Eq for Quantity {}

/// A sum has the notation of its first term that is not zero.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if self.is_zero() {
            return other;
        }
        let finest_that_fits = self.magnitude().max(other.magnitude()).saturating_sub_unsigned(MAX_DIGITS);
        let scale = self.exponent.min(other.exponent).max(finest_that_fits);
        Self::scaled(self.in_units(scale).saturating_add(other.in_units(scale)), scale, self.notation)
    }
}

impl Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}
