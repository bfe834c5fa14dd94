//! `cargo xtask codegen`: derives the table of built-in types from upstream's API packages.
//!
//! The table's format is described in `crates/types/table/README.md`.

mod facts;
mod go;
mod table;
mod upstream;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};

use table::Table;

pub(crate) fn command() -> Command {
    let check = Arg::new("check")
        .long("check")
        .action(ArgAction::SetTrue)
        .help("Fail if the table is out of date, and change nothing");
    Command::new("codegen").about("Derive the table of built-in types (needs Go)").arg(check)
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/types/table");
    let mut wanted = derive()?.files();
    wanted.insert("api-versions".to_owned(), upstream::api_versions()?.join("\n") + "\n");
    let present = read_files(&directory)?;
    let changed = wanted.iter().filter(|&(name, text)| present.get(name) != Some(text));
    let obsolete = present.keys().filter(|name| !wanted.contains_key(*name));

    if arguments.get_flag("check") {
        let stale: Vec<_> = changed.map(|(name, _)| name).chain(obsolete).map(String::as_str).collect();
        ensure!(stale.is_empty(), "run `cargo xtask codegen`: out of date are {}", stale.join(", "));
        return Ok(());
    }
    for (name, text) in changed {
        fs::write(directory.join(name), text).with_context(|| format!("writing {name}"))?;
    }
    for name in obsolete {
        fs::remove_file(directory.join(name)).with_context(|| format!("removing {name}"))?;
    }
    Ok(())
}

fn derive() -> Result<Table> {
    let mut table = Table::default();
    for &(minor, patch) in upstream::RELEASES {
        let packages = upstream::load(minor, patch)?;
        table.absorb(facts::of(&packages, minor).with_context(|| format!("in release 1.{minor}"))?);
    }
    Ok(table)
}

fn read_files(directory: &Path) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).with_context(|| format!("reading {}", directory.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name != "README.md" {
            files.insert(name, fs::read_to_string(entry.path())?);
        }
    }
    Ok(files)
}
