//! The checked tree: names are resolved, macros are recognized, and calls know their overloads.

use std::collections::BTreeSet;

use keelson_object::Str;
use smallvec::SmallVec;

use crate::Type;
use crate::library::Overload;
use crate::val::{Key, Val};

#[derive(Debug)]
pub(crate) struct Expr {
    pub(crate) node: Node,
    /// Its place in [`Types`].
    pub(crate) id: u32,
    /// The byte offset that an error points to.
    pub(crate) at: u32,
}

#[derive(Debug)]
pub(crate) enum Node {
    Constant(Val),
    TypeName(&'static str),
    Variable(Box<(Str, Type)>),
    /// A macro's variable, by its place among those in scope.
    Local(usize),
    Select(Box<Expr>, Str, Selection),
    /// Items, each with whether it is an optional that is left out if it is none.
    List(Box<[(Expr, bool)]>),
    Map(Box<[(Expr, Expr, bool)]>),
    /// `&&` or `||`, by the value that decides it.
    Logic {
        decisive: bool,
        terms: Box<[Expr]>,
    },
    Conditional(Box<[Expr; 3]>),
    /// More than one overload remains where an argument's type is `dyn`.
    Call(SmallVec<[&'static Overload; 2]>, Box<[Expr]>),
    /// `in`, on a list of constants.
    OneOf(Box<Expr>, BTreeSet<Key>),
    Loop(Box<Loop>),
    /// A value, and a body that has it as a variable.
    Bind(Binder, Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// `a.b`
    Plain,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Presence,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(crate) fold: Fold,
    pub(crate) range: Expr,
    /// Whether it names both an index or key, and a value.
    pub(crate) has_two_variables: bool,
    pub(crate) filter: Option<Expr>,
    pub(crate) body: Expr,
}

/// What a loop makes of its body's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    /// A map with the same keys.
    Values,
    /// A map with the entries of them all.
    Entries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binder {
    /// `cel.bind`
    Let,
    OptMap,
    OptFlatMap,
}

/// The type of each node. Only compiling needs them, so they are kept apart from the tree.
pub(crate) struct Types(pub(crate) Vec<Type>);

impl Types {
    pub(crate) fn of(&self, expr: &Expr) -> &Type {
        static DYN: Type = Type::DYN;
        self.0.get(expr.id as usize).unwrap_or(&DYN)
    }
}

impl Expr {
    pub(crate) fn constant(&self) -> Option<&Val> {
        if let Node::Constant(value) = &self.node { Some(value) } else { None }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.node {
            Node::Constant(_) | Node::TypeName(_) | Node::Variable(_) | Node::Local(_) => Vec::new(),
            Node::Select(operand, ..) | Node::OneOf(operand, _) => vec![operand],
            Node::List(items) => items.iter_mut().map(|(item, _)| item).collect(),
            Node::Map(entries) => entries.iter_mut().flat_map(|(key, value, _)| [key, value]).collect(),
            Node::Logic { terms: all, .. } | Node::Call(_, all) => all.iter_mut().collect(),
            Node::Conditional(parts) => parts.iter_mut().collect(),
            Node::Bind(_, parts) => parts.iter_mut().collect(),
            Node::Loop(it) => {
                [&mut it.range].into_iter().chain(&mut it.filter).chain([&mut it.body]).collect()
            }
        }
    }
}
