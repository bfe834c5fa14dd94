//! The type checker. It resolves names and overloads, and gives every node a type.

mod inference;
mod macros;

use keelson_object::Str;
use smallvec::SmallVec;

use crate::error::{Refusal, refuse};
use crate::expr::{Expr, Node, Selection, Types};
use crate::library::{self, Overload};
use crate::syntax::{Shape, Tree};
use crate::types::Kind;
use crate::{Addition, Environment, Type};
use inference::Inference;

pub(crate) struct Checked {
    pub(crate) root: Expr,
    pub(crate) types: Types,
    /// The variables that it mentions.
    pub(crate) used: Vec<Str>,
    pub(crate) latest: Addition,
}

pub(crate) fn check(tree: &Tree<'_>, environment: &Environment) -> Result<Checked, Refusal> {
    let mut checker = Checker {
        environment,
        inference: Inference::default(),
        types: Types(Vec::new()),
        locals: Vec::new(),
        used: Vec::new(),
        latest: Addition::default(),
    };
    let root = checker.expression(tree);
    let types = Types(checker.types.0.iter().map(|open| checker.inference.close(open)).collect());
    if checker.inference.has_given_up() {
        return refuse(0, "the expression builds a type that is too large to check");
    }
    Ok(Checked { root: root?, types, used: checker.used, latest: checker.latest })
}

struct Checker<'a> {
    environment: &'a Environment,
    inference: Inference,
    types: Types,
    locals: Vec<(&'a str, Type)>,
    used: Vec<Str>,
    latest: Addition,
}

type Typed = Result<(Node, Type), Refusal>;

impl<'a> Checker<'a> {
    fn expression(&mut self, tree: &Tree<'a>) -> Result<Expr, Refusal> {
        let typed = match &tree.shape {
            Shape::Literal(value) => Ok((Node::Constant(value.clone()), Type::of(value.kind()))),
            Shape::Name(name) => self.name(tree, name),
            Shape::Select { operand, field, is_optional } => self.dotted(tree, operand, field, *is_optional),
            Shape::Call { name, is_method, args } => self.call(tree.at, name, *is_method, args),
            Shape::List(items) => self.list(items),
            Shape::Map(entries) => self.map(entries),
        };
        typed.map(|(node, found)| self.record(tree.at, node, &found))
    }

    fn record(&mut self, at: usize, node: Node, found: &Type) -> Expr {
        let id = self.types.0.len() as u32;
        self.types.0.push(self.inference.resolve(found));
        Expr { node, id, at: at as u32 }
    }

    fn note(&mut self, addition: Addition) {
        self.latest = self.latest.max(addition);
    }

    fn type_of(&self, expr: &Expr) -> Type {
        self.inference.resolve(self.types.of(expr))
    }

    fn require(&mut self, expr: &Expr, wanted: &Type) -> Result<(), Refusal> {
        let found = self.types.of(expr);
        if self.inference.agree([(found, wanted)]) {
            return Ok(());
        }
        refuse(expr.at as usize, format!("expected type '{wanted}' but found '{found}'"))
    }

    fn condition(&mut self, tree: &Tree<'a>) -> Result<Expr, Refusal> {
        let condition = self.expression(tree)?;
        self.require(&condition, &Type::BOOL).map(|()| condition)
    }

    fn name(&mut self, tree: &Tree<'a>, name: &str) -> Typed {
        if let Some((place, (_, found))) = self.locals.iter().enumerate().rfind(|(_, it)| it.0 == name) {
            return Ok((Node::Local(place), found.clone()));
        }
        self.global(tree).map_or_else(|| undeclared(tree.at, name), Ok)
    }

    /// The variable or type that a name, with or without dots, stands for.
    fn global(&mut self, tree: &Tree<'a>) -> Option<(Node, Type)> {
        if let Some((name, declared)) = self.environment.variables.iter().find(|(name, _)| tree.spells(name))
        {
            if !self.used.contains(name) {
                self.used.push(name.clone());
            }
            return Some((Node::Variable(Box::new((name.clone(), declared.clone()))), declared.clone()));
        }
        let named = library::named_types().iter().find(|named| tree.spells(named.kind.name()))?;
        self.note(Addition::named(named.kind.name()));
        Some((Node::TypeName(named.kind.name()), Type::meta(named.clone())))
    }

    fn dotted(&mut self, tree: &Tree<'a>, operand: &Tree<'a>, field: &str, is_optional: bool) -> Typed {
        let selection = if is_optional { Selection::Optional } else { Selection::Plain };
        match self.global(tree) {
            Some(global) => Ok(global),
            None => {
                self.expression(operand).and_then(|operand| self.select(tree.at, operand, field, selection))
            }
        }
    }

    fn select(&mut self, at: usize, operand: Expr, field: &str, selection: Selection) -> Typed {
        if selection == Selection::Optional {
            self.note(Addition::named(".?"));
        }
        let outer = self.type_of(&operand);
        let (holder, is_optional) = match &outer.kind {
            Kind::Optional(inner) => (&**inner, true),
            _ => (&outer, selection == Selection::Optional),
        };
        let found = match &holder.kind {
            Kind::Map(map) => Some(map[1].clone()),
            Kind::Object(fields) => fields.select(field).map(|(_, found)| found.clone()),
            Kind::Dyn | Kind::Any | Kind::Unknown(_) => {
                self.inference.agree([(&Type::DYN, holder)]).then_some(Type::DYN)
            }
            _ => return refuse(at, format!("type '{holder}' does not support field selection")),
        };
        let found = match found {
            None => return refuse(at, format!("undefined field '{field}'")),
            Some(_) if selection == Selection::Presence => Type::BOOL,
            Some(found) if is_optional => Type::optional(found),
            Some(found) => found,
        };
        Ok((Node::Select(Box::new(operand), field.into(), selection), found))
    }

