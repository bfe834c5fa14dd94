//! Where in the declared types a value comes from, which is how an estimate learns its size.

use super::Size;
use crate::types::{Kind, RESERVED};
use crate::{Environment, Type};

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    /// A variable, or a field.
    Name(&'a str),
    /// An item of a list, or a value of a map.
    Element,
    Key,
    Index,
}

/// The first `length` steps in one of the [`Trails`]' buffers.
#[derive(Clone, Copy, Default)]
pub(super) struct Trail {
    buffer: usize,
    length: usize,
}

pub(super) struct Trails<'a> {
    environment: &'a Environment,
    buffers: Vec<Vec<Step<'a>>>,
}

impl<'a> Trails<'a> {
    pub(super) fn new(environment: &'a Environment) -> Self {
        Self { environment, buffers: Vec::new() }
    }

    /// Two extensions of one trail overwrite each other unless its length is a power of two, as Go's
    /// slices do in kube-apiserver. That changes the estimate of nested loops, and so what is accepted.
    pub(super) fn extend(&mut self, trail: Trail, step: Step<'a>) -> Trail {
        let mut buffer = trail.buffer;
        if trail.length == 0 || trail.length.is_power_of_two() {
            buffer = self.buffers.len();
            self.buffers.push(self.steps(trail).to_vec());
        }
        if let Some(steps) = self.buffers.get_mut(buffer) {
            match steps.get_mut(trail.length) {
                Some(slot) => *slot = step,
                None => steps.push(step),
            }
        }
        Trail { buffer, length: trail.length + 1 }
    }

    pub(super) fn size(&self, trail: Trail) -> Option<Size> {
        self.follow(trail).map(|found| Size::up_to(found.max_size))
    }

    pub(super) fn element_size(&self, trail: Trail) -> Option<Size> {
        Some(Size::up_to(self.follow(trail)?.element()?.max_size))
    }

    fn steps(&self, trail: Trail) -> &[Step<'a>] {
        self.buffers.get(trail.buffer).and_then(|steps| steps.get(..trail.length)).unwrap_or_default()
    }

    fn follow(&self, trail: Trail) -> Option<&'a Type> {
        let (first, rest) = self.steps(trail).split_first()?;
        let root = match (&self.environment.rule_scope, first) {
            // In a rule, every trail is taken to start at `self`: also one that starts at a literal's item.
            (Some(scope), _) => scope,
            (None, Step::Name(name)) => &self.environment.variables.iter().find(|it| it.0 == *name)?.1,
            (None, _) => return None,
        };
        rest.iter().try_fold(root, |outer, step| match (step, &outer.kind) {
            (Step::Element, _) => outer.element(),
            (Step::Key, Kind::Map(map)) => Some(&map[0]),
            (Step::Name(name), Kind::Object(fields)) if !RESERVED.contains(name) => {
                Some(fields.select(name)?.1)
            }
            // A device's attributes have one bound, whatever their names.
            (Step::Name(_), Kind::Map(map)) if map[1].is_any() => Some(&map[1]),
            _ => None,
        })
    }
}
