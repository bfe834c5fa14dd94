//! A word that stands for an entry's labels, by which a search passes over most entries unread.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use keelson_object::selector::{LabelSelector, Operator};

use crate::Attributes;

/// A Bloom filter of the labels. With eight of them, about one entry in thirty passes by chance.
#[derive(Clone, Copy)]
pub(crate) struct Sieve(u64);

impl Sieve {
    pub(crate) fn of(attributes: &Attributes) -> Self {
        Self(attributes.labels().fold(0, |bits, (key, value)| bits | bits_of(key, value)))
    }

    /// The labels that every match has.
    pub(crate) fn required_by(selector: &LabelSelector) -> Self {
        let required = selector.requirements().iter().map(|it| match (it.operator(), it.values()) {
            (Operator::Equals | Operator::DoubleEquals | Operator::In, [value]) => bits_of(it.key(), value),
            _ => 0,
        });
        Self(required.fold(0, |bits, more| bits | more))
    }

    pub(crate) fn may_have(self, required: Self) -> bool {
        self.0 & required.0 == required.0
    }
}

fn bits_of(key: &str, value: &str) -> u64 {
    let hash = FixedState::default().hash_one((key, value));
    (0..3).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63))
}
