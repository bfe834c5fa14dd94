//! Running a checked tree, and counting its cost as Kubernetes does.

use std::collections::BTreeMap;

use keelson_object::Str;
use smallvec::SmallVec;

use crate::cost::{NEW_LIST, NEW_MAP, Overhead, Price};
use crate::error::failure;
use crate::expr::{Binder, Expr, Fold, Loop, Node, Selection};
use crate::library::{Args, Extension, Overload, names};
use crate::types::Kind;
use crate::val::{Bulk, Key, Outcome, Val};
use crate::{AccessCheck, Bindings, Budget, EvalError, Type, ration, visits};

/// One expression is at most half as deep. Only a chain of definitions gets here.
const MAX_DEPTH: usize = 502;
const ITERATIONS_BETWEEN_CLOCK_READS: u32 = 256;

pub(crate) fn run(root: &Expr, bindings: &Bindings<'_>, budget: &mut Budget) -> Outcome {
    let outcome;
    (outcome, budget.visits) = visits::within(budget.visits, || run_below(0, root, bindings, budget));
    if budget.visits == 0 { Err(EvalError::OutOfBudget) } else { outcome }
}

fn run_below(depth: usize, root: &Expr, bindings: &Bindings<'_>, budget: &mut Budget) -> Outcome {
    let mut machine = Machine { bindings, budget, locals: Vec::new(), cost: 0, depth, iterations: 0 };
    let outcome = machine.evaluate(root);
    let cost = machine.cost;
    budget.spend(cost).and(outcome)
}

struct Machine<'a, 'b> {
    bindings: &'a Bindings<'b>,
    budget: &'a mut Budget,
    locals: Vec<Val>,
    cost: u64,
    depth: usize,
    iterations: u32,
}

/// What a comprehension has gathered so far.
#[derive(Default)]
struct Gathered {
    matches: u64,
    /// The first error, which a deciding item may yet overrule.
    error: Option<EvalError>,
    items: Vec<Val>,
    entries: BTreeMap<Key, (Val, Val)>,
    bulk: Bulk,
}

impl Machine<'_, '_> {
    fn charge(&mut self, cost: u64) -> Result<(), EvalError> {
        ration::draw(cost)?;
        self.cost = self.cost.saturating_add(cost);
        if self.cost > Budget::PER_CALL { Err(EvalError::CallLimit) } else { Ok(()) }
    }

    /// A chain of fields and indexes costs one for each link, and one as a whole.
    fn evaluate(&mut self, expr: &Expr) -> Outcome {
        let is_chain = match &expr.node {
            Node::Variable(_) | Node::Local(_) => true,
            Node::Select(.., selection) => *selection != Selection::Presence,
            Node::Call(overloads, _) => is_index(overloads),
            _ => false,
        };
        self.charge(is_chain.into())?;
        self.link(expr)
    }

