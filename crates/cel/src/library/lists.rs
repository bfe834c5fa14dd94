//! Functions on a whole list, and on two lists as sets.

use std::cmp::Ordering;

use super::{Args, Got, Row, operators};
use crate::cost::Price::{Pairs, Traversal};
use crate::error::failure;
use crate::val::{List, Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    (
        ".isSorted(list(T)) bool for int uint double bool duration timestamp string bytes",
        Traversal,
        is_sorted,
    ),
    (".min(list(T)) T for int uint double bool duration timestamp string bytes", Traversal, min),
    (".max(list(T)) T for int uint double bool duration timestamp string bytes", Traversal, max),
    (".sum(list(int)) int", Traversal, |a| sum(a, Val::Int(0))),
    (".sum(list(uint)) uint", Traversal, |a| sum(a, Val::Uint(0))),
    (".sum(list(double)) double", Traversal, |a| sum(a, Val::Double(0.0))),
    (".sum(list(duration)) duration", Traversal, |a| sum(a, Val::Duration(0))),
    (".indexOf(list(A), A) int", Traversal, |a| place(&mut a.list(0)?.iter().enumerate(), a.get(1)?)),
    (".lastIndexOf(list(A), A) int", Traversal, |a| {
        place(&mut a.list(0)?.iter().enumerate().rev(), a.get(1)?)
    }),
    ("sets.contains(list(A), list(A)) bool", Pairs(1), |a| Ok(covers(a.list(0)?, a.list(1)?)?.into())),
    ("sets.equivalent(list(A), list(A)) bool", Pairs(2), are_equivalent),
    ("sets.intersects(list(A), list(A)) bool", Pairs(1), |a| {
        Ok(has_any(a.list(0)?, a.list(1)?, true)?.into())
    }),
];

fn is_sorted(args: Args<'_>) -> Outcome {
    let list = args.list(0)?;
    for (earlier, later) in list.iter().zip(list.iter().skip(1)) {
        if earlier?.compare(&later?) == Ok(Ordering::Greater) {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn min(args: Args<'_>) -> Outcome {
    extreme(args.list(0)?, "min", Ordering::Less)
}

fn max(args: Args<'_>) -> Outcome {
    extreme(args.list(0)?, "max", Ordering::Greater)
}

fn extreme(list: &List, name: &str, better: Ordering) -> Outcome {
    let best = list.iter().reduce(|best, item| {
        let (best, item) = (best?, item?);
        Ok(if item.compare(&best) == Ok(better) { item } else { best })
    });
    best.unwrap_or_else(|| Err(failure!("{name} called on empty list")))
}

fn sum(args: Args<'_>, zero: Val) -> Outcome {
    args.list(0)?.iter().try_fold(zero, |sum, item| operators::add(&sum, &item?))
}

fn place(items: &mut dyn Iterator<Item = (usize, Outcome)>, wanted: &Val) -> Outcome {
    for (place, item) in items {
        if item?.equals(wanted)? {
            return Ok(Val::Int(place as i64));
        }
    }
    Ok(Val::Int(-1))
}

/// Whether one of `items` is in the set, or whether one is not.
fn has_any(set: &List, items: &List, is_member: bool) -> Got<bool> {
    for item in items.iter() {
        if set.contains(&item?)? == is_member {
            return Ok(true);
        }
    }
    Ok(false)
}

fn covers(set: &List, subset: &List) -> Got<bool> {
    Ok(!has_any(set, subset, false)?)
}

fn are_equivalent(args: Args<'_>) -> Outcome {
    let (a, b) = (args.list(0)?, args.list(1)?);
    Ok((covers(a, b)? && covers(b, a)?).into())
}
