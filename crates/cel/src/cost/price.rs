//! How a function's cost follows from its arguments.

use super::{Size, total};
use crate::library::names;
use crate::types::Kind;
use crate::val::Val;
use crate::{Type, visits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Price {
    Unit,
    /// One, and the result is the argument.
    Same,
    /// One, and the result is an item of a list or a value of a map.
    Element,
    /// One to estimate, and nothing to run.
    Fallback,
    Equality,
    /// A scan of the shorter argument.
    Comparison,
    /// A scan of both arguments.
    Concatenation,
    /// One, and the result is as long as both lists.
    Append,
    /// One for each item of the second argument.
    Membership,
    /// `startsWith` and `endsWith`.
    Affix,
    Substring,
    Match,
    /// From a string to its bytes.
    Encode,
    Decode,
    Quote,
    Template,
    /// So many times one for each pair of items.
    Pairs(u64),
    /// So many scans of the first argument.
    Parse(u64),
    /// A scan, and the result is no longer than the first argument.
    Reshape,
    /// A match whose result is part of the text.
    Search,
    Replace,
    Split,
    Join,
    /// One visit to all that the first argument holds.
    Traversal,
    /// Whether a range holds an address or a range, which may have to be parsed.
    Containment {
        of_range: bool,
        of_text: bool,
    },
    /// A match against a named format.
    Validation,
    Selector,
    Authorization,
}

/// What an estimate knows about an argument.
pub(super) struct Operand<'a> {
    pub(super) found: &'a Type,
    pub(super) size: Option<Size>,
    pub(super) element_size: Size,
    pub(super) constant: Option<&'a Val>,
}

const AUTHORIZATION: u64 = 350_000;

