//! Turns the table of built-in types into static schemas, typed views and OpenAPI definitions.

mod definitions;
mod names;
mod schemas;
mod table;
mod views;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use table::{Package, Shape, Table};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-changed=table");
    println!("cargo::rerun-if-env-changed={}", keelson_descriptions::SOURCE_VARIABLE);
    let mut files = Vec::new();
    for entry in fs::read_dir("table")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "txt") {
            files.push(fs::read_to_string(path)?);
        }
    }
    files.sort();
    let table = Table::parse(&files)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("types.rs"), rust(&table)?)?;
    let api_versions = fs::read_to_string("table/api-versions")?;
    fs::write(out.join("definitions.deflate"), definitions::compressed(&table, &api_versions)?)?;
    Ok(())
}

fn rust(table: &Table) -> Result<String> {
    let mut out = String::new();
    let field_names = table.field_names();
    writeln!(out, "pub(crate) static FIELD_NAMES: &[&str] = &{field_names:?};")?;
    schemas::write_index(&mut out, table)?;

    let mut groups = BTreeMap::<_, Vec<&Package>>::new();
    for package in &table.packages {
        groups.entry(package.directory).or_default().push(package);
    }
    for (directory, packages) in groups {
        writeln!(out, "#[allow(clippy::should_implement_trait, reason = \"a field is named `not`\")]")?;
        writeln!(out, "pub mod {directory} {{")?;
        for package in packages {
            writeln!(out, "/// `{}`.\npub mod {} {{", package.api_version, package.version)?;
            writeln!(out, "use crate::vocabulary::*;")?;
            for item in &package.types {
                schemas::write(&mut out, table, item)?;
                match &item.shape {
                    Shape::Enum(values) => views::write_enum(&mut out, item, values)?,
                    Shape::Struct { .. } if !item.is_list() => {
                        views::write(&mut out, table, item, &field_names)?
                    }
                    _ => {}
                }
            }
            writeln!(out, "}}")?;
        }
        writeln!(out, "}}")?;
    }
    Ok(out)
}
