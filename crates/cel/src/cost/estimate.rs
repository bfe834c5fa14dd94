//! The most that an expression can cost, from the size bounds of its variables.

use super::price::Operand;
use super::trail::{Step, Trail, Trails};
use super::{NEW_LIST, NEW_MAP, Overhead, Price, Size, total};
use crate::expr::{Binder, Expr, Fold, Loop, Node, Selection, Types};
use crate::library::Overload;
use crate::types::Kind;
use crate::{Environment, Type};

pub(crate) fn estimate(root: &Expr, types: &Types, environment: &Environment) -> u64 {
    Estimator { types, trails: Trails::new(environment), locals: Vec::new() }.expression(root).cost
}

/// What is known about an expression before it runs.
#[derive(Clone, Copy, Default)]
struct Estimate {
    cost: u64,
    size: Option<Size>,
    trail: Trail,
    /// Only for lists and maps that the expression itself builds.
    members: Option<Members>,
}

#[derive(Clone, Copy)]
struct Members {
    is_list: bool,
    key: Size,
    value: Size,
}

impl Estimate {
    fn costing(cost: u64) -> Self {
        Self { cost, ..Self::default() }
    }

    fn size(&self) -> Size {
        self.size.unwrap_or(Size::UNKNOWN)
    }

    fn members_with(&self, other: &Estimate) -> Option<Members> {
        let (a, b) = self.members.zip(other.members)?;
        Some(Members { key: a.key.union(b.key), value: a.value.union(b.value), ..a })
    }
}

struct Estimator<'a> {
    types: &'a Types,
    trails: Trails<'a>,
    locals: Vec<Estimate>,
}

impl<'a> Estimator<'a> {
    fn expression(&mut self, expr: &'a Expr) -> Estimate {
        let mut estimate = match &expr.node {
            Node::Constant(value) => {
                Estimate { size: Some(Size::exactly(value.size())), ..Estimate::default() }
            }
            Node::TypeName(name) => self.name(name),
            Node::Variable(variable) => self.name(&variable.0),
            Node::Local(place) => self.local(*place, expr),
            Node::Select(operand, field, selection) => self.select(operand, field, *selection),
            Node::List(items) => self.literal(true, items.iter().map(|(item, _)| (None, item)).collect()),
            Node::Map(entries) => self.literal(false, entries.iter().map(|(k, v, _)| (Some(k), v)).collect()),
            Node::Logic { terms, .. } => {
                Estimate::costing(total(terms.iter().map(|it| self.expression(it).cost)))
            }
            Node::OneOf(item, _) => Estimate::costing(self.expression(item).cost),
            Node::Conditional(parts) => self.conditional(parts),
            Node::Call(overloads, args) => self.call(overloads, args),
            Node::Loop(parts) => self.comprehension(parts),
            Node::Bind(binder, parts) => self.bind(*binder, parts),
        };
        estimate.size = estimate.size.or_else(|| self.declared_size(estimate.trail, expr));
        estimate
    }

    fn declared_size(&self, trail: Trail, expr: &Expr) -> Option<Size> {
        self.trails.size(trail).or_else(|| is_scalar(self.types.of(expr)).then_some(Size::exactly(1)))
    }

    fn name(&mut self, name: &'a str) -> Estimate {
        Estimate { trail: self.trails.extend(Trail::default(), Step::Name(name)), ..Estimate::costing(1) }
    }

    fn local(&self, place: usize, expr: &Expr) -> Estimate {
        let local = self.locals.get(place).copied().unwrap_or_default();
        Estimate { cost: 1, size: self.declared_size(local.trail, expr).or(local.size), ..local }
    }

    fn select(&mut self, operand: &'a Expr, field: &'a str, selection: Selection) -> Estimate {
        let Estimate { cost, trail, .. } = self.expression(operand);
        match selection {
            Selection::Presence => Estimate::costing(cost),
            Selection::Optional => Estimate::costing(cost.saturating_add(1)),
            Selection::Plain => {
                let is_typed = matches!(self.types.of(operand).kind, Kind::Map(_) | Kind::Object(_));
                let trail = self.trails.extend(trail, Step::Name(field));
                Estimate { trail, ..Estimate::costing(cost.saturating_add(is_typed.into())) }
            }
        }
    }

