//! The last pass. It refuses literals that cannot work, and computes what is the same at every evaluation.

use crate::error::{Refusal, refuse};
use crate::expr::{Expr, Node, Types};
use crate::library::{Args, Extension, Overload, template};
use crate::types::Kind;
use crate::val::{Key, Val};
use crate::{Pattern, Type};

const CONVERSIONS: [&str; 10] =
    ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"];

pub(crate) fn prepare(root: &mut Expr, types: &Types) -> Result<(), Refusal> {
    visit(root, types, false)
}

fn visit(expr: &mut Expr, types: &Types, mut may_mix_types: bool) -> Result<(), Refusal> {
    if let Node::Call(overloads, args) = &expr.node
        && overloads.iter().any(|overload| overload.name == "format")
    {
        may_mix_types = true;
        check_template(args, types).or_else(|cause| refuse(expr.at as usize, cause))?;
    }
    if !may_mix_types {
        check_members(expr, types)?;
    }
    for child in expr.children_mut() {
        visit(child, types, may_mix_types)?;
    }
    simplify(expr)
}

fn check_template(args: &[Expr], types: &Types) -> Result<(), String> {
    match args {
        [Expr { node: Node::Constant(Val::Str(text)), .. }, Expr { node: Node::List(items), .. }] => {
            template::check(text, items.iter().map(|(item, _)| &types.of(item).kind))?;
            items.iter().try_for_each(|(item, _)| check_printable(item, types))
        }
        _ => Ok(()),
    }
}

fn check_printable(argument: &Expr, types: &Types) -> Result<(), String> {
    let check = |member: &Expr| check_printable(member, types);
    match &argument.node {
        Node::List(items) => items.iter().try_for_each(|(item, _)| check(item)),
        Node::Map(entries) => entries.iter().try_for_each(|(key, value, _)| check(key).and(check(value))),
        _ => template::check_clause('s', &types.of(argument).kind),
    }
}

/// The items of a list literal must have one type, as must the keys and the values of a map literal.
fn check_members(literal: &Expr, types: &Types) -> Result<(), Refusal> {
    let check = |members: &mut dyn Iterator<Item = (&Expr, bool)>| {
        let mut first: Option<&Type> = None;
        for (member, is_optional) in members {
            let found = match (&types.of(member).kind, is_optional) {
                (Kind::Optional(inner), true) => inner,
                _ => types.of(member),
            };
            let first = *first.get_or_insert(found);
            if !first.is_exactly(found) {
                return refuse(member.at as usize, format!("expected type '{first}' but found '{found}'"));
            }
        }
        Ok(())
    };
    match &literal.node {
        Node::List(items) => check(&mut items.iter().map(|(item, is_optional)| (item, *is_optional))),
        Node::Map(entries) => {
            check(&mut entries.iter().map(|(key, ..)| (key, false)))?;
            check(&mut entries.iter().map(|(_, value, is_optional)| (value, *is_optional)))
        }
        _ => Ok(()),
    }
}

fn simplify(expr: &mut Expr) -> Result<(), Refusal> {
    let constant = |member: &Expr, is_optional: bool| member.constant().filter(|_| !is_optional).cloned();
    let simpler = match &mut expr.node {
        Node::List(items) => {
            let items = items.iter().map(|(item, is_optional)| constant(item, *is_optional));
            items.collect::<Option<_>>().map(|items| Node::Constant(Val::list(items)))
        }
        Node::Map(entries) => {
            let entries =
                entries.iter().map(|(key, value, it)| constant(key, false).zip(constant(value, *it)));
            entries.collect::<Option<Vec<_>>>().map(|entries| Node::Constant(Val::map(entries)))
        }
        Node::Call(overloads, args) => simplify_call(overloads, args)?,
        _ => None,
    };
    if let Some(simpler) = simpler {
        expr.node = simpler;
    }
    Ok(())
}

fn simplify_call(overloads: &[&'static Overload], args: &mut [Expr]) -> Result<Option<Node>, Refusal> {
    let name = overloads.first().map_or("", |overload| overload.name);
    let invalid = |at: u32, cause: String| refuse(at as usize, format!("invalid {name} argument: {cause}"));
    match (name, args) {
        (_, [Expr { node: Node::Constant(value), at, .. }]) if CONVERSIONS.contains(&name) => {
            let args = Args { values: std::slice::from_ref(value), authorizer: None };
            match Overload::choose(overloads, args.values).and_then(|overload| (overload.run)(args)) {
                Ok(converted) => Ok(Some(Node::Constant(converted))),
                Err(error) => invalid(*at, error.to_string()),
            }
        }
        ("matches" | "find" | "findAll", [_, Expr { node: Node::Constant(value), at, .. }, ..]) => {
            if let Val::Str(text) = value {
                match Pattern::new(text) {
                    Ok(pattern) => *value = Extension::Pattern(pattern).into(),
                    Err(cause) => return invalid(*at, cause),
                }
            }
            Ok(None)
        }
        ("_[_]" | "_[?_]", [_, Expr { node: Node::Constant(key), at, .. }]) => match key {
            Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Str(_) => Ok(None),
            _ => refuse(*at as usize, format!("a value of type {} cannot be an index", key.type_name())),
        },
        ("@in", [_, Expr { node: Node::Constant(Val::List(list)), .. }]) if list.len() == 0 => {
            Ok(Some(Node::Constant(false.into())))
        }
        ("@in", [item, Expr { node: Node::Constant(Val::List(list)), .. }]) if overloads.len() == 1 => {
            let keys = list.iter().map(|value| match value {
                Ok(it @ (Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Str(_))) => Some(Key::of(&it)),
                _ => None,
            });
            Ok(keys.collect::<Option<_>>().map(|keys| {
                let item =
                    Expr { node: std::mem::replace(&mut item.node, Node::Constant(Val::Null)), ..*item };
                Node::OneOf(Box::new(item), keys)
            }))
        }
        _ => Ok(None),
    }
}
