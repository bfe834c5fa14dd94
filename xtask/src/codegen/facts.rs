//! Turns one release's Go declarations into the lines of the table.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::go::{Body, Declaration, Markers, Member};
use super::table::{Entry, File, Line, Table};
use super::upstream::{Package, is_wanted};

/// Go types that the table has a word for, by import path and name.
const PRIMITIVES: &[(&str, &str)] = &[
    ("string", "string"),
    ("bool", "bool"),
    ("int32", "int32"),
    ("int64", "int64"),
    ("float64", "float"),
    ("[]byte", "bytes"),
    ("interface{}", "any"),
    ("api/resource.Quantity", "quantity"),
    ("util/intstr.IntOrString", "intOrString"),
    ("pkg/types.UID", "string"),
    ("pkg/runtime.RawExtension", "raw"),
    ("meta/v1.Time", "time"),
    ("meta/v1.MicroTime", "microTime"),
];

/// Types that travel alone although they have no `apiVersion` and `kind`.
const UNTYPED_ROOTS: &[&str] = &["WatchEvent", "Patch"];

/// Every kind of the release, every enumeration, and all that they refer to.
pub(super) fn of(packages: &BTreeMap<&'static str, Package>, minor: u8) -> Result<Table> {
    let mut reader = Reader { packages, minor, wanted: Vec::new() };
    let mut table = Table::default();
    for (&name, package) in packages {
        let Package { api_version, openapi_prefix, .. } = package;
        let header = format!("package {name} apiVersion={api_version} openapi={openapi_prefix}");
        table.0.insert(name, File { header, entries: BTreeMap::new() });

        let roots = package.source.types.iter().filter(|(name, declaration)| {
            is_kind(declaration) || declaration.markers.has("enum") || UNTYPED_ROOTS.contains(&name.as_str())
        });
        let roots = roots.filter(|(type_name, _)| is_wanted(name, type_name));
        reader.wanted.extend(roots.map(|(type_name, _)| (name, type_name.as_str())));
    }
    while let Some((package, name)) = reader.wanted.pop() {
        let entries = &mut table.0.get_mut(package).context("unknown package")?.entries;
        if !entries.contains_key(name) {
            let entry = reader.entry(package, name).with_context(|| format!("in {package}.{name}"))?;
            entries.insert(name.to_owned(), entry);
        }
    }
    Ok(table)
}

struct Reader<'a> {
    packages: &'a BTreeMap<&'static str, Package>,
    minor: u8,
    /// Packages and names of types that something refers to.
    wanted: Vec<(&'a str, &'a str)>,
}

/// Where a type expression was written.
#[derive(Clone, Copy)]
struct Scope<'a> {
    package: &'a str,
    declaration: &'a Declaration,
}

impl<'a> Scope<'a> {
    /// The package, as the last two parts of its path, and the name that an identifier refers to.
    fn resolve(self, identifier: &'a str) -> Result<(&'a str, &'a str)> {
        let Some((alias, name)) = identifier.split_once('.') else { return Ok((self.package, identifier)) };
        let path = self.declaration.imports.get(alias).with_context(|| format!("no import {alias}"))?;
        let start = path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
        Ok((&path[start..], name))
    }
}

impl<'a> Reader<'a> {
    fn entry(&mut self, package: &'a str, name: &'a str) -> Result<Entry> {
        let Package { source, messages, .. } = &self.packages[package];
        let declaration = &source.types[name];
        let scope = Scope { package, declaration };
        let mut lines = Vec::new();
        let (keyword, words) = match &declaration.body {
            Body::Named(_) if declaration.markers.has("enum") => {
                let constants = source.constants.iter().filter(|(_, constant)| constant.type_name == name);
                let mut values =
                    constants.map(|(name, _)| self.constant(name, scope)).collect::<Result<Vec<_>>>()?;
                values.sort_unstable();
                values.dedup();
                ("enum", values.iter().map(|value| format!("{value:?}")).collect())
            }
            Body::Named(list) => ("wrapper", vec![self.spell(list, scope, package)?]),
            Body::Struct(members) if members.iter().any(|member| member.name == "Raw") => ("raw", Vec::new()),
            Body::Struct(members) => {
                lines = self.fields(members, messages.get(name), scope)?;
                let untagged =
                    !members.is_empty() && members.iter().all(|member| member.tag("json").is_none());
                let keyword = match is_kind(declaration) {
                    true => "kind",
                    false if untagged => "either",
                    false => "struct",
                };
                (keyword, topology(&declaration.markers))
            }
        };
        Ok(Entry { keyword, head: Line::new(name, words, self.minor), lines })
    }

    fn fields(
        &mut self,
        members: &'a [Member],
        numbers: Option<&Vec<u32>>,
        scope: Scope<'a>,
    ) -> Result<Vec<Line>> {
        let members: Vec<_> = members
            .iter()
            .filter(|member| !is_type_meta(member) && member.tag("json") != Some("-"))
            .collect();
        // generated.proto declares fields in Go's order, but not always under the same names.
        ensure!(numbers.is_none_or(|numbers| numbers.len() == members.len()), "its message has other fields");
        let numbered = members.into_iter().enumerate();
        numbered
            .map(|(index, member)| self.field(member, numbers.map(|numbers| numbers[index]), scope))
            .collect()
    }

