//! A set of paths into an object, held as a tree.

use std::fmt;

use crate::value::Ordered;
use crate::{Str, Value};

/// One step of a path. Steps sort as FieldsV1 lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Field(Str),
    /// The item of a keyed list that has this map's members.
    Key(Ordered<Value>),
    /// An item of a set.
    Item(Ordered<Value>),
    /// Only clients write these.
    Index(i64),
}

/// The paths that start at one place. A path can be in the set without its ancestors or descendants.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FieldSet {
    /// Whether the path to this place is itself in the set.
    pub(super) member: bool,
    /// Strictly ascending, and none is empty.
    children: Vec<(Step, FieldSet)>,
}

impl FieldSet {
    pub(super) const EMPTY: Self = Self { member: false, children: Vec::new() };
    pub(super) const MEMBER: Self = Self { member: true, children: Vec::new() };

    /// Takes children in any order, and unites those that have the same step.
    pub(super) fn new(member: bool, mut children: Vec<(Step, Self)>) -> Self {
        children.retain(|(_, child)| !child.is_empty());
        if children.is_sorted_by(|a, b| a.0 < b.0) {
            return Self { member, children };
        }
        children.sort_by(|a, b| a.0.cmp(&b.0));
        let mut united = Self { member, children: Vec::with_capacity(children.len()) };
        let mut children = children.into_iter().peekable();
        while let Some((step, first)) = children.next() {
            let mut same = Vec::new();
            while let Some((_, child)) = children.next_if(|(next, _)| *next == step) {
                same.push(child);
            }
            united.push(
                step,
                if same.is_empty() { first } else { Self::union(same.into_iter().chain([first])) },
            );
        }
        united
    }

    /// The set of one path of field names.
    pub(super) fn of(path: &[&str]) -> Self {
        path.iter()
            .rfold(Self::MEMBER, |rest, name| Self::new(false, vec![(Step::Field((*name).into()), rest)]))
    }

    /// Adds a child whose step follows all that are there.
    pub(super) fn push(&mut self, step: Step, child: Self) {
        debug_assert!(self.children.last().is_none_or(|(last, _)| *last < step));
        if !child.is_empty() {
            self.children.push((step, child));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(super) fn children(&self) -> &[(Step, Self)] {
        &self.children
    }

    pub(super) fn get(&self, step: &Step) -> Option<&Self> {
        let index = self.children.binary_search_by(|(candidate, _)| candidate.cmp(step)).ok()?;
        self.children.get(index).map(|(_, child)| child)
    }

    /// Edits each child, and drops those that end up empty.
    pub(super) fn edit_children(&mut self, mut edit: impl FnMut(&Step, &mut Self)) {
        self.children.retain_mut(|(step, child)| {
            edit(step, child);
            !child.is_empty()
        });
    }

    pub(super) fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        let (mut member, mut children) = (false, Vec::new());
        for mut set in sets {
            member |= set.member;
            children.append(&mut set.children);
        }
        Self::new(member, children)
    }

    pub(super) fn intersect(&mut self, other: &Self) {
        self.member &= other.member;
        self.edit_children(|step, child| match other.get(step) {
            Some(other) => child.intersect(other),
            None => *child = Self::EMPTY,
        });
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        self.member &= !other.member;
        if !other.children.is_empty() {
            self.edit_children(|step, child| {
                other.get(step).into_iter().for_each(|other| child.subtract(other))
            });
        }
    }

    /// Removes a path of field names, and everything below it.
    pub(super) fn cut(&mut self, path: &[&str]) {
        let Some((first, rest)) = path.split_first() else { return *self = Self::EMPTY };
        self.edit_children(|step, child| {
            if matches!(step, Step::Field(name) if name == first) {
                child.cut(rest);
            }
        });
    }

    /// The paths as messages spell them, until `room` bytes are used. At each place, those that end there
    /// come first.
    pub(super) fn spell(&self, prefix: &str, room: &mut usize) -> Vec<String> {
        let ends = self.children.iter().filter(|(_, child)| child.member).map(|(step, _)| (step, None));
        let branches = self.children.iter().filter(|(_, child)| !child.children.is_empty());
        let mut paths = Vec::new();
        for (step, branch) in ends.chain(branches.map(|(step, child)| (step, Some(child)))) {
            if *room == 0 {
                break;
            }
            let path = format!("{prefix}{step}");
            match branch {
                Some(branch) => paths.extend(branch.spell(&path, room)),
                None => {
                    *room = room.saturating_sub(path.len());
                    paths.push(path);
                }
            }
        }
        paths
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Key(Ordered(key)) => {
                let members = key.as_map().into_iter().flat_map(|key| key.iter());
                write!(
                    f,
                    "[{}]",
                    members.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
                )
            }
            Self::Item(Ordered(item)) => write!(f, "[={item}]"),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}
