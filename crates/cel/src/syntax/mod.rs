//! The grammar: from text to a tree whose names are not yet resolved.

mod tokens;

use keelson_object::Str;

use crate::error::{Refusal, refuse};
use crate::types::RESERVED;
use crate::val::Val;
use tokens::{Token, Tokens};

const MAX_CHARACTERS: usize = 100_000;
/// Every later pass recurses over the tree, so this bounds the stack of them all.
const MAX_NESTING: usize = 250;

/// Binary operators, from the loosest to the tightest, with the functions that they stand for.
const OPERATORS: [&[(&str, &str)]; 5] = [
    &[("||", "_||_")],
    &[("&&", "_&&_")],
    &[
        ("==", "_==_"),
        ("!=", "_!=_"),
        ("<", "_<_"),
        ("<=", "_<=_"),
        (">", "_>_"),
        (">=", "_>=_"),
        ("in", "@in"),
    ],
    &[("+", "_+_"), ("-", "_-_")],
    &[("*", "_*_"), ("/", "_/_"), ("%", "_%_")],
];

pub(crate) struct Tree<'s> {
    /// The byte offset that an error points to.
    pub(crate) at: usize,
    height: usize,
    pub(crate) shape: Shape<'s>,
}

pub(crate) enum Shape<'s> {
    Literal(Val),
    Name(&'s str),
    Select {
        operand: Box<Tree<'s>>,
        field: &'s str,
        is_optional: bool,
    },
    /// A function, macro or operator. A method's receiver is its first argument.
    Call {
        name: &'s str,
        is_method: bool,
        args: Vec<Tree<'s>>,
    },
    /// Items, each with whether it is marked `?`.
    List(Vec<(Tree<'s>, bool)>),
    Map(Vec<(Tree<'s>, Tree<'s>, bool)>),
}

type Parsed<'s> = Result<Tree<'s>, Refusal>;

pub(crate) fn parse(source: &str) -> Parsed<'_> {
    if source.len() > MAX_CHARACTERS && source.chars().count() > MAX_CHARACTERS {
        return refuse(0, format!("the expression is longer than {MAX_CHARACTERS} characters"));
    }
    let mut parser = Parser { tokens: Tokens::new(source)?, nesting: 0 };
    let tree = parser.expression()?;
    if matches!(parser.tokens.current, Token::End) { Ok(tree) } else { parser.unexpected("an operator") }
}

impl<'s> Tree<'s> {
    fn new(at: usize, shape: Shape<'s>) -> Parsed<'s> {
        let below = match &shape {
            Shape::Literal(_) | Shape::Name(_) => None,
            Shape::Select { operand, .. } => Some(operand.height),
            Shape::Call { args, .. } => args.iter().map(|arg| arg.height).max(),
            Shape::List(items) => items.iter().map(|(item, _)| item.height).max(),
            Shape::Map(entries) => entries.iter().map(|(key, value, _)| key.height.max(value.height)).max(),
        };
        let height = below.map_or(0, |height| height + 1);
        if height > MAX_NESTING { too_deep(at) } else { Ok(Self { at, height, shape }) }
    }

    fn operator(at: usize, name: &'s str, args: Vec<Tree<'s>>) -> Parsed<'s> {
        Self::new(at, Shape::Call { name, is_method: false, args })
    }

    pub(crate) fn as_name(&self) -> Option<&'s str> {
        if let Shape::Name(name) = self.shape { Some(name) } else { None }
    }

    /// Whether this is exactly a name such as `net.IP`.
    pub(crate) fn spells(&self, dotted: &str) -> bool {
        match &self.shape {
            Shape::Name(name) => *name == dotted,
            Shape::Select { operand, field, is_optional: false } => dotted
                .strip_suffix(field)
                .and_then(|rest| rest.strip_suffix('.'))
                .is_some_and(|rest| operand.spells(rest)),
            _ => false,
        }
    }
}