    fn literal(&mut self, is_list: bool, entries: Vec<(Option<&'a Expr>, &'a Expr)>) -> Estimate {
        let mut cost = if is_list { NEW_LIST } else { NEW_MAP };
        let none = Size { min: if entries.is_empty() { 0 } else { u64::MAX }, max: 0 };
        let mut members = Members { is_list, key: none, value: none };
        for (key, value) in &entries {
            let index = Estimate { size: Some(Size::exactly(1)), ..Estimate::default() };
            let (key, value) = (key.map_or(index, |key| self.expression(key)), self.expression(value));
            cost = total([cost, key.cost, value.cost]);
            members.key = members.key.union(key.size());
            members.value = members.value.union(value.size());
        }
        let size = Some(Size::exactly(entries.len() as u64));
        Estimate { size, members: Some(members), ..Estimate::costing(cost) }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> Estimate {
        let cost = self.expression(condition).cost;
        let (then, otherwise) = (self.expression(then), self.expression(otherwise));
        Estimate {
            size: Some(then.size().union(otherwise.size())),
            members: then.members_with(&otherwise),
            ..Estimate::costing(cost.saturating_add(then.cost.max(otherwise.cost)))
        }
    }

    fn call(&mut self, overloads: &[&Overload], args: &'a [Expr]) -> Estimate {
        // A receiver comes last, which matters because trails overwrite each other.
        let receivers = usize::from(overloads.iter().any(|overload| overload.is_method)).min(args.len());
        let mut estimates = Vec::with_capacity(args.len());
        for arg in args.iter().skip(receivers).chain(args.iter().take(receivers)) {
            estimates.push(self.expression(arg));
        }
        estimates.rotate_right(receivers);
        self.price(overloads, args, &estimates)
    }

    fn price(&mut self, overloads: &[&Overload], args: &[Expr], estimates: &[Estimate]) -> Estimate {
        let operands: Vec<_> = (args.iter().zip(estimates))
            .map(|(arg, estimate)| Operand {
                found: self.types.of(arg),
                size: estimate.size,
                element_size: self.trails.element_size(estimate.trail).unwrap_or(Size::UNKNOWN),
                constant: arg.constant(),
            })
            .collect();
        let [first, second] = [0, 1].map(|place| estimates.get(place).copied().unwrap_or_default());
        let mut result = Estimate::default();
        for overload in overloads {
            let (cost, size) = overload.price.estimate(&operands);
            result.cost = result.cost.max(cost);
            result.size = result.size.into_iter().chain(size).reduce(Size::union);
            match overload.price {
                Price::Element => {
                    result.size = first.members.map(|members| members.value);
                    result.trail = self.trails.extend(first.trail, Step::Element);
                }
                Price::Same => (result.size, result.members) = (first.size, first.members),
                Price::Concatenation | Price::Append => result.members = first.members_with(&second),
                _ => {}
            }
        }
        result.cost = result.cost.saturating_add(total(estimates.iter().map(|arg| arg.cost)));
        result
    }

    fn comprehension(&mut self, parts: &'a Loop) -> Estimate {
        let range = self.expression(&parts.range);
        let outer = self.locals.len();
        self.declare_loop_variables(parts, &range);
        let filter = parts.filter.as_ref().map_or(0, |filter| self.expression(filter).cost);
        let body = self.expression(&parts.body);
        self.locals.truncate(outer);

        // Read again, since the body may have overwritten the trail.
        let is_field = matches!(parts.range.node, Node::Select(..));
        let count =
            if is_field { self.trails.size(range.trail).unwrap_or(Size::UNKNOWN) } else { range.size() };
        let overhead = Overhead::of(parts.fold);
        let each = total([overhead.test, overhead.step, filter, body.cost]);
        let cost = total([range.cost, overhead.start, overhead.finish, count.max.saturating_mul(each)]);
        let items = Members { is_list: true, key: Size::exactly(1), value: Size::up_to(body.size().max) };
        let size = matches!(parts.fold, Fold::List | Fold::Values | Fold::Entries).then_some(count);
        Estimate { size, members: (parts.fold == Fold::List).then_some(items), ..Estimate::costing(cost) }
    }

    fn declare_loop_variables(&mut self, parts: &Loop, range: &Estimate) {
        let is_declared_list = matches!(self.types.of(&parts.range).kind, Kind::List(_));
        let is_list = range.members.map_or(is_declared_list, |members| members.is_list);
        let mut declare = |step, size| {
            self.locals.push(Estimate {
                trail: self.trails.extend(range.trail, step),
                size,
                ..Estimate::default()
            });
        };
        if parts.has_two_variables || !is_list {
            declare(if is_list { Step::Index } else { Step::Key }, range.members.map(|members| members.key));
        }
        if parts.has_two_variables || is_list {
            declare(Step::Element, range.members.map(|members| members.value));
        }
    }

    fn bind(&mut self, binder: Binder, [value, body]: &'a [Expr; 2]) -> Estimate {
        let value = self.expression(value);
        self.locals.push(if binder == Binder::Let { value } else { Estimate::default() });
        let body = self.expression(body);
        self.locals.pop();
        let cost = total([NEW_LIST, value.cost, body.cost]);
        match binder {
            Binder::Let => Estimate { cost, trail: Trail::default(), ..body },
            // These read the optional twice: to test it, and to open it.
            Binder::OptFlatMap => Estimate::costing(total([cost, value.cost, 2])),
            Binder::OptMap => Estimate::costing(total([cost, value.cost, 3])),
        }
    }
}

fn is_scalar(found: &Type) -> bool {
    match &found.kind {
        Kind::Optional(inner) => is_scalar(inner),
        kind => matches!(
            kind,
            Kind::Bool | Kind::Int | Kind::Uint | Kind::Double | Kind::Duration | Kind::Timestamp
        ),
    }
}
