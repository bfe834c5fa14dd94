//! Checks the codecs against objects that Go encoded, such as `testdata/HEAD` in the module `k8s.io/api`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use keelson_object::protobuf::{self, Envelope};
use keelson_object::{Decoded, Schema, TypeMeta, Value, json, normalize, yaml};

pub(crate) fn command() -> Command {
    Command::new("roundtrip")
        .about("Convert each NAME.json, NAME.yaml and NAME.pb in the folders into the other two")
        .arg(
            Arg::new("folders")
                .value_name("DIR")
                .num_args(1..)
                .required(true)
                .value_parser(value_parser!(PathBuf)),
        )
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let mut files = Vec::new();
    for folder in arguments.get_many::<PathBuf>("folders").into_iter().flatten() {
        for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
            files.push(entry?.path());
        }
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "pb"));
    files.sort();

    let (mut passed, mut failed, mut unknown) = (0, 0, 0);
    for file in files {
        match check(&file) {
            Ok(Checked::Passed) => passed += 1,
            Ok(Checked::UnknownKind) => unknown += 1,
            Err(error) => {
                println!("{}: {error:#}", file.display());
                failed += 1;
            }
        }
    }
    println!("{passed} passed, {failed} failed, {unknown} skipped because the kind is not built in");
    ensure!(failed == 0, "some objects do not convert");
    ensure!(passed > 0, "no object of a built-in kind was found");
    Ok(())
}

enum Checked {
    Passed,
    UnknownKind,
}

fn check(file: &Path) -> Result<Checked> {
    let their_protobuf = fs::read(file)?;
    let Envelope { api_version, kind, message } = Envelope::open(&their_protobuf)?;
    // A watch event does not say what it is, but its file is named GROUP.VERSION.KIND.pb.
    let name = file.file_stem().and_then(|stem| stem.to_str()?.rsplit('.').next()).unwrap_or_default();
    let names_itself = !kind.is_empty();
    let Some(schema) = keelson_types::schema_of(api_version, if names_itself { kind } else { name }) else {
        return Ok(Checked::UnknownKind);
    };
    let type_meta = TypeMeta { api_version, kind };
    let read =
        |extension| fs::read(file.with_extension(extension)).with_context(|| format!("reading .{extension}"));
    let their_json = read("json")?;
    let expected = json::parse(&their_json)?;
    let same_as_theirs = |what: &str, json: &[u8]| {
        let found = json::parse(json).with_context(|| what.to_owned())?;
        ensure!(found == expected, "{what} differs from the JSON at {}", difference(&found, &expected));
        Ok(())
    };

    let object = without_findings(json::decode(&their_json, schema)?)?;
    same_as_theirs("decoded JSON", &json::to_vec(&object))?;
    let mut normalized = object.clone();
    normalize(&mut normalized, schema)?;
    ensure!(normalized.shares(&object), "decoded JSON is not normal at {}", difference(&normalized, &object));

    let mut our_yaml = Vec::new();
    yaml::encode(&object, &mut our_yaml);
    for (what, text) in [("decoded YAML", read("yaml")?), ("our YAML", our_yaml)] {
        same_as_theirs(what, &json::to_vec(&without_findings(yaml::decode(&text, schema)?)?))?;
    }

    let mut decoded = protobuf::decode(message, schema)?;
    if names_itself {
        decoded.ensure_map().insert("apiVersion", api_version);
        decoded.ensure_map().insert("kind", kind);
    }
    same_as_theirs("decoded protobuf", &json::to_vec(&decoded))?;
    let mut transcoded = Vec::new();
    protobuf::to_json(message, schema, names_itself.then_some(type_meta), &mut transcoded)?;
    let (found, served) = (json::parse(&transcoded)?, as_served(expected.clone()));
    ensure!(found == served, "transcoded protobuf differs from the JSON at {}", difference(&found, &served));

    for (what, object) in [("JSON", &object), ("protobuf", &decoded)] {
        let ours = in_envelope(object, schema, type_meta);
        ensure!(ours == their_protobuf, "the protobuf made from decoded {what} has other bytes");
    }
    Ok(Checked::Passed)
}

/// Transcoding is for answers, in which a StatefulSet's claim templates say what they are.
fn as_served(mut object: Value) -> Value {
    let spec = object.as_map_mut().and_then(|object| object.get_mut("spec")?.as_map_mut());
    if let Some(templates) = spec.and_then(|spec| spec.get_mut("volumeClaimTemplates")?.as_list_mut()) {
        for template in templates.make_mut() {
            template.ensure_map().insert("apiVersion", "v1");
            template.ensure_map().insert("kind", "PersistentVolumeClaim");
        }
    }
    object
}

fn without_findings(decoded: Decoded) -> Result<Value> {
    ensure!(decoded.findings.is_empty(), "{}", decoded.findings);
    Ok(decoded.value)
}

fn in_envelope(object: &Value, schema: &Schema, type_meta: TypeMeta<'_>) -> Vec<u8> {
    let (mut message, mut wrapped) = (Vec::new(), Vec::new());
    protobuf::encode(object, schema, &mut message);
    protobuf::wrap(type_meta, &message, &mut wrapped);
    wrapped
}

/// The path of the first difference, and both values there.
fn difference(found: &Value, expected: &Value) -> String {
    let inner = match (found, expected) {
        (Value::Map(a), Value::Map(b)) => {
            let key = a.keys().chain(b.keys()).find(|key| a.get(key) != b.get(key));
            key.map(|key| (format!(".{key}"), a.get(key), b.get(key)))
        }
        (Value::List(a), Value::List(b)) => {
            let index = (0..a.len().max(b.len())).find(|index| a.get(*index) != b.get(*index));
            index.map(|index| (format!("[{index}]"), a.get(index), b.get(index)))
        }
        _ => None,
    };
    match inner {
        Some((step, Some(found), Some(expected))) => step + &difference(found, expected),
        Some((step, found, _)) => format!("{step}: {}", if found.is_some() { "extra" } else { "missing" }),
        None => format!(": {found}, not {expected}"),
    }
}
