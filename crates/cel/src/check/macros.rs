//! Calls that are really syntax: `has`, the comprehensions, and the macros that bind a variable.

use super::{Checker, Typed};
use crate::error::{Refusal, refuse};
use crate::expr::{Binder, Expr, Fold, Loop, Node, Selection};
use crate::library::history::TWO_VARIABLES;
use crate::syntax::{Shape, Tree};
use crate::types::Kind;
use crate::{Addition, Type};

/// A comprehension's arguments.
struct Parts<'t, 'a> {
    range: &'t Tree<'a>,
    first: &'t Tree<'a>,
    second: Option<&'t Tree<'a>>,
    filter: Option<&'t Tree<'a>>,
    body: &'t Tree<'a>,
}

impl<'t, 'a> Parts<'t, 'a> {
    fn of(name: &str, args: &'t [Tree<'a>]) -> Option<(Fold, Self)> {
        let [range, first, rest @ ..] = args else { return None };
        let fold = match name {
            "all" => Fold::All,
            "exists" => Fold::Exists,
            "exists_one" | "existsOne" => Fold::ExistsOne,
            "filter" | "map" | "transformList" => Fold::List,
            "transformMap" => Fold::Values,
            "transformMapEntry" => Fold::Entries,
            _ => return None,
        };
        let is_transform = name.starts_with("transform");
        let (second, filter, body) = match (name, rest) {
            ("filter", [filter]) => (None, Some(filter), first),
            ("filter", _) => return None,
            ("map", [filter, body]) => (None, Some(filter), body),
            (_, [body]) if !is_transform && name != "existsOne" => (None, None, body),
            (_, [second, body]) => (Some(second), None, body),
            (_, [second, filter, body]) if is_transform => (Some(second), Some(filter), body),
            _ => return None,
        };
        Some((fold, Self { range, first, second, filter, body }))
    }
}

impl<'a> Checker<'a> {
    /// `None` if no macro has this name and number of arguments.
    pub(super) fn expand_macro(&mut self, name: &str, is_method: bool, args: &[Tree<'a>]) -> Option<Typed> {
        Some(match (is_method, name, args) {
            (false, "has", [selected]) => self.presence(selected),
            (false, ..) => return None,
            (_, "optMap", [value, name, body]) => self.bind(Binder::OptMap, name, value, body),
            (_, "optFlatMap", [value, name, body]) => self.bind(Binder::OptFlatMap, name, value, body),
            (_, "bind", [cel, name, value, body]) if self.environment.has_bind && cel.spells("cel") => {
                self.bind(Binder::Let, name, value, body)
            }
            _ => {
                let (fold, parts) = Parts::of(name, args)?;
                self.expression(parts.range).and_then(|range| self.comprehension(fold, range, &parts))
            }
        })
    }

    fn presence(&mut self, selected: &Tree<'a>) -> Typed {
        let Shape::Select { operand, field, is_optional: false } = &selected.shape else {
            return refuse(selected.at, "invalid argument to has() macro");
        };
        self.expression(operand)
            .and_then(|operand| self.select(selected.at, operand, field, Selection::Presence))
    }

    fn declare(&mut self, variable: &Tree<'a>, found: Type) -> Result<(), Refusal> {
        let Some(name) = variable.as_name() else {
            return refuse(variable.at, "argument must be a simple name");
        };
        if name == "__result__" {
            return refuse(variable.at, "this name is reserved for a comprehension's result");
        }
        self.locals.push((name, found));
        Ok(())
    }

    fn comprehension(&mut self, fold: Fold, range: Expr, parts: &Parts<'_, 'a>) -> Typed {
        let outer = self.locals.len();
        let key = self.declare_loop_variables(&range, parts)?;
        let filter = parts.filter.map(|filter| self.condition(filter)).transpose()?;
        let body = self.expression(parts.body)?;
        self.locals.truncate(outer);
        let result = self.loop_result(fold, key, &body)?;
        let has_two_variables = parts.second.is_some();
        if has_two_variables {
            self.note(Addition::named(TWO_VARIABLES));
        }
        Ok((Node::Loop(Box::new(Loop { fold, range, has_two_variables, filter, body })), result))
    }

    /// Gives the type of the range's indexes or keys.
    fn declare_loop_variables(&mut self, range: &Expr, parts: &Parts<'_, 'a>) -> Result<Type, Refusal> {
        let found = self.type_of(range);
        let (key, value, single) = match &found.kind {
            Kind::List(list) => (Type::INT, list.0.clone(), list.0.clone()),
            Kind::Map(map) => (map[0].clone(), map[1].clone(), map[0].clone()),
            Kind::Dyn | Kind::Unknown(_) if self.inference.agree([(&Type::DYN, &found)]) => {
                (Type::DYN, Type::DYN, Type::DYN)
            }
            _ => {
                return refuse(
                    parts.range.at,
                    format!("expression of type '{found}' cannot be range of a comprehension"),
                );
            }
        };
        match parts.second {
            None => self.declare(parts.first, single)?,
            Some(second) if second.as_name().is_some_and(|name| parts.first.spells(name)) => {
                return refuse(second.at, "the two variables must have different names");
            }
            Some(second) => self.declare(parts.first, key.clone()).and(self.declare(second, value))?,
        }
        Ok(key)
    }

    fn loop_result(&mut self, fold: Fold, key: Type, body: &Expr) -> Result<Type, Refusal> {
        let required = match fold {
            Fold::List => return Ok(Type::list_of(self.type_of(body))),
            Fold::Values => return Ok(Type::map_of(key, self.type_of(body))),
            Fold::Entries => Type::map_of(self.inference.unknown(), self.inference.unknown()),
            Fold::All | Fold::Exists | Fold::ExistsOne => Type::BOOL,
        };
        self.require(body, &required).map(|()| required)
    }

    fn bind(&mut self, binder: Binder, name: &Tree<'a>, value: &Tree<'a>, body: &Tree<'a>) -> Typed {
        if binder != Binder::Let {
            self.note(Addition::named(if binder == Binder::OptMap { "optMap" } else { "optFlatMap" }));
        }
        let value = self.expression(value)?;
        let bound = if binder == Binder::Let { self.type_of(&value) } else { self.inside_optional(&value)? };
        self.declare(name, bound)?;
        let body = self.expression(body)?;
        self.locals.pop();
        let found = self.type_of(&body);
        if binder == Binder::OptFlatMap {
            self.inside_optional(&body)?;
        }
        let result = if binder == Binder::OptMap { Type::optional(found) } else { found };
        Ok((Node::Bind(binder, Box::new([value, body])), result))
    }

    fn inside_optional(&mut self, optional: &Expr) -> Result<Type, Refusal> {
        let inner = self.inference.unknown();
        self.require(optional, &Type::optional(inner.clone()))?;
        Ok(self.inference.resolve(&inner))
    }
}
