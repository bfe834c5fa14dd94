//! Every function and operator, as rows that give an overload's signature, price and implementation.
//!
//! A signature reads `name(parameters) result`. A leading dot makes it a method, whose receiver is the first
//! parameter. `A` and `B` stand for any types, and `for x y` repeats the row with each of those as `T`.

mod authorizer;
pub(crate) mod conversions;
pub(crate) mod history;
mod lists;
mod named_formats;
pub(crate) mod network;
mod operators;
mod optionals;
mod quantity;
pub(crate) mod semver;
mod signature;
mod strings;
pub(crate) mod template;
mod time;
pub(crate) mod url;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::LazyLock;

use keelson_object::{Quantity, Str};

use crate::cost::Price;
use crate::types::Kind;
use crate::val::{List, Outcome, Val};
use crate::{AccessCheck, Authorizer, Decision, EvalError, Pattern, Type};
pub(crate) use time::Moment;

type Row = (&'static str, Price, fn(Args<'_>) -> Outcome);

const TABLES: [&[Row]; 13] = [
    operators::ROWS,
    conversions::ROWS,
    optionals::ROWS,
    strings::ROWS,
    template::ROWS,
    lists::ROWS,
    time::ROWS,
    url::ROWS,
    network::ROWS,
    quantity::ROWS,
    semver::ROWS,
    named_formats::ROWS,
    authorizer::ROWS,
];

/// The names of the libraries' types, and of the variable that holds definitions.
pub(crate) mod names {
    pub(crate) const IP: &str = "net.IP";
    pub(crate) const CIDR: &str = "net.CIDR";
    pub(crate) const URL: &str = "kubernetes.URL";
    pub(crate) const QUANTITY: &str = "kubernetes.Quantity";
    pub(crate) const SEMVER: &str = "kubernetes.Semver";
    pub(crate) const FORMAT: &str = "kubernetes.NamedFormat";
    pub(crate) const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
    pub(crate) const PATH_CHECK: &str = "kubernetes.authorization.PathCheck";
    pub(crate) const GROUP_CHECK: &str = "kubernetes.authorization.GroupCheck";
    pub(crate) const RESOURCE_CHECK: &str = "kubernetes.authorization.ResourceCheck";
    pub(crate) const DECISION: &str = "kubernetes.authorization.Decision";
    pub(super) const TYPES: [&str; 11] = [
        IP,
        CIDR,
        URL,
        QUANTITY,
        SEMVER,
        FORMAT,
        AUTHORIZER,
        PATH_CHECK,
        GROUP_CHECK,
        RESOURCE_CHECK,
        DECISION,
    ];
    pub(crate) const DEFINITIONS: &str = "variables";
}

pub(crate) fn overloads(name: &str) -> Option<&'static [Overload]> {
    static BY_NAME: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for overload in TABLES.into_iter().flatten().filter_map(signature::expand).flatten() {
            by_name.entry(overload.name).or_default().push(overload);
        }
        by_name
    });
    BY_NAME.get(name).map(Vec::as_slice)
}

/// The types whose names are values in an expression.
pub(crate) fn named_types() -> &'static [Type] {
    static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
        let all = "bool, bytes, double, int, uint, string, null, duration, timestamp, list(dyn), map(dyn, dyn), \
                   type(dyn), optional(dyn), IP, CIDR";
        signature::types(all, "").unwrap_or_default()
    });
    &TYPES
}

pub(crate) struct Overload {
    pub(crate) name: &'static str,
    pub(crate) is_method: bool,
    /// The parameters, and then the result.
    signature: Vec<Type>,
    is_generic: bool,
    pub(crate) addition: history::Addition,
    pub(crate) price: Price,
    pub(crate) run: fn(Args<'_>) -> Outcome,
}

impl Overload {
    pub(crate) fn parameters(&self) -> &[Type] {
        self.signature.split_last().map_or(&[], |(_, parameters)| parameters)
    }

    /// The parameters and the result, with `A` and `B` as types that `open` has newly numbered.
    pub(crate) fn signature(&self, open: impl FnOnce(usize) -> usize) -> Cow<'_, [Type]> {
        fn renumber(generic: &Type, first: usize) -> Type {
            match generic.kind {
                Kind::Unknown(number) => Type::of(Kind::Unknown(first + number)),
                _ => generic.map_parameters(|parameter| renumber(parameter, first)),
            }
        }
        if !self.is_generic {
            return Cow::Borrowed(&self.signature);
        }
        let first = open(2);
        self.signature.iter().map(|generic| renumber(generic, first)).collect()
    }