fn too_deep<T>(at: usize) -> Result<T, Refusal> {
    refuse(at, format!("the expression is nested more than {MAX_NESTING} levels deep"))
}

struct Parser<'s> {
    tokens: Tokens<'s>,
    nesting: usize,
}

impl<'s> Parser<'s> {
    fn expression(&mut self) -> Parsed<'s> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return too_deep(self.tokens.at);
        }
        let tree = self.binary(0).and_then(|condition| self.conditional(condition));
        self.nesting -= 1;
        tree
    }

    fn conditional(&mut self, condition: Tree<'s>) -> Parsed<'s> {
        let at = self.tokens.at;
        if !self.skip("?")? {
            return Ok(condition);
        }
        let then = self.binary(0)?;
        self.expect(":")?;
        Tree::operator(at, "_?_:_", vec![condition, then, self.expression()?])
    }

    /// Operands joined by operators of at least the level `loosest`.
    fn binary(&mut self, loosest: usize) -> Parsed<'s> {
        self.unary().and_then(|left| self.operators(left, loosest))
    }

    fn operators(&mut self, mut left: Tree<'s>, loosest: usize) -> Parsed<'s> {
        while let Some((level, symbol, name)) = self.operator().filter(|(level, ..)| *level >= loosest) {
            let at = self.tokens.at;
            let mut args = vec![left];
            // A chain of `&&` or `||` is one node, so that its length is not a depth.
            while (args.len() == 1 || matches!(symbol, "&&" | "||")) && self.skip(symbol)? {
                self.nesting += 1;
                args.push(self.binary(level + 1)?);
                self.nesting -= 1;
            }
            left = Tree::operator(at, name, args)?;
        }
        Ok(left)
    }

    fn operator(&self) -> Option<(usize, &'static str, &'static str)> {
        let Token::Symbol(found) = self.tokens.current else { return None };
        OPERATORS.iter().enumerate().find_map(|(level, operators)| {
            operators.iter().find(|(symbol, _)| *symbol == found).map(|&(symbol, name)| (level, symbol, name))
        })
    }

    fn unary(&mut self) -> Parsed<'s> {
        let at = self.tokens.at;
        let (symbol, name) = if self.is_at("!") { ("!", "!_") } else { ("-", "-_") };
        let mut is_odd = false;
        let is_signed_literal = self.tokens.is_at_negative_number();
        while !is_signed_literal && self.skip(symbol)? {
            is_odd = !is_odd;
        }
        let operand = self.primary().and_then(|operand| self.suffixes(operand));
        if is_odd { operand.and_then(|operand| Tree::operator(at, name, vec![operand])) } else { operand }
    }

    fn suffixes(&mut self, mut operand: Tree<'s>) -> Parsed<'s> {
        loop {
            let at = self.tokens.at;
            operand = if self.skip(".")? {
                self.member(at, operand)
            } else if self.skip("[")? {
                self.index(at, operand)
            } else {
                return Ok(operand);
            }?;
        }
    }

    fn member(&mut self, at: usize, operand: Tree<'s>) -> Parsed<'s> {
        let is_optional = self.skip("?")?;
        let field = self.word()?;
        if !is_optional && self.is_at("(") {
            return self.call(field, vec![operand]);
        }
        Tree::new(at, Shape::Select { operand: Box::new(operand), field, is_optional })
    }

    fn index(&mut self, at: usize, operand: Tree<'s>) -> Parsed<'s> {
        let name = if self.skip("?")? { "_[?_]" } else { "_[_]" };
        let index = self.expression()?;
        self.expect("]")?;
        Tree::operator(at, name, vec![operand, index])
    }

    fn primary(&mut self) -> Parsed<'s> {
        match self.tokens.current {
            Token::Symbol("(") => self.parenthesized(),
            Token::Symbol("[") => self.list(),
            Token::Symbol("{") => self.map(),
            Token::Symbol(".") | Token::Word(_) => self.name(),
            _ => self.literal(),
        }
    }

    fn parenthesized(&mut self) -> Parsed<'s> {
        self.expect("(")?;
        let inner = self.expression()?;
        self.expect(")").map(|()| inner)
    }

    fn list(&mut self) -> Parsed<'s> {
        let (at, mut items) = (self.tokens.at, Vec::new());
        while self.has_item(items.is_empty(), "]")? {
            let is_optional = self.skip("?")?;
            items.push((self.expression()?, is_optional));
        }
        Tree::new(at, Shape::List(items))
    }

    fn map(&mut self) -> Parsed<'s> {
        let (at, mut entries) = (self.tokens.at, Vec::new());
        while self.has_item(entries.is_empty(), "}")? {
            let is_optional = self.skip("?")?;
            let key = self.expression()?;
            self.expect(":")?;
            entries.push((key, self.expression()?, is_optional));
        }
        Tree::new(at, Shape::Map(entries))
    }

    /// Passes an opening bracket or a comma if an item follows it, and otherwise the closing bracket.
    fn has_item(&mut self, is_first: bool, close: &str) -> Result<bool, Refusal> {
        if is_first {
            self.tokens.advance()?;
        }
        let has_comma = self.skip(",")?;
        if self.skip(close)? {
            Ok(false)
        } else if is_first != has_comma {
            Ok(true)
        } else {
            self.unexpected(&format!("'{close}'"))
        }
    }

    fn name(&mut self) -> Parsed<'s> {
        self.skip(".")?;
        let at = self.tokens.at;
        let name = self.word()?;
        if RESERVED.contains(&name) {
            return refuse(at, format!("reserved identifier: {name}"));
        }
        if self.is_at("(") { self.call(name, Vec::new()) } else { Tree::new(at, Shape::Name(name)) }
    }

    fn call(&mut self, name: &'s str, mut args: Vec<Tree<'s>>) -> Parsed<'s> {
        let (at, is_method) = (self.tokens.at, !args.is_empty());
        self.expect("(")?;
        let mut has_more = !self.is_at(")");
        while has_more {
            args.push(self.expression()?);
            has_more = self.skip(",")?;
        }
        self.expect(")")?;
        Tree::new(at, Shape::Call { name, is_method, args })
    }

    fn literal(&mut self) -> Parsed<'s> {
        let at = self.tokens.at;
        let is_negative = self.tokens.is_at_negative_number() && self.skip("-")?;
        let sign = if is_negative { -1 } else { 1 };
        let value = match &self.tokens.current {
            Token::Int(magnitude) => match i64::try_from(i128::from(*magnitude) * i128::from(sign)) {
                Ok(number) => Val::Int(number),
                Err(_) => return refuse(at, "invalid int literal"),
            },
            Token::Literal(Val::Double(number)) => Val::Double(number * f64::from(sign)),
            Token::Literal(value) => value.clone(),
            _ => return self.unexpected("an expression"),
        };
        self.tokens.advance()?;
        Tree::new(at, Shape::Literal(value))
    }

    fn word(&mut self) -> Result<&'s str, Refusal> {
        let Token::Word(word) = self.tokens.current else { return self.unexpected("a name") };
        self.tokens.advance().map(|()| word)
    }

    fn is_at(&self, symbol: &str) -> bool {
        matches!(self.tokens.current, Token::Symbol(found) if found == symbol)
    }

    fn skip(&mut self, symbol: &str) -> Result<bool, Refusal> {
        if self.is_at(symbol) { self.tokens.advance().map(|()| true) } else { Ok(false) }
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Refusal> {
        if self.skip(symbol)? { Ok(()) } else { self.unexpected(&format!("'{symbol}'")) }
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T, Refusal> {
        let found: Str = match self.tokens.current {
            Token::End => "<EOF>".into(),
            _ => self.tokens.spelling().chars().take(40).collect(),
        };
        refuse(self.tokens.at, format!("Syntax error: found '{found}', expected {wanted}"))
    }
}
