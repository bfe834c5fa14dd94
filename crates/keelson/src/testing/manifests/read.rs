//! Finds the objects in files, folders and text, each with the line that it starts on.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use keelson_object::yaml::{self, Document};
use keelson_object::{Value, json};
use serde::Serialize;
use serde_json::value::RawValue;

use super::text;
use crate::Error;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// They lie among manifests, and are none.
const KUSTOMIZE_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "kustomizeconfig.yaml"];

#[derive(Clone)]
pub(in crate::testing) enum Source {
    Path(PathBuf),
    Text(String),
    /// A type's name, and its JSON or why it has none.
    Object(&'static str, Result<String, String>),
}

pub(super) struct Manifest {
    /// Such as `crds/widget.yaml:12`.
    pub(super) place: String,
    pub(super) object: Value,
}

impl Source {
    pub(in crate::testing) fn of_object<T: Serialize + ?Sized>(object: &T) -> Self {
        Self::Object(std::any::type_name::<T>(), serde_json::to_string(object).map_err(|why| why.to_string()))
    }

    pub(super) fn read(&self, found: &mut Vec<Manifest>) -> Result<(), Error> {
        match self {
            Self::Path(path) if path.is_dir() => {
                let mut files = Vec::new();
                find_files(path, &mut files)?;
                if files.is_empty() {
                    let cause = format_args!("{path:?} has no .yaml, .yml or .json file");
                    return Err(Error::new(cause, "check the path"));
                }
                files.iter().try_for_each(|file| read_file(file, found))
            }
            Self::Path(path) => read_file(path, found),
            Self::Text(text) => parse(text.as_bytes(), &|line| format!("line {line} of the text"), found),
            Self::Object(name, Ok(json)) => parse(json.as_bytes(), &|_| name.to_string(), found),
            Self::Object(name, Err(why)) => Err(fault(name, why)),
        }
    }
}

/// Leaves out the text, which may be a Secret's.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => fmt::Debug::fmt(path, f),
            Self::Text(_) => f.write_str("text"),
            Self::Object(name, _) => f.write_str(name),
        }
    }
}

/// In the order of their names. Hidden ones are passed over, and so are links to folders, which could go round.
fn find_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|error| Error::file("read", folder, &error))?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".") || KUSTOMIZE_FILES.iter().any(|other| name == *other) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_files(&path, files)?;
        } else if path
            .extension()
            .is_some_and(|found| EXTENSIONS.iter().any(|it| found.eq_ignore_ascii_case(it)))
        {
            files.push(path);
        }
    }
    Ok(())
}

fn read_file(path: &Path, found: &mut Vec<Manifest>) -> Result<(), Error> {
    let bytes = fs::read(path).map_err(|error| Error::file("read", path, &error))?;
    parse(&bytes, &|line| format!("{}:{line}", path.display()), found)
}

fn parse(bytes: &[u8], place: &dyn Fn(usize) -> String, found: &mut Vec<Manifest>) -> Result<(), Error> {
    let documents = json_documents(bytes).map_or_else(|| yaml::parse_all(bytes), Ok);
    for Document { decoded, line, item_lines } in documents.map_err(|(line, why)| fault(place(line), why))? {
        // kubectl takes these too. Charts repeat labels, and a key after `<<` is meant to win.
        for repeated in decoded.findings.iter() {
            tracing::warn!(place = place(line), "{repeated}; the last value is taken");
        }
        if !decoded.value.is_null() {
            unpack(decoded.value, line, &item_lines, place, found)?;
        }
    }
    Ok(())
}

/// Adds an object or, if it is a list such as `kubectl get` prints, its items.
fn unpack(
    object: Value,
    line: usize,
    item_lines: &[usize],
    place: &dyn Fn(usize) -> String,
    found: &mut Vec<Manifest>,
) -> Result<(), Error> {
    if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| text(&object, field).is_empty()) {
        return Err(fault(place(line), format_args!("this is no Kubernetes object: it has no {field}")));
    }
    // A custom kind's name may end in "List" too.
    let item_kind =
        text(&object, "kind").strip_suffix("List").filter(|_| text(&object, "metadata.name").is_empty());
    let (Some(item_kind), Some(items @ (Value::List(_) | Value::Null))) = (item_kind, object.get("items"))
    else {
        found.push(Manifest { place: place(line), object });
        return Ok(());
    };
    for (index, item) in items.as_list().unwrap_or_default().iter().enumerate() {
        let mut item = item.clone();
        // A server leaves both out of the items of a typed list.
        if let Some(members) = item.as_map_mut().filter(|members| !members.contains_key("kind")) {
            members.insert("apiVersion", text(&object, "apiVersion"));
            members.insert("kind", item_kind);
        }
        unpack(item, item_lines.get(index).copied().unwrap_or(line), &[], place, found)?;
    }
    Ok(())
}

/// If all of it is JSON: one object, or several in a row. YAML has neither that, nor all of JSON's escapes.
fn json_documents(bytes: &[u8]) -> Option<Vec<Document>> {
    let json = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    if !json.trim_start().starts_with('{') {
        return None;
    }
    let breaks: Vec<_> = json.match_indices('\n').map(|(_, at)| at.as_ptr()).collect();
    let line = |part: &RawValue| 1 + breaks.partition_point(|at| *at < part.get().as_ptr());
    let document = |whole: &RawValue| {
        let members: HashMap<String, &RawValue> = serde_json::from_str(whole.get()).ok()?;
        let items = members.get("items").and_then(|items| serde_json::from_str::<Vec<_>>(items.get()).ok());
        Some(Document {
            decoded: json::parse_with_findings(whole.get().as_bytes()).ok()?,
            line: line(whole),
            item_lines: items.into_iter().flatten().map(line).collect(),
        })
    };
    serde_json::Deserializer::from_str(json).into_iter().map(|whole| document(whole.ok()?)).collect()
}

fn fault(place: impl Display, why: impl Display) -> Error {
    Error::verbatim(format_args!("{place}: {why}"))
}
