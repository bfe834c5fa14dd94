//! What is known so far about types that are still open, such as the item type of `[]`.

use std::cell::Cell;

use crate::Type;
use crate::types::Kind;

/// A few macros can double a type's size at each step, so every question has this many steps.
const MAX_STEPS: usize = 600;

#[derive(Default)]
pub(super) struct Inference {
    solutions: Vec<Option<Type>>,
    /// What the question in progress has overwritten.
    undo: Vec<(usize, Option<Type>)>,
    steps: Cell<usize>,
    has_given_up: Cell<bool>,
}

impl Inference {
    /// Opens `count` types, and gives the number of the first.
    pub(super) fn open(&mut self, count: usize) -> usize {
        let first = self.solutions.len();
        self.solutions.resize(first + count, None);
        first
    }

    pub(super) fn unknown(&mut self) -> Type {
        Type::of(Kind::Unknown(self.open(1)))
    }

    /// Whether some answer was a guess, because its type was too large.
    pub(super) fn has_given_up(&self) -> bool {
        self.has_given_up.get()
    }

    /// Whether each pair can be one type. Only if all can is anything learned.
    pub(super) fn agree<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t Type, &'t Type)>) -> bool {
        self.steps.set(0);
        self.undo.clear();
        let agrees = pairs.into_iter().all(|(given, wanted)| self.unify(given, wanted));
        while !agrees && let Some((number, earlier)) = self.undo.pop() {
            self.solutions[number] = earlier;
        }
        agrees
    }

    /// The type that two members of a literal have in common.
    pub(super) fn join(&mut self, earlier: Option<Type>, next: &Type) -> Type {
        match earlier {
            None => next.clone(),
            Some(earlier) if self.agree([(&earlier, next)]) => more_general(&earlier, next).clone(),
            Some(_) => Type::DYN,
        }
    }

    /// With all that is known filled in.
    pub(super) fn resolve(&self, open: &Type) -> Type {
        self.steps.set(0);
        self.substitute(open, false).unwrap_or_else(|| open.clone())
    }

    /// With all that is known filled in, and `dyn` for the rest.
    pub(super) fn close(&self, open: &Type) -> Type {
        self.steps.set(0);
        self.substitute(open, true).unwrap_or_else(|| open.clone())
    }

    fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.has_given_up.set(self.has_given_up.get() || self.steps.get() > MAX_STEPS);
        !self.has_given_up.get()
    }

    fn solution(&self, number: usize) -> Option<&Type> {
        self.solutions.get(number)?.as_ref()
    }

    /// `None` if nothing changes.
    fn substitute(&self, open: &Type, is_final: bool) -> Option<Type> {
        if !self.step() {
            return Some(Type::DYN);
        }
        if let Kind::Unknown(number) = open.kind {
            let Some(solution) = self.solution(number) else { return is_final.then_some(Type::DYN) };
            return self.substitute(solution, is_final).or_else(|| Some(solution.clone()));
        }
        let mut changes = [0, 1].map(|index| self.substitute(open.parameters().get(index)?, is_final));
        changes.iter().any(Option::is_some).then(|| {
            let mut changes = changes.iter_mut();
            open.map_parameters(|kept| changes.next().and_then(Option::take).unwrap_or_else(|| kept.clone()))
        })
    }

    fn unify(&mut self, given: &Type, wanted: &Type) -> bool {
        if !self.step() {
            return false;
        }
        match (&given.kind, &wanted.kind) {
            (Kind::Unknown(a), Kind::Unknown(b)) if a == b => true,
            (_, &Kind::Unknown(number)) if self.solution(number).is_some() || !self.occurs(number, given) => {
                self.solve(number, given)
            }
            (&Kind::Unknown(number), _) => self.solve(number, wanted),
            (_, Kind::Unknown(_)) => false,
            (Kind::Dyn | Kind::Any, _) | (_, Kind::Dyn | Kind::Any) | (Kind::Meta(_), Kind::Meta(_)) => true,
            (Kind::Null, other) | (other, Kind::Null) => matches!(
                other,
                Kind::Null
                    | Kind::Object(_)
                    | Kind::Optional(_)
                    | Kind::Library(_)
                    | Kind::Duration
                    | Kind::Timestamp
            ),
            _ => {
                given.has_same_head(wanted)
                    && given.parameters().iter().zip(wanted.parameters()).all(|(a, b)| self.unify(a, b))
            }
        }
    }

    /// An open type takes the most general of the types that it meets.
    fn solve(&mut self, number: usize, met: &Type) -> bool {
        let earlier = self.solution(number).cloned();
        let solution = match &earlier {
            Some(earlier) if !self.unify(met, earlier) => return false,
            Some(earlier) => more_general(met, earlier).clone(),
            None => met.clone(),
        };
        if self.occurs(number, &solution) {
            return earlier.is_some();
        }
        if let Some(slot) = self.solutions.get_mut(number) {
            self.undo.push((number, slot.replace(solution)));
        }
        true
    }

    fn occurs(&self, number: usize, within: &Type) -> bool {
        !self.step()
            || match within.kind {
                Kind::Unknown(other) => {
                    other == number || self.solution(other).is_some_and(|it| self.occurs(number, it))
                }
                _ => within.parameters().iter().any(|parameter| self.occurs(number, parameter)),
            }
    }
}

fn more_general<'t>(a: &'t Type, b: &'t Type) -> &'t Type {
    if covers(a, b) { a } else { b }
}

fn covers(a: &Type, b: &Type) -> bool {
    match (&a.kind, &b.kind) {
        (Kind::Dyn | Kind::Any | Kind::Unknown(_), _) | (Kind::Meta(_), Kind::Meta(_)) => true,
        _ => a.has_same_head(b) && a.parameters().iter().zip(b.parameters()).all(|(a, b)| covers(a, b)),
    }
}