    /// Of the overloads that the checker left, the one that takes these values.
    pub(crate) fn choose(
        overloads: &[&'static Overload],
        values: &[Val],
    ) -> Result<&'static Self, EvalError> {
        let takes = |it: &&&Overload| overloads.len() == 1 || it.parameters().iter().zip(values).all(admits);
        overloads.iter().find(takes).copied().ok_or(EvalError::NoSuchOverload)
    }
}

/// A list is judged by its first item.
fn admits((parameter, value): (&Type, &Val)) -> bool {
    match (&parameter.kind, value) {
        (Kind::Dyn | Kind::Unknown(_), _) => true,
        (Kind::List(list), Val::List(items)) => {
            items.iter().take(1).flatten().all(|it| admits((&list.0, &it)))
        }
        (kind, _) => kind.name() == value.type_name(),
    }
}

impl fmt::Debug for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A value of a type that a library adds.
#[derive(Debug)]
pub(crate) enum Extension {
    Ip(IpAddr),
    Cidr(ipnet::IpNet),
    Url(url::Url),
    /// With whether `asInteger` takes it, which depends on how it was spelled.
    Quantity(Quantity, bool),
    Semver(semver::Version),
    /// By its place among the named formats.
    Format(usize),
    /// A question for the authorizer, with the type that says how far it has been put together.
    Check(&'static str, AccessCheck),
    Decision(Decision),
    /// A constant that was a string until it was found to be a regular expression.
    Pattern(Pattern),
}

impl Extension {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Ip(_) => names::IP,
            Self::Cidr(_) => names::CIDR,
            Self::Url(_) => names::URL,
            Self::Quantity(..) => names::QUANTITY,
            Self::Semver(_) => names::SEMVER,
            Self::Format(_) => names::FORMAT,
            Self::Check(stage, _) => stage,
            Self::Decision(_) => names::DECISION,
            Self::Pattern(_) => "string",
        }
    }

    /// The size that cost is counted in.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Ip(address) if address.is_ipv4() => 4,
            Self::Ip(_) => 16,
            Self::Cidr(range) => range.prefix_len().div_ceil(8).into(),
            Self::Format(place) => named_formats::pattern_length(*place),
            Self::Pattern(pattern) => pattern.length(),
            _ => 1,
        }
    }
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ip(a), Self::Ip(b)) => a == b,
            (Self::Cidr(a), Self::Cidr(b)) => a == b,
            (Self::Url(a), Self::Url(b)) => a == b,
            (Self::Quantity(a, _), Self::Quantity(b, _)) => a == b,
            (Self::Semver(a), Self::Semver(b)) => a == b,
            (Self::Format(a), Self::Format(b)) => a == b,
            _ => false,
        }
    }
}

/// A call's arguments. Asking for one as a type that it does not have is "no such overload".
#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    pub(crate) values: &'a [Val],
    pub(crate) authorizer: Option<&'a dyn Authorizer>,
}

type Got<T> = Result<T, EvalError>;

impl<'a> Args<'a> {
    fn get(self, place: usize) -> Got<&'a Val> {
        self.values.get(place).ok_or(EvalError::NoSuchOverload)
    }

    fn str(self, place: usize) -> Got<&'a Str> {
        self.get(place)?.as_str()
    }

    fn int(self, place: usize) -> Got<i64> {
        if let Val::Int(number) = self.get(place)? { Ok(*number) } else { Err(EvalError::NoSuchOverload) }
    }

    /// A last argument that some overloads leave out.
    fn optional_int(self, place: usize) -> Got<Option<i64>> {
        self.values.get(place).map(|_| self.int(place)).transpose()
    }

    /// A last argument that caps a count. There is no cap if it is absent or negative.
    fn limit(self, place: usize) -> Got<usize> {
        Ok(self.optional_int(place)?.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX))
    }

    fn list(self, place: usize) -> Got<&'a List> {
        if let Val::List(list) = self.get(place)? { Ok(list) } else { Err(EvalError::NoSuchOverload) }
    }

    fn extension<T>(self, place: usize, pick: impl FnOnce(&'a Extension) -> Option<T>) -> Got<T> {
        let Val::Extension(extension) = self.get(place)? else { return Err(EvalError::NoSuchOverload) };
        pick(extension).ok_or(EvalError::NoSuchOverload)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_signature_parses() {
        for row in super::TABLES.into_iter().flatten() {
            assert!(super::signature::expand(row).is_some(), "{}", row.0);
        }
        assert_eq!(super::named_types().len(), 15);
    }
}
