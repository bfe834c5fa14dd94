//! What a file of cases says.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use keelson_object::{Map, Str, Value, yaml};

pub(crate) const JSON: &str = "application/json";
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(crate) const APPLY_PATCH: &str = "application/apply-patch+yaml";

const VERBS: &[(&str, Method, &str)] = &[
    ("get", Method::GET, JSON),
    ("post", Method::POST, JSON),
    ("put", Method::PUT, JSON),
    ("delete", Method::DELETE, JSON),
    ("json-patch", Method::PATCH, "application/json-patch+json"),
    ("merge", Method::PATCH, MERGE_PATCH),
    ("strategic", Method::PATCH, "application/strategic-merge-patch+json"),
    ("apply", Method::PATCH, APPLY_PATCH),
];

pub(crate) struct Case {
    pub(crate) name: Str,
    pub(crate) steps: Vec<Value>,
}

pub(crate) struct Step {
    /// The key that names the action, such as `post` or `try-status`.
    pub(crate) verb: Str,
    pub(crate) action: Action,
    pub(crate) options: Options,
}

pub(crate) enum Action {
    Send {
        method: Method,
        media_type: &'static str,
        target: Str,
        body: Option<Value>,
    },
    /// Gets an object, changes it and puts it back.
    Edit {
        target: Str,
        change: Value,
    },
    /// States the object that the tries after it change.
    Base {
        target: Str,
        body: Value,
    },
    /// Dry runs of a `create`, an `update` or an update of the named subresource.
    Try {
        write: Str,
        under: Str,
        changes: Vec<Value>,
    },
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) headers: Vec<(Str, Str)>,
    pub(crate) save: Option<Str>,
    pub(crate) settle: bool,
    pub(crate) until: Option<Str>,
    pub(crate) quiet: bool,
    pub(crate) managed_fields: bool,
    pub(crate) pick: Vec<Str>,
    pub(crate) show: Vec<Str>,
    pub(crate) says: Vec<Str>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Case>> {
    let file = yaml::parse(&fs::read(path).with_context(|| path.display().to_string())?)?;
    let mut cases: Vec<Case> = Vec::new();
    for case in file.as_list().context("the file must be a list of cases")? {
        if case.get("flags").is_some() {
            continue;
        }
        let mut keys = Keys::of(case)?;
        if let Some(other) = keys.text("include") {
            cases.extend(read(&path.with_file_name(&*other))?);
            keys.finish()?;
            continue;
        }
        let name = keys.text("case").context("a case needs a name, as `case`")?;
        ensure!(cases.iter().all(|case| case.name != name), "two cases are named {name}");
        cases.push(Case { name, steps: keys.list("steps") });
        keys.finish()?;
    }
    Ok(cases)
}

/// What an item `flags` lists.
pub(crate) fn flags(text: &[u8]) -> Result<Vec<Str>> {
    let file = yaml::parse(text)?;
    let Some(item) = file.as_list().into_iter().flatten().find(|item| item.get("flags").is_some()) else {
        return Ok(Vec::new());
    };
    let mut keys = Keys::of(item)?;
    let flags = keys.texts("flags");
    keys.finish().map(|()| flags)
}

impl Step {
    pub(crate) fn parse(step: &Value) -> Result<Self> {
        let mut keys = Keys::of(step)?;
        let (verb, action) = keys.action()?;
        let options = keys.options();
        keys.finish()?;
        Ok(Self { verb, action, options })
    }
}

/// A map whose keys are taken one by one, so that a misspelt one is left over.
struct Keys(Map);

impl Keys {
    fn of(value: &Value) -> Result<Self> {
        Ok(Self(value.as_map().with_context(|| format!("{value} must be a map"))?.clone()))
    }

    fn action(&mut self) -> Result<(Str, Action)> {
        let body = self.0.remove("body");
        for (verb, method, media_type) in VERBS {
            if let Some(target) = self.text(verb) {
                return Ok((
                    (*verb).into(),
                    Action::Send { method: method.clone(), media_type, target, body },
                ));
            }
        }
        if let Some(target) = self.text("edit") {
            return Ok(("edit".into(), Action::Edit { target, change: body.context("edit needs a body")? }));
        }
        if let Some(target) = self.text("base") {
            return Ok(("base".into(), Action::Base { target, body: body.context("base needs a body")? }));
        }
        let verb = self.0.keys().find(|key| key.starts_with("try-")).context("a step needs a verb")?.clone();
        let (write, under) = (verb.trim_start_matches("try-").into(), self.text("under").unwrap_or_default());
        let changes = self.list(&verb);
        Ok((verb, Action::Try { write, under, changes }))
    }

    fn options(&mut self) -> Options {
        let given = self.0.remove("headers");
        let given = given.iter().filter_map(Value::as_map).flat_map(Map::iter);
        let mut headers: Vec<_> =
            given.map(|(name, value)| (name.to_lowercase().into(), text(value))).collect();
        let mut header =
            |name: &str, value: Option<Str>| headers.extend(value.map(|value| (name.into(), value)));
        header("content-type", self.text("type"));
        header("user-agent", self.text("by"));
        header("authorization", self.text("token").map(|token| format!("Bearer {token}").into()));
        header("accept", self.text("accept").map(media_type));
        for (index, name) in self.texts("as").into_iter().enumerate() {
            header(if index == 0 { "impersonate-user" } else { "impersonate-group" }, Some(name));
        }
        Options {
            headers,
            save: self.text("save"),
            settle: self.flag("settle"),
            until: self.text("until"),
            quiet: self.flag("quiet"),
            managed_fields: self.flag("managedFields"),
            pick: self.texts("pick"),
            show: self.texts("show"),
            says: self.texts("says"),
        }
    }

    fn text(&mut self, key: &str) -> Option<Str> {
        self.0.remove(key).as_ref().map(text)
    }

    fn flag(&mut self, key: &str) -> bool {
        self.0.remove(key) == Some(true.into())
    }

    /// One item needs no brackets.
    fn list(&mut self, key: &str) -> Vec<Value> {
        match self.0.remove(key) {
            Some(Value::List(items)) => items.to_vec(),
            other => other.into_iter().collect(),
        }
    }

    fn texts(&mut self, key: &str) -> Vec<Str> {
        self.list(key).iter().map(text).collect()
    }

    fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(key) => bail!("unknown key {key:?}"),
            None => Ok(()),
        }
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn text(value: &Value) -> Str {
    value.as_str().map_or_else(|| value.to_string().into(), Str::from)
}

fn media_type(accept: Str) -> Str {
    let kind = match &*accept {
        "table" => "Table",
        "metadata" => "PartialObjectMetadata",
        "metadata-list" => "PartialObjectMetadataList",
        _ => return accept,
    };
    format!("{JSON};as={kind};g=meta.k8s.io;v=v1").into()
}