    fn field(&mut self, member: &'a Member, number: Option<u32>, scope: Scope<'a>) -> Result<Line> {
        let type_name = self.spell(&member.type_name, scope, scope.package)?;
        let number = number.map_or("-".to_owned(), |number| number.to_string());
        let mut json = member.tag("json").unwrap_or_default().split(',');
        let name = match json.next().unwrap_or_default() {
            "" if member.name.is_empty() => {
                let words = [number].into_iter().chain(topology(&member.markers)).collect();
                return Ok(Line::new(&format!("...{type_name}"), words, self.minor));
            }
            "" => &member.name,
            name => name,
        };
        let options: Vec<_> = json.collect();
        let markers = &member.markers;
        let required =
            markers.has("required") || !(markers.has("optional") || options.contains(&"omitempty"));

        let mut words = vec![type_name, number];
        words.extend(
            ["omitzero", "omitempty"].into_iter().find(|omit| options.contains(omit)).map(Into::into),
        );
        words.extend(required.then(|| "required".to_owned()));
        words.extend(topology(markers));
        words.extend(member.tag("patchStrategy").map(|strategy| format!("patch={strategy}")));
        words.extend(member.tag("patchMergeKey").map(|key| format!("patchKey={key}")));
        if let Some(default) = markers.get("default") {
            words.push(format!("default={}", self.literal(default, scope)?));
        }
        Ok(Line::new(name, words, self.minor))
    }

    fn literal(&self, default: &str, scope: Scope<'a>) -> Result<String> {
        let Some(name) = default.strip_prefix("ref(") else { return Ok(default.to_owned()) };
        Ok(format!("{:?}", self.constant(name.trim_end_matches(')'), scope)?))
    }

    /// The text of a constant, which may be defined as another one, or a conversion of it.
    fn constant(&self, expression: &'a str, scope: Scope<'a>) -> Result<&'a str> {
        let (package, name) = scope.resolve(expression)?;
        let source = &self.packages.get(package).with_context(|| format!("{package} is not read"))?.source;
        if let Some(text) = source.constant(name) {
            return Ok(text);
        }
        let other =
            &source.constants.get(name).with_context(|| format!("unknown constant {name}"))?.expression;
        self.constant(
            other.trim_end_matches(')').rsplit('(').next().unwrap_or(other),
            Scope { package, ..scope },
        )
    }

    /// A Go type as the file of the package `home` spells it.
    fn spell(&mut self, expression: &'a str, scope: Scope<'a>, home: &str) -> Result<String> {
        if let Some(word) = primitive(expression) {
            return Ok(word.to_owned());
        }
        for prefix in ["*", "[]"] {
            if let Some(inner) = expression.strip_prefix(prefix) {
                return Ok(format!("{prefix}{}", self.spell(inner, scope, home)?));
            }
        }
        if let Some((_, values)) = expression.strip_prefix("map[").and_then(|rest| rest.split_once(']')) {
            return Ok(format!("{{}}{}", self.spell(values, scope, home)?));
        }

        let (package, name) = scope.resolve(expression)?;
        let qualified = format!("{package}.{name}");
        if let Some(word) = primitive(&qualified) {
            return Ok(word.to_owned());
        }
        let Some(Package { source, messages, .. }) = self.packages.get(package) else {
            bail!("{qualified} is in a package that is not read");
        };
        let declaration = source.types.get(name).with_context(|| format!("unknown type {qualified}"))?;
        match &declaration.body {
            Body::Named(inner) if !declaration.markers.has("enum") && !messages.contains_key(name) => {
                self.spell(inner, Scope { package, declaration }, home)
            }
            _ => {
                self.wanted.push((package, name));
                Ok(if package == home { name.to_owned() } else { qualified })
            }
        }
    }
}

/// What the markers of a type or field say about how it merges.
fn topology(markers: &Markers) -> Vec<String> {
    let keys = markers.all("listMapKey").collect::<Vec<_>>().join(",");
    let words = [
        markers.get("listType").map(|list_type| format!("list={list_type}")),
        (!keys.is_empty()).then(|| format!("keys={keys}")),
        markers.get("mapType").or(markers.get("structType")).map(|map_type| format!("map={map_type}")),
        markers.has("unionDiscriminator").then(|| "discriminator".to_owned()),
    ];
    words.into_iter().flatten().collect()
}

fn primitive(go_type: &str) -> Option<&'static str> {
    PRIMITIVES.iter().find(|(name, _)| *name == go_type).map(|&(_, word)| word)
}

fn is_kind(declaration: &Declaration) -> bool {
    matches!(&declaration.body, Body::Struct(members) if members.iter().any(is_type_meta))
}

fn is_type_meta(member: &Member) -> bool {
    member.name.is_empty() && member.type_name.ends_with("TypeMeta")
}
