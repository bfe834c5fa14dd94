//! Reads the type and constant declarations of Go files. It relies on gofmt's layout.

use std::collections::BTreeMap;
use std::rc::Rc;

/// The declarations of one package.
#[derive(Default)]
pub(super) struct Source {
    pub(super) types: BTreeMap<String, Declaration>,
    pub(super) constants: BTreeMap<String, Constant>,
}

pub(super) struct Declaration {
    pub(super) markers: Markers,
    pub(super) body: Body,
    /// The import paths of its file, by the names they have there.
    pub(super) imports: Rc<BTreeMap<String, String>>,
}

pub(super) enum Body {
    Struct(Vec<Member>),
    /// Another name for this type expression.
    Named(String),
}

pub(super) struct Member {
    /// Empty when the member is embedded.
    pub(super) name: String,
    pub(super) type_name: String,
    pub(super) markers: Markers,
    tags: String,
}

pub(super) struct Constant {
    pub(super) type_name: String,
    pub(super) expression: String,
}

/// The `+name=value` lines of a comment.
#[derive(Default)]
pub(super) struct Markers(Vec<(String, String)>);

impl Source {
    pub(super) fn add_file(&mut self, text: &str) {
        let imports = Rc::new(imports(text));
        let mut markers = Markers::default();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if markers.read(line) {
                continue;
            }
            let markers = std::mem::take(&mut markers);
            if line == "const (" {
                lines.by_ref().take_while(|line| *line != ")").for_each(|line| self.add_constant(line));
            } else if let Some(constant) = line.strip_prefix("const ") {
                self.add_constant(constant);
            } else if let Some((name, rest)) =
                line.strip_prefix("type ").and_then(|rest| rest.split_once(' '))
            {
                let body = match rest {
                    "struct {" => Body::Struct(members(lines.by_ref().take_while(|line| *line != "}"))),
                    "struct{}" => Body::Struct(Vec::new()),
                    _ => Body::Named(without_comment(rest).trim_start_matches("= ").to_owned()),
                };
                // An alias is the type that it names, whatever its own comment says.
                let markers = if rest.starts_with('=') { Markers::default() } else { markers };
                self.types.insert(name.to_owned(), Declaration { markers, body, imports: imports.clone() });
            }
        }
    }

    /// The text of a string constant, if this package spells it out.
    pub(super) fn constant(&self, name: &str) -> Option<&str> {
        self.constants.get(name)?.expression.split('"').nth(1)
    }

    fn add_constant(&mut self, line: &str) {
        let Some((left, expression)) = without_comment(line).split_once(" = ") else { return };
        let mut words = left.split_whitespace();
        let Some(name) = words.next() else { return };
        let converted_to = expression.split_once('(').map(|(type_name, _)| type_name);
        let type_name = words.next().or(converted_to).unwrap_or_default().to_owned();
        self.constants.insert(name.to_owned(), Constant { type_name, expression: expression.to_owned() });
    }
}

impl Member {
    pub(super) fn tag(&self, key: &str) -> Option<&str> {
        self.tags.split_once(&format!("{key}:\""))?.1.split('"').next()
    }
}

impl Markers {
    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Takes in a line, and tells whether it was a comment.
    fn read(&mut self, line: &str) -> bool {
        let Some(comment) = line.trim().strip_prefix("//") else { return false };
        if let Some(marker) = comment.trim().strip_prefix('+') {
            let (name, value) = marker.split_once('=').unwrap_or((marker, ""));
            self.0.push((name.to_owned(), value.to_owned()));
        }
        true
    }
}

fn members<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Member> {
    let mut members = Vec::new();
    let mut markers = Markers::default();
    for line in lines {
        if markers.read(line) {
            continue;
        }
        let markers = std::mem::take(&mut markers);
        // Every member of an API type has tags, and no line of a block comment does.
        let Some((declaration, tags)) = line.split_once('`') else { continue };
        let mut words = declaration.split_whitespace().rev().map(str::to_owned);
        if let Some(type_name) = words.next() {
            members.push(Member {
                name: words.next().unwrap_or_default(),
                type_name,
                markers,
                tags: tags.into(),
            });
        }
    }
    members
}

fn imports(text: &str) -> BTreeMap<String, String> {
    let block = text.lines().skip_while(|line| *line != "import (").take_while(|line| *line != ")");
    let single = text.lines().filter_map(|line| line.strip_prefix("import "));
    let import = |line: &str| {
        let mut parts = line.split('"');
        let (alias, path) = (parts.next()?.trim(), parts.next()?);
        let name = if alias.is_empty() { path.rsplit('/').next()? } else { alias };
        Some((name.to_owned(), path.to_owned()))
    };
    block.chain(single).filter_map(import).collect()
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    if line.starts_with("//") { "" } else { line.split(" //").next().unwrap_or(line).trim_end() }
}