    /// Evaluates part of a larger chain, or a branch of a conditional.
    fn link(&mut self, expr: &Expr) -> Outcome {
        if self.depth >= MAX_DEPTH {
            return Err(failure!("variables refer to each other more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let outcome = match &expr.node {
            Node::Constant(value) => Ok(value.clone()),
            Node::TypeName(name) => Ok(Val::Type(name)),
            Node::Variable(variable) => self.variable(&variable.0, &variable.1),
            Node::Local(place) => self.locals.get(*place).cloned().ok_or(EvalError::NoSuchOverload),
            Node::Select(operand, field, selection) => self.select(operand, field, *selection),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Logic { decisive, terms } => self.logic(*decisive, terms),
            Node::Conditional(parts) => self.conditional(parts),
            Node::Call(overloads, args) => self.call(overloads, args),
            Node::OneOf(item, keys) => self.evaluate(item).map(|item| keys.contains(&Key::of(&item)).into()),
            Node::Loop(parts) => self.comprehension(parts),
            Node::Bind(binder, parts) => self.bind(*binder, parts),
        };
        self.depth -= 1;
        outcome
    }

    fn variable(&self, name: &str, declared: &Type) -> Outcome {
        match (self.bindings.get(name), &declared.kind, self.bindings.authorizer) {
            (Some(value), ..) => Val::read(value, &declared.kind),
            (None, Kind::Optional(_), _) => Ok(Val::Optional(None)),
            (None, Kind::Library(names::AUTHORIZER), Some(_)) => {
                Ok(Extension::Check(names::AUTHORIZER, AccessCheck::default()).into())
            }
            (None, Kind::Library(names::RESOURCE_CHECK), Some(authorizer)) => {
                Ok(Extension::Check(names::RESOURCE_CHECK, authorizer.request_resource()).into())
            }
            _ => Err(failure!("no such attribute(s): {name}")),
        }
    }

    fn select(&mut self, operand: &Expr, field: &Str, selection: Selection) -> Outcome {
        let (found, is_in_optional) = match &operand.node {
            Node::Variable(variable) if variable.0 == names::DEFINITIONS => (self.definition(field), false),
            _ => {
                let holder = self.link(operand)?;
                (holder.field(field), matches!(holder, Val::Optional(_)))
            }
        };
        let is_optional = is_in_optional || selection == Selection::Optional;
        self.charge(u64::from(!(is_optional && matches!(found, Ok(None)))))?;
        match found? {
            found if selection == Selection::Presence => Ok(found.is_some().into()),
            found if is_optional => Ok(Val::optional(found)),
            found => found.ok_or_else(|| failure!("no such key: {field}")),
        }
    }

    fn definition(&mut self, name: &str) -> Result<Option<Val>, EvalError> {
        let bindings = self.bindings;
        let Some((definition, kept)) = bindings.definitions.iter().rfind(|(it, _)| it.name == name) else {
            return Ok(None);
        };
        let outcome = match kept.get() {
            Some(outcome) => outcome,
            None => match run_below(self.depth, &definition.program.root, bindings, self.budget) {
                Err(EvalError::OutOfBudget) => return Err(EvalError::OutOfBudget),
                outcome => kept.get_or_init(|| {
                    outcome
                        .map_err(|error| failure!("composited variable {name:?} fails to evaluate: {error}"))
                }),
            },
        };
        outcome.clone().map(Some)
    }

    /// An item or value of a literal. `None` leaves it out.
    fn member(
        &mut self,
        member: &Expr,
        is_optional: bool,
        bulk: &mut Bulk,
    ) -> Result<Option<Val>, EvalError> {
        let value = self.evaluate(member)?;
        bulk.add(&value)?;
        if is_optional { Ok(value.as_optional()?.cloned()) } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &[(Expr, bool)]) -> Outcome {
        let (mut values, mut bulk) = (Vec::with_capacity(items.len()), Bulk::default());
        for (item, is_optional) in items {
            values.extend(self.member(item, *is_optional, &mut bulk)?);
        }
        self.charge(NEW_LIST).map(|()| Val::list(values))
    }

    fn map(&mut self, entries: &[(Expr, Expr, bool)]) -> Outcome {
        let (mut pairs, mut bulk) = (Vec::with_capacity(entries.len()), Bulk::default());
        for (key, value, is_optional) in entries {
            let key = self.member(key, false, &mut bulk)?;
            pairs.extend(key.zip(self.member(value, *is_optional, &mut bulk)?));
        }
        self.charge(NEW_MAP).map(|()| Val::map(pairs))
    }

    fn test(&mut self, condition: &Expr) -> Result<bool, EvalError> {
        self.evaluate(condition)?.bool()
    }

    /// Whether a term has the deciding value. An error is kept, since a later term may overrule it.
    fn decides(
        &mut self,
        term: &Expr,
        decisive: bool,
        kept: &mut Option<EvalError>,
    ) -> Result<bool, EvalError> {
        match self.test(term) {
            Err(error) if !error.is_fatal() => {
                kept.get_or_insert(error);
                Ok(false)
            }
            outcome => Ok(outcome? == decisive),
        }
    }

    fn logic(&mut self, decisive: bool, terms: &[Expr]) -> Outcome {
        let mut error = None;
        for term in terms {
            if self.decides(term, decisive, &mut error)? {
                return Ok(decisive.into());
            }
        }
        error.map_or(Ok((!decisive).into()), Err)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Outcome {
        let branch = if self.test(condition)? { then } else { otherwise };
        self.link(branch)
    }

    /// One implementation serves all overloads of an index. A miss in an optional chain is free.
    fn index(&mut self, overload: &Overload, holder: &Expr, key: &Expr) -> Outcome {
        let values = [self.link(holder)?, self.link(key)?];
        let found = (overload.run)(Args { values: &values, authorizer: None });
        self.charge(u64::from(!matches!(found, Ok(Val::Optional(None))))).and(found)
    }

    fn call(&mut self, overloads: &[&'static Overload], args: &[Expr]) -> Outcome {
        if let ([overload, ..], [holder, key]) = (overloads, args)
            && is_index(overloads)
        {
            return self.index(overload, holder, key);
        }
        let is_fallback = overloads.iter().any(|overload| overload.price == Price::Fallback);
        let mut values = SmallVec::<[Val; 3]>::new();
        for arg in args {
            values.push(match values.first() {
                Some(Val::Optional(Some(_))) if is_fallback => Ok(Val::Null),
                _ => self.evaluate(arg),
            }?);
        }
        self.apply(overloads, &values)
    }

    fn apply(&mut self, overloads: &[&'static Overload], values: &[Val]) -> Outcome {
        let overload = Overload::choose(overloads, values).or_else(|error| self.charge(1).and(Err(error)))?;
        // Some functions cost one, however long a text they are given.
        ration::draw_for_bytes(values.iter().map(Val::bytes).sum())?;
        let run = |machine: &Self| (overload.run)(Args { values, authorizer: machine.bindings.authorizer });
        // A call that the limit does not cover is not made, unless only its result tells the cost.
        let early = (overload.price == Price::Join).then(|| run(self)).transpose()?;
        self.charge(overload.price.charge(overloads.len() == 1, values, early.as_ref()))?;
        let result = early.map_or_else(|| run(self), Ok)?;
        Bulk::default().add(&result).map(|()| result)
    }

    fn comprehension(&mut self, parts: &Loop) -> Outcome {
        let range = self.evaluate(&parts.range)?;
        let overhead = Overhead::of(parts.fold);
        let (outer, mut gathered) = (self.locals.len(), Gathered::default());
        for place in 0..range.length()? {
            self.charge(overhead.test)?;
            if gathered.matches > 0 && parts.fold != Fold::ExistsOne {
                break;
            }
            let outcome = (self.enter(&range, place, parts.has_two_variables))
                .and_then(|()| self.gather(parts, outer, overhead.step, &mut gathered));
            self.locals.truncate(outer);
            outcome?;
        }
        self.charge(overhead.finish).and_then(|()| gathered.finish(parts.fold))
    }

    /// Gives a loop's variables their values for one item or entry.
    fn enter(&mut self, range: &Val, place: usize, has_two_variables: bool) -> Result<(), EvalError> {
        ration::draw(1)?;
        self.iterations = self.iterations.wrapping_add(1);
        if self.iterations.is_multiple_of(ITERATIONS_BETWEEN_CLOCK_READS) {
            self.budget.check_time()?;
        }
        match (range, has_two_variables) {
            (Val::List(list), false) => self.locals.push(list.at(place)?),
            (Val::List(list), true) => self.locals.extend([Val::Int(place as i64), list.at(place)?]),
            (_, false) => self.locals.push(range.as_map()?.key_at(place)?),
            (_, true) => self.locals.extend(<[Val; 2]>::from(range.as_map()?.at(place)?)),
        }
        Ok(())
    }

    fn gather(
        &mut self,
        parts: &Loop,
        outer: usize,
        step: u64,
        gathered: &mut Gathered,
    ) -> Result<(), EvalError> {
        if let Some(filter) = &parts.filter
            && !self.test(filter)?
        {
            return Ok(());
        }
        match parts.fold {
            Fold::All | Fold::Exists => {
                gathered.matches +=
                    u64::from(self.decides(&parts.body, parts.fold == Fold::Exists, &mut gathered.error)?);
            }
            Fold::ExistsOne if self.test(&parts.body)? => gathered.matches += 1,
            Fold::ExistsOne => return Ok(()),
            fold => {
                let value = self.evaluate(&parts.body)?;
                gathered.take(fold, self.locals.get(outer), value)?;
            }
        }
        self.charge(step)
    }

    fn bind(&mut self, binder: Binder, [value, body]: &[Expr; 2]) -> Outcome {
        let before = self.cost;
        let mut value = self.evaluate(value)?;
        if binder != Binder::Let {
            // The language defines these as a test of the optional, and then a second read of it.
            let Some(inner) = value.as_optional()?.cloned() else { return self.charge(2).map(|()| value) };
            self.charge(self.cost - before + 2 + u64::from(binder == Binder::OptMap))?;
            value = inner;
        }
        self.locals.push(value);
        let outcome = self.evaluate(body);
        self.locals.pop();
        if binder == Binder::OptMap { outcome.map(|result| Val::optional(Some(result))) } else { outcome }
    }
}

fn is_index(overloads: &[&Overload]) -> bool {
    overloads.first().is_some_and(|overload| overload.name.starts_with("_["))
}

impl Gathered {
    fn take(&mut self, fold: Fold, key: Option<&Val>, value: Val) -> Result<(), EvalError> {
        self.bulk.add(&value)?;
        match (fold, key) {
            (Fold::Values, Some(key)) => self.insert((key.clone(), value)),
            (Fold::Entries, _) => value.as_map()?.iter().try_for_each(|entry| self.insert(entry?)),
            _ => {
                self.items.push(value);
                Ok(())
            }
        }
    }

    fn insert(&mut self, entry: (Val, Val)) -> Result<(), EvalError> {
        match self.entries.insert(Key::of(&entry.0), entry) {
            Some((key, _)) => Err(failure!("insert failed: key {key} already exists")),
            None => Ok(()),
        }
    }

    fn finish(self, fold: Fold) -> Outcome {
        match fold {
            Fold::All | Fold::Exists if self.matches > 0 => Ok((fold == Fold::Exists).into()),
            Fold::All | Fold::Exists => self.error.map_or(Ok((fold == Fold::All).into()), Err),
            Fold::ExistsOne => Ok((self.matches == 1).into()),
            Fold::List => Ok(Val::list(self.items)),
            Fold::Values | Fold::Entries => Ok(Val::map(self.entries.into_values().collect())),
        }
    }
}
