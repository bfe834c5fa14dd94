//! Resource quantities, such as `500m` and `2Gi`.

use keelson_object::Quantity;

use super::{Args, Extension, Got, Row};
use crate::cost::Price::{Parse, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("quantity(string) Quantity", Parse(1), parse),
    ("isQuantity(string) bool", Parse(1), |a| Ok(Quantity::parse(a.str(0)?).is_ok().into())),
    ("sign(Quantity) int", Unit, |a| Ok(Val::Int(amount(a, 0)?.sign().into()))),
    (".isGreaterThan(Quantity, Quantity) bool", Unit, |a| Ok((amount(a, 0)? > amount(a, 1)?).into())),
    (".isLessThan(Quantity, Quantity) bool", Unit, |a| Ok((amount(a, 0)? < amount(a, 1)?).into())),
    (".compareTo(Quantity, Quantity) int", Unit, |a| Ok(Val::Int(amount(a, 0)?.cmp(&amount(a, 1)?) as i64))),
    (".asApproximateFloat(Quantity) double", Unit, |a| Ok(Val::Double(amount(a, 0)?.to_f64()))),
    (".isInteger(Quantity) bool", Unit, |a| Ok(integer(a)?.is_some().into())),
    (".asInteger(Quantity) int", Unit, |a| {
        integer(a)?.ok_or_else(|| failure!("cannot convert value to integer"))
    }),
    (".add(Quantity, T) Quantity for Quantity int", Unit, |a| combine(a, |x, y| x + y)),
    (".sub(Quantity, T) Quantity for Quantity int", Unit, |a| combine(a, |x, y| x - y)),
];

fn parse(args: Args<'_>) -> Outcome {
    let text = args.str(0)?;
    let quantity = Quantity::parse(text).map_err(|cause| failure!("{text:?}: {cause}"))?;
    Ok(Extension::Quantity(quantity, is_spelled_as_integer(text)).into())
}

/// Kubernetes converts a quantity to an integer only if its last digit is worth at least one, and it is
/// short enough to be sure to fit. So `1.5k` is an integer, and `1000m`, `1.5Gi` and `1Pi` are not.
fn is_spelled_as_integer(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']).trim_start_matches('0');
    let (number, suffix) = unsigned.split_at(unsigned.find(char::is_alphabetic).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.len().max(1) + fraction.len();
    let thousands = |prefixes: &str| suffix.chars().next().and_then(|it| prefixes.find(it)).map(|it| it + 1);
    if suffix.ends_with('i') {
        return fraction.is_empty() && thousands("KMGTPE").is_some_and(|it| digits + 3 * it < 15);
    }
    let power = match suffix.get(1..).map(str::parse::<i64>) {
        None => Some(0),
        Some(Ok(exponent)) => usize::try_from(exponent).ok(),
        Some(Err(_)) => thousands("kMGTPE").map(|it| 3 * it),
    };
    digits <= 18 && power.is_some_and(|power| power >= fraction.len())
}

fn operand(args: Args<'_>, place: usize) -> Got<(Quantity, bool)> {
    let quantity = args.extension(place, |it| {
        if let Extension::Quantity(q, is_int) = it { Some((*q, *is_int)) } else { None }
    });
    quantity.or_else(|_| Ok((args.int(place)?.into(), true)))
}

fn amount(args: Args<'_>, place: usize) -> Got<Quantity> {
    Ok(operand(args, place)?.0)
}

fn integer(args: Args<'_>) -> Got<Option<Val>> {
    let (quantity, is_integer) = operand(args, 0)?;
    Ok((is_integer && quantity == quantity.value().into()).then(|| Val::Int(quantity.value())))
}

fn combine(args: Args<'_>, operation: fn(Quantity, Quantity) -> Quantity) -> Outcome {
    let (a, b) = (operand(args, 0)?, operand(args, 1)?);
    let is_integer = [a, b].iter().all(|(quantity, is_integer)| *is_integer || quantity.is_zero());
    Ok(Extension::Quantity(operation(a.0, b.0), is_integer).into())
}
