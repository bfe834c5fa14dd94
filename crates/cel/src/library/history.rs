//! When each part of the language came. Kubernetes runs an addition for one release before it takes it in
//! new expressions, so that a cluster can be rolled back. The releases here are the first that take it.

use super::names;
use crate::Type;
use crate::types::Kind;

/// By minor release, the names of functions, macros, operators and types. One that ends in a dot is a prefix.
const ADDED: [(u8, &[&str]); 6] = [
    (
        29,
        &[
            ".?",
            "_[?_]",
            "optional.",
            "optional_type",
            "optMap",
            "optFlatMap",
            "hasValue",
            "value",
            "or",
            "orValue",
            "quantity",
            "isQuantity",
            "sign",
            "isGreaterThan",
            "isLessThan",
            "compareTo",
            "asApproximateFloat",
            "isInteger",
            "asInteger",
            "add",
            "sub",
        ],
    ),
    (30, &["format", "strings.quote", "sets."]),
    (
        31,
        &[
            names::IP,
            "ip",
            "isIP",
            "ip.isCanonical",
            "family",
            "isUnspecified",
            "isLoopback",
            "isLinkLocalMulticast",
            "isLinkLocalUnicast",
            "isGlobalUnicast",
            names::CIDR,
            "cidr",
            "isCIDR",
            "prefixLength",
            "masked",
            "containsIP",
            "containsCIDR",
        ],
    ),
    (32, &["format.", "validate", "fieldSelector", "labelSelector"]),
    (33, &[TWO_VARIABLES, "first", "last", "optional.unwrap", "unwrapOpt"]),
    (34, &["semver", "isSemver", "major", "minor", "patch"]),
];

pub(crate) const TWO_VARIABLES: &str = "a comprehension with two variables";

const MIXED_COMPARISON: Addition = Addition { minor: 29, name: "a comparison of different types of number" };

/// A part of the language, and the first release, 1.`minor`, that takes it. The default has always been there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Addition {
    pub minor: u8,
    pub name: &'static str,
}

impl Addition {
    pub(crate) fn named(name: &'static str) -> Self {
        let covers = |listed: &&str| *listed == name || listed.ends_with('.') && name.starts_with(listed);
        let row = ADDED.iter().rfind(|(_, names)| names.iter().any(covers));
        row.map_or_else(Self::default, |&(minor, _)| Self { minor, name })
    }

    pub(super) fn of_overload(name: &'static str, signature: &[Type]) -> Self {
        let is_number = |it: &Type| matches!(it.kind, Kind::Int | Kind::Uint | Kind::Double);
        match (name, signature) {
            ("_<_" | "_<=_" | "_>_" | "_>=_", [left, right, _])
                if is_number(left) && !left.is_exactly(right) =>
            {
                MIXED_COMPARISON
            }
            _ => Self::named(name),
        }
    }
}
