//! Semantic versions.

use keelson_object::Str;

use super::{Args, Extension, Got, Row};
use crate::cost::Price::{Parse, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("semver(string) Semver", Parse(1), to_version),
    ("semver(string, bool) Semver", Parse(1), to_version),
    ("isSemver(string) bool", Parse(1), |a| Ok(read(a)?.is_some().into())),
    ("isSemver(string, bool) bool", Parse(1), |a| Ok(read(a)?.is_some().into())),
    (".major(Semver) int", Unit, |a| Ok(Val::Int(version(a, 0)?.numbers[0].cast_signed()))),
    (".minor(Semver) int", Unit, |a| Ok(Val::Int(version(a, 0)?.numbers[1].cast_signed()))),
    (".patch(Semver) int", Unit, |a| Ok(Val::Int(version(a, 0)?.numbers[2].cast_signed()))),
    (".isGreaterThan(Semver, Semver) bool", Unit, |a| Ok((version(a, 0)? > version(a, 1)?).into())),
    (".isLessThan(Semver, Semver) bool", Unit, |a| Ok((version(a, 0)? < version(a, 1)?).into())),
    (".compareTo(Semver, Semver) int", Unit, |a| Ok(Val::Int(version(a, 0)?.cmp(version(a, 1)?) as i64))),
];

/// The derived order is the specification's. Build metadata has no part in it, and is not kept.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

impl Version {
    /// Takes only what the specification allows.
    pub fn parse(text: &str) -> Option<Self> {
        parse(text, false)
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(Str),
}

fn version(args: Args<'_>, place: usize) -> Got<&Version> {
    args.extension(place, |it| if let Extension::Semver(version) = it { Some(version) } else { None })
}

fn to_version(args: Args<'_>) -> Outcome {
    let text = args.str(0)?;
    Ok(Extension::Semver(read(args)?.ok_or_else(|| failure!("{text:?} is not a semantic version"))?).into())
}

/// A second argument that is true forgives a leading `v`, leading zeros, and a missing minor or patch.
fn read(args: Args<'_>) -> Got<Option<Version>> {
    Ok(parse(args.str(0)?, args.values.get(1).map_or(Ok(false), Val::bool)?))
}

fn parse(text: &str, is_lenient: bool) -> Option<Version> {
    let text = text.strip_prefix('v').filter(|_| is_lenient).unwrap_or(text);
    let (versioned, build) = text.split_once('+').unwrap_or((text, "0"));
    let (core, prerelease) =
        versioned.split_once('-').map_or((versioned, None), |(core, it)| (core, Some(it)));
    let mut numbers = core.split('.').map(|it| number(it, is_lenient)).collect::<Option<Vec<_>>>()?;
    if is_lenient && core == text && numbers.len() < 3 {
        numbers.resize(3, 0);
    }
    let identifier = |text: &str| match text.bytes().all(|c| c.is_ascii_digit()) {
        true => number(text, false).map(Identifier::Number),
        false => is_word(text).then(|| Identifier::Word(text.into())),
    };
    Some(Version {
        numbers: numbers.try_into().ok().filter(|_| build.split('.').all(is_word))?,
        is_release: prerelease.is_none(),
        prerelease: prerelease.iter().flat_map(|it| it.split('.')).map(identifier).collect::<Option<_>>()?,
    })
}

fn number(digits: &str, may_have_zeros: bool) -> Option<u64> {
    digits.parse().ok().filter(|_| may_have_zeros || digits == "0" || !digits.starts_with('0'))
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
}
