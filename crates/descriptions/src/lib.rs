//! The descriptions that `kubectl explain` shows, read from the source of the `k8s-openapi` crate.
//!
//! This is for build scripts. The text is upstream's, so it is not kept in this repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The start of the name that cargo gives to the version in our manifest.
const PACKAGE: &str = "k8s-openapi-0.29.";
const RELEASE: &str = "src/v1_34";

/// Names the unpacked crate, for build systems that keep it in a place of their own.
pub const SOURCE_VARIABLE: &str = "K8S_OPENAPI_SOURCE";

#[derive(Debug, Default, PartialEq)]
pub struct Description {
    pub text: Option<String>,
    pub fields: HashMap<String, String>,
}

/// The description of each type, by its name in OpenAPI.
pub fn read() -> io::Result<HashMap<String, Description>> {
    let source = locate().ok_or_else(|| {
        io::Error::other(format!(
            "cannot find the source of {PACKAGE}x: set {SOURCE_VARIABLE} to its directory"
        ))
    })?;
    let mut descriptions = HashMap::new();
    let mut paths = vec![source.join(RELEASE)];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(children(&path));
        } else {
            descriptions.extend(parse(&fs::read_to_string(path)?));
        }
    }
    Ok(descriptions)
}

/// Looks in cargo's registry cache, then where `cargo vendor` puts crates.
fn locate() -> Option<PathBuf> {
    if let Some(source) = env::var_os(SOURCE_VARIABLE) {
        return Some(source.into());
    }
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = home.into_iter().flat_map(|home| children(&home.join("registry/src")));
    // A build script runs in its package's directory.
    let package = env::current_dir().ok()?;
    let above = package.ancestors().skip(1).take(3);
    let vendors = above.flat_map(|directory| [directory.to_owned(), directory.join("vendor")]);
    registries.chain(vendors).flat_map(|directory| children(&directory)).find(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with(PACKAGE) || name == "k8s-openapi") && path.join(RELEASE).is_dir()
    })
}

fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Reads the JSON schema that ends a type's file, where descriptions are free of rustdoc's escapes.
fn parse(file: &str) -> Option<(String, Description)> {
    const TYPE_DEPTH: usize = 12;
    const FIELD_DEPTH: usize = 16;
    const IN_FIELD_DEPTH: usize = 20;

    let name = file.lines().next()?.strip_prefix("// Generated from definition ")?;
    let mut description = Description::default();
    let mut field = "";
    for line in file.rsplit_once("fn json_schema(")?.1.lines() {
        match (line.len() - line.trim_start().len(), described(line)) {
            (TYPE_DEPTH, Some(text)) => description.text = Some(text),
            (FIELD_DEPTH, _) => field = line.split('"').nth(1).unwrap_or_default(),
            (IN_FIELD_DEPTH, Some(text)) => drop(description.fields.insert(field.to_owned(), text)),
            _ => {}
        }
    }
    Some((name.to_owned(), description))
}

/// The string literal that follows the key `"description"`.
fn described(line: &str) -> Option<String> {
    let rest = line.split_once("\"description\"")?.1;
    serde_json::from_str(rest.get(rest.find('"')?..=rest.rfind('"')?)?).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_types_and_both_forms_of_field() {
        let descriptions = super::read().unwrap();
        let event = &descriptions["io.k8s.api.core.v1.Event"];
        assert!(event.text.as_ref().unwrap().starts_with("Event"));
        assert!(event.fields["count"].contains("number"));
        assert!(event.fields["involvedObject"].contains("object"));

        let class = &descriptions["io.k8s.api.scheduling.v1.PriorityClass"];
        assert!(class.fields["description"].starts_with("description"));
    }
}
