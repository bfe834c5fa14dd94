//! `cargo xtask notices`: the licences and notices that must go with a copy of the program.
//!
//! They are read from the dependencies' own files, so they are never stale and are not kept in this repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The wheel takes every `LICENSE*` of the repository's root.
pub(crate) const FILE: &str = "LICENSE-DEPENDENCIES";
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// It is never compiled, but the program holds its text for `kubectl explain`.
const QUOTED_CRATE: &str = "k8s-openapi";
const NAME_STARTS: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

const PREFACE: &str = "\
keelson contains Rust's standard library, under the Apache License 2.0, and the crates below, all unchanged.
The source of each is at https://crates.io/crates/NAME/VERSION. The texts of their licences follow the list.
";

const GLIBC: &str = "\
This program also contains the GNU C Library, Copyright (C) Free Software Foundation, Inc., under the
GNU Lesser General Public License, version 2.1 or later. To link it with another version of that library,
run `cargo xtask dist` in keelson's source.
";
/// Where Debian, Fedora and Arch keep that licence.
const GLIBC_LICENCES: [&str; 3] = [
    "/usr/share/common-licenses/LGPL-2.1",
    "/usr/share/licenses/glibc/COPYING.LIB",
    "/usr/share/licenses/spdx/LGPL-2.1-or-later.txt",
];

pub(crate) fn command() -> clap::Command {
    clap::Command::new("notices").about(format!("Write {FILE}, which the next wheel will hold"))
}

pub(crate) fn run() -> Result<()> {
    fs::write(Path::new(ROOT).join(FILE), of_program()?).with_context(|| format!("cannot write {FILE}"))
}

pub(crate) fn of_static_program() -> Result<String> {
    let licence = GLIBC_LICENCES.iter().find_map(|path| fs::read_to_string(path).ok());
    let licence = licence.unwrap_or_else(|| {
        eprintln!("This machine has no text of the LGPL 2.1. Add it before you pass the program on.");
        String::new()
    });
    Ok(of_program()? + &section("glibc", &format!("{GLIBC}\n{licence}")))
}

fn of_program() -> Result<String> {
    // Only this tells what one package links: the metadata joins the features of the whole workspace.
    let tree = cargo("tree --package=keelson --edges=normal,no-proc-macro --prefix=none --format={p}")?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --format-version=1 --filter-platform=host-tuple")?)?;

    let (mut list, mut holders) = (String::new(), BTreeMap::<String, BTreeSet<&str>>::new());
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|field| package[field].as_str().unwrap_or_default());
        // The tree gives our own crates with their paths.
        if linked.contains(&*format!("{name} v{version}")) || name == QUOTED_CRATE {
            list += &format!("{name} {version}: {licence}\n");
            for file in licence_files(&Path::new(manifest).with_file_name(""))? {
                let text = String::from_utf8_lossy(&fs::read(file)?).trim_end().to_owned();
                holders.entry(text).or_default().insert(name);
            }
        }
    }
    let sections =
        holders.iter().map(|(text, names)| (Vec::from_iter(names.iter().copied()).join(", "), text));
    let sections: BTreeSet<_> = sections.map(|(names, text)| section(&names, text)).collect();
    Ok(format!("{PREFACE}\n{list}{}", String::from_iter(sections)))
}

fn section(title: &str, text: &str) -> String {
    format!("\n==== {title}\n\n{text}\n")
}

/// At any depth, because a crate may carry another project's code.
fn licence_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.file_type()?.is_dir() {
            files.extend(licence_files(&entry.path())?);
        } else if NAME_STARTS.iter().any(|start| name.starts_with(start)) && !name.ends_with(".RS") {
            files.push(entry.path());
        }
    }
    Ok(files)
}

fn cargo(arguments: &str) -> Result<String> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let cargo = cargo.current_dir(ROOT).args(arguments.split(' ')).arg("--locked").stderr(Stdio::inherit());
    let answer = cargo.output().context("cannot run cargo")?;
    ensure!(answer.status.success(), "`cargo {arguments}` failed");
    Ok(String::from_utf8(answer.stdout)?)
}
