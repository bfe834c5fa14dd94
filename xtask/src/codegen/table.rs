//! The table as lines that know their releases: how releases merge, and how it is written.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::fmt;

use super::upstream::RELEASES;

/// A file per package, by names such as `core/v1`.
#[derive(Default)]
pub(super) struct Table(pub(super) BTreeMap<&'static str, File>);

pub(super) struct File {
    pub(super) header: String,
    pub(super) entries: BTreeMap<String, Entry>,
}

/// A type and its fields.
pub(super) struct Entry {
    pub(super) keyword: &'static str,
    pub(super) head: Line,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Line {
    name: String,
    words: Vec<String>,
    releases: (u8, u8),
}

impl Table {
    /// Adds an older release. Where the two describe something differently, the newer is kept.
    pub(super) fn absorb(&mut self, older: Self) {
        merge(&mut self.0, older.0, |file, older| merge(&mut file.entries, older.entries, Entry::absorb));
    }

    /// The text of each file, by its name.
    pub(super) fn files(&self) -> BTreeMap<String, String> {
        let file_name = |package: &str| format!("{}.txt", package.replace('/', "."));
        self.0.iter().map(|(package, file)| (file_name(package), file.to_string())).collect()
    }
}

fn merge<K: Ord, V>(newer: &mut BTreeMap<K, V>, older: BTreeMap<K, V>, absorb: impl Fn(&mut V, V)) {
    for (key, value) in older {
        match newer.entry(key) {
            Occupied(present) => absorb(present.into_mut(), value),
            Vacant(absent) => drop(absent.insert(value)),
        }
    }
}

impl Entry {
    fn absorb(&mut self, older: Self) {
        self.head.releases.0 = older.head.releases.0;
        for line in older.lines {
            match self.lines.iter_mut().find(|present| present.name == line.name) {
                Some(present) => present.releases.0 = line.releases.0,
                None => self.lines.push(line),
            }
        }
    }
}

impl Line {
    pub(super) fn new(name: &str, words: Vec<String>, minor: u8) -> Self {
        Self { name: name.to_owned(), words, releases: (minor, minor) }
    }

    /// Releases are written only where they are narrower than those of what holds the line.
    fn write(&self, f: &mut fmt::Formatter<'_>, within: (u8, u8)) -> fmt::Result {
        f.write_str(&self.name)?;
        self.words.iter().try_for_each(|word| write!(f, " {word}"))?;
        let (first, last) = self.releases;
        if first > within.0 {
            write!(f, " since={first}")?;
        }
        if last < within.1 {
            write!(f, " until={last}")?;
        }
        writeln!(f)
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let every_release = (RELEASES[RELEASES.len() - 1].0, RELEASES[0].0);
        writeln!(f, "# Written by `cargo xtask codegen`.\n{}", self.header)?;
        for entry in self.entries.values() {
            write!(f, "\n{} ", entry.keyword)?;
            entry.head.write(f, every_release)?;
            for line in &entry.lines {
                f.write_str("  ")?;
                line.write(f, entry.head.releases)?;
            }
        }
        Ok(())
    }
}