impl Price {
    /// The most that a call can cost, and the size of its result if that is known.
    pub(super) fn estimate(self, operands: &[Operand<'_>]) -> (u64, Option<Size>) {
        let [a, b, c] =
            [0, 1, 2].map(|place| operands.get(place).and_then(|it| it.size).unwrap_or(Size::UNKNOWN));
        let item = operands.first().and_then(|it| Some((it.found.parameters().first()?, it.element_size)));
        let size = match self {
            Self::Concatenation | Self::Append => Some(a.plus(b)),
            Self::Encode => Some(Size { max: a.max.wrapping_mul(4), ..a }),
            Self::Decode => Some(Size { min: a.min / 4, ..a }),
            Self::Quote => {
                Some(Size { min: a.min.saturating_add(2), max: a.max.wrapping_mul(2).wrapping_add(2) })
            }
            Self::Reshape => Some(a),
            Self::Search => Some(Size::up_to(a.max)),
            Self::Replace => Some(replaced_size(a, b, c)),
            Self::Split => match operands.get(2).and_then(|limit| limit.constant) {
                Some(Val::Int(limit)) => Some(Size::up_to(limit.cast_unsigned())),
                _ => Some(Size::up_to(a.max)),
            },
            Self::Join => {
                let separator = if operands.len() > 1 { b } else { Size::exactly(0) };
                let items = item.map_or(Size::exactly(0), |(_, size)| a.times(size));
                Some(items.plus(separator.times(a.map(|count| count.saturating_sub(1)))))
            }
            _ => None,
        };
        let cost = match self {
            Self::Fallback => 1,
            Self::Equality => library_equality(operands).unwrap_or_else(|| self.on_sizes(a.max, b.max)),
            Self::Affix => scan(b.max),
            Self::Join => scan(size.map_or(0, |size| size.max)),
            Self::Traversal => match item {
                Some((Type { kind: Kind::String | Kind::Bytes, .. }, size)) => {
                    a.max.saturating_mul(scan(size.max) + 1)
                }
                Some(_) => a.max,
                None => scan(a.max),
            },
            Self::Containment { .. } => self.on_sizes(16, b.max),
            Self::Validation => scaled(scan(b.max), 32.0),
            _ => self.on_sizes(a.max, b.max),
        };
        (cost, size)
    }

    /// What a call cost. Where types left its overload open, only Kubernetes' own functions cost more
    /// than one.
    pub(crate) fn charge(self, is_overload_known: bool, args: &[Val], result: Option<&Val>) -> u64 {
        let size = |place: usize| args.get(place).map_or(1, Val::size);
        match (self, args) {
            (Self::Unit | Self::Same | Self::Element | Self::Append, _) => 1,
            (Self::Comparison | Self::Concatenation | Self::Membership | Self::Encode | Self::Decode, _)
                if !is_overload_known =>
            {
                1
            }
            (Self::Equality, [Val::Extension(_), _]) => 1,
            (Self::Equality | Self::Comparison, [Val::Str(a), Val::Str(b)]) => {
                scan(a.chars().zip(b.chars()).count() as u64)
            }
            (Self::Join, _) => scaled(result.map_or(1, Val::size), 0.2),
            (Self::Traversal, [whole, ..]) => traversal(whole),
            (Self::Validation, _) => Self::Match.on_sizes(size(1), size(0)),
            _ => self.on_sizes(size(0), size(1)),
        }
    }

    /// The cost for arguments of these sizes, where estimating and running agree on it.
    fn on_sizes(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Unit | Self::Same | Self::Element | Self::Append => 1,
            Self::Fallback => 0,
            Self::Equality | Self::Comparison => scan(a.min(b)),
            Self::Concatenation => scan(a.saturating_add(b)),
            Self::Membership => scaled(b, 1.0),
            Self::Substring => scan(a).saturating_mul(scan(b)),
            Self::Match | Self::Search | Self::Validation => {
                scan(a.saturating_add(1)).saturating_mul(scaled(b, 0.25))
            }
            Self::Affix | Self::Encode | Self::Decode | Self::Quote | Self::Template => scan(a),
            Self::Reshape | Self::Traversal | Self::Join => scan(a),
            Self::Replace | Self::Split => scaled(a, 0.2),
            Self::Parse(scans) => scaled(a, 0.1 * scans as f64),
            Self::Pairs(times) => scaled(a.saturating_mul(b), times as f64).saturating_add(1),
            Self::Containment { of_range, of_text } => total([
                scan(a.saturating_mul(2)),
                if of_range { scan(a) + 1 } else { 0 },
                if of_text { scan(b) } else { 0 },
            ]),
            // A list, with a list and an object for every two characters.
            Self::Selector => total([10, scan(b), scaled(scaled(b, 0.5), 50.0)]),
            Self::Authorization => AUTHORIZATION,
        }
    }
}

/// Rounded up in floating point, as kube-apiserver does, and saturating.
fn scaled(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

fn scan(size: u64) -> u64 {
    scaled(size, 0.1)
}

fn library_equality(operands: &[Operand<'_>]) -> Option<u64> {
    let [left, right] = operands else { return None };
    let Kind::Library(name) = left.found.kind else { return None };
    left.found.has_same_head(right.found).then(|| match name {
        names::FORMAT => scan(64),
        names::URL => scan(right.size.map_or(1, |size| size.max)),
        _ => 1,
    })
}

fn replaced_size(text: Size, old: Size, new: Size) -> Size {
    let bound = |text: u64, old: u64, new: u64, leaves_text_alone: bool| match old {
        0 => text.saturating_add(1).saturating_mul(new).saturating_add(text),
        _ if leaves_text_alone => text,
        _ => ((text as f64 / old as f64).ceil() as u64).saturating_mul(new),
    };
    Size {
        min: bound(text.min, old.max, new.min, old.max <= new.min),
        max: bound(text.max, old.min, new.max, new.max <= old.min),
    }
}

fn traversal(whole: &Val) -> u64 {
    match whole {
        _ if visits::count(1).is_err() => u64::MAX,
        Val::Str(_) | Val::Bytes(_) => (whole.bytes() as f64 * 0.1) as u64,
        Val::List(list) => total(list.iter().flatten().map(|item| traversal(&item))),
        Val::Map(map) => {
            total(map.iter().flatten().flat_map(|(key, value)| [traversal(&key), traversal(&value)]))
        }
        _ => 1,
    }
}