    fn call(&mut self, at: usize, name: &str, is_method: bool, args: &[Tree<'a>]) -> Typed {
        match (name, args) {
            ("_&&_" | "_||_", _) => self.logic(name == "_||_", args),
            ("_?_:_", [condition, then, otherwise]) => self.conditional(at, [condition, then, otherwise]),
            _ => match self.expand_macro(name, is_method, args) {
                Some(expanded) => expanded,
                None => self.function(at, name, is_method, args),
            },
        }
    }

    fn logic(&mut self, decisive: bool, terms: &[Tree<'a>]) -> Typed {
        let mut checked = Vec::with_capacity(terms.len());
        for term in terms {
            checked.push(self.condition(term)?);
        }
        Ok((Node::Logic { decisive, terms: checked.into() }, Type::BOOL))
    }

    fn conditional(&mut self, at: usize, [condition, then, otherwise]: [&Tree<'a>; 3]) -> Typed {
        let parts =
            Box::new([self.expression(condition)?, self.expression(then)?, self.expression(otherwise)?]);
        let result = self.inference.unknown();
        let given = parts.iter().map(|part| self.types.of(part));
        if !self.inference.agree(given.zip([&Type::BOOL, &result, &result])) {
            return self.no_overload(at, "_?_:_", false, &*parts);
        }
        Ok((Node::Conditional(parts), result))
    }

    fn function(&mut self, at: usize, name: &str, is_method: bool, args: &[Tree<'a>]) -> Typed {
        // `sets.contains(a, b)` has the syntax of a method.
        let qualified = args.split_first().filter(|_| is_method).and_then(|(namespace, rest)| {
            Some((library::overloads(&[namespace.as_name()?, name].join("."))?, false, rest))
        });
        let Some((candidates, is_method, args)) =
            qualified.or_else(|| Some((library::overloads(name)?, is_method, args)))
        else {
            return undeclared(at, name);
        };
        let mut checked = Vec::with_capacity(args.len());
        for arg in args {
            checked.push(self.expression(arg)?);
        }
        self.choose_overloads(at, candidates, is_method, checked)
    }

    fn choose_overloads(
        &mut self,
        at: usize,
        candidates: &'static [Overload],
        is_method: bool,
        args: Vec<Expr>,
    ) -> Typed {
        let mut overloads = SmallVec::new();
        let mut earliest: Option<Addition> = None;
        let mut result: Option<Type> = None;
        for overload in candidates {
            if overload.is_method != is_method || overload.parameters().len() != args.len() {
                continue;
            }
            let signature = overload.signature(|count| self.inference.open(count));
            let Some((returned, parameters)) = signature.split_last() else { continue };
            if self.inference.agree(args.iter().map(|arg| self.types.of(arg)).zip(parameters)) {
                let returned = self.inference.resolve(returned);
                let is_unanimous = result.is_none_or(|earlier| earlier.is_exactly(&returned));
                result = Some(if is_unanimous { returned } else { Type::DYN });
                overloads.push(overload);
                earliest = Some(earliest.map_or(overload.addition, |it| it.min(overload.addition)));
            }
        }
        self.note(earliest.unwrap_or_default());
        match result {
            Some(result) => Ok((Node::Call(overloads, args.into()), result)),
            None => self.no_overload(at, candidates.first().map_or("", |it| it.name), is_method, &args),
        }
    }

    fn no_overload(&self, at: usize, name: &str, is_method: bool, args: &[Expr]) -> Typed {
        let mut types = args.iter().take(10).map(|arg| self.inference.close(self.types.of(arg)).to_string());
        let receiver = if is_method { types.next().unwrap_or_default() + "." } else { String::new() };
        let rest = types.collect::<Vec<_>>().join(", ");
        refuse(at, format!("found no matching overload for '{name}' applied to '{receiver}({rest})'"))
    }

    fn list(&mut self, items: &[(Tree<'a>, bool)]) -> Typed {
        let (mut checked, mut item_type) = (Vec::with_capacity(items.len()), None);
        for (item, is_optional) in items {
            checked.push((self.member(item, *is_optional, &mut item_type)?, *is_optional));
        }
        let item_type = item_type.unwrap_or_else(|| self.inference.unknown());
        Ok((Node::List(checked.into()), Type::list_of(item_type)))
    }

    fn map(&mut self, entries: &[(Tree<'a>, Tree<'a>, bool)]) -> Typed {
        let (mut checked, mut key_type, mut value_type) = (Vec::with_capacity(entries.len()), None, None);
        for (key, value, is_optional) in entries {
            let key = self.member(key, false, &mut key_type)?;
            checked.push((key, self.member(value, *is_optional, &mut value_type)?, *is_optional));
        }
        let [key, value] = [key_type, value_type].map(|it| it.unwrap_or_else(|| self.inference.unknown()));
        Ok((Node::Map(checked.into()), Type::map_of(key, value)))
    }

    /// Checks an item, key or value of a literal, and widens `joined` to its type.
    fn member(
        &mut self,
        tree: &Tree<'a>,
        is_optional: bool,
        joined: &mut Option<Type>,
    ) -> Result<Expr, Refusal> {
        let member = self.expression(tree)?;
        let found = self.types.of(&member);
        let found = match &found.kind {
            Kind::Optional(inner) if is_optional => inner,
            _ if is_optional => return refuse(tree.at, format!("expected an optional but found '{found}'")),
            _ => found,
        };
        *joined = Some(self.inference.join(joined.take(), found));
        Ok(member)
    }
}

fn undeclared(at: usize, name: &str) -> Typed {
    refuse(at, format!("undeclared reference to '{name}'"))
}
