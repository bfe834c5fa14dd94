//! Sets of completion indexes, written as in `1,3-5,7`.

use std::ops::RangeInclusive;

/// How many indexes there are. They must rise, and stay below `completions`.
pub(super) fn count(text: &str, completions: i64) -> Result<i64, String> {
    let (mut total, mut next) = (0, 0);
    for part in parts(text) {
        let Some(run) = run(part, completions).filter(|run| *run.start() >= next) else {
            return Err(format!(
                "must list indexes and ranges in rising order, all below {completions} (completions), but has {part:?}"
            ));
        };
        next = run.end() + 1;
        total += next - run.start();
    }
    Ok(total)
}

/// The lowest index that is in both sets. Malformed parts are skipped.
pub(super) fn first_shared(a: &str, b: &str, completions: i64) -> Option<i64> {
    let [mut a, mut b] =
        [a, b].map(|text| parts(text).filter_map(move |part| run(part, completions)).peekable());
    loop {
        let (left, right) = (a.peek()?, b.peek()?);
        let start = *left.start().max(right.start());
        if left.contains(&start) && right.contains(&start) {
            return Some(start);
        }
        let behind = if left.start() <= right.start() { &mut a } else { &mut b };
        behind.next();
    }
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(move |_| !text.is_empty())
}

fn run(part: &str, completions: i64) -> Option<RangeInclusive<i64>> {
    let index = |text: &str| text.parse().ok().filter(|index| (0..completions).contains(index));
    match part.split_once('-') {
        Some((first, last)) => Some(index(first)?..=index(last)?).filter(|run| run.start() < run.end()),
        None => index(part).map(|only| only..=only),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting() {
        for (text, expected) in [("", Some(0)), ("0", Some(1)), ("1,3-5,9", Some(5))] {
            assert_eq!(count(text, 10).ok(), expected, "{text:?}");
        }
        for text in ["10", "1,1", "2,1", "1-1", "1-3,3", "1-2-3", "-1", "1,", "a"] {
            assert!(count(text, 10).is_err(), "{text:?}");
        }
    }

    #[test]
    fn overlap() {
        assert_eq!(first_shared("0,2-4,8", "1,5-7", 10), None);
        assert_eq!(first_shared("0,2-6", "1,x,5-7", 10), Some(5));
        assert_eq!(first_shared("", "1", 10), None);
    }
}
