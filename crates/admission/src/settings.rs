//! Reads `--admission-control-config-file`, and gives each plugin its part.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use keelson_auth::ConfigError;
use keelson_object::{FieldPath, Str, Value, yaml};

const FLAG: &str = "admission-control-config-file";

const TYPES: [(&str, &str); 2] = [
    ("apiserver.config.k8s.io/v1", "AdmissionConfiguration"),
    ("apiserver.k8s.io/v1alpha1", "AdmissionConfiguration"),
];

/// Two plugins are older than AdmissionConfiguration, and may have the whole file, under these keys.
const UNVERSIONED: [(&str, &str); 2] =
    [("ImagePolicyWebhook", "imagePolicy"), ("PodNodeSelector", "podNodeSelectorPluginConfig")];

#[derive(Default)]
pub(crate) struct SettingsFile {
    path: PathBuf,
    plugins: HashMap<Str, Source>,
}

enum Source {
    Inline(Value, FieldPath),
    /// Read only if its plugin runs.
    File(PathBuf),
}

impl SettingsFile {
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        let plugins = sources(&read(path)?, path).map_err(|why| mistake(path, why))?;
        Ok(Self { path: path.into(), plugins })
    }

    pub(crate) fn plugins(&self) -> impl Iterator<Item = &str> {
        self.plugins.keys().map(Str::as_str)
    }

    /// Shows `build` a plugin's settings, which are unset if the file has none.
    pub(crate) fn configure<T>(
        &self,
        plugin: &str,
        build: impl FnOnce(Setting<'_>) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        match self.plugins.get(plugin) {
            Some(Source::Inline(value, path)) => {
                build(Setting { path: path.clone(), ..Setting::root(value) })
                    .map_err(|why| mistake(&self.path, why))
            }
            Some(Source::File(path)) => build(Setting::root(&read(path)?)).map_err(|why| mistake(path, why)),
            None => build(Setting::root(&Value::Null)).map_err(|_| {
                ConfigError::new(
                    FLAG,
                    format_args!("{plugin} has no configuration"),
                    "give it one, or disable it",
                )
            }),
        }
    }
}

fn sources(file: &Value, location: &Path) -> Result<HashMap<Str, Source>, String> {
    if file.get("kind").is_none() && UNVERSIONED.iter().any(|(_, key)| file.get(key).is_some()) {
        let present = UNVERSIONED.iter().filter(|(_, key)| file.get(key).is_some());
        return Ok(present.map(|(plugin, _)| ((*plugin).into(), Source::File(location.into()))).collect());
    }
    if file.is_null() {
        return Err("it is empty".into());
    }
    let [plugins] = Setting::root(file).document(&TYPES, ["plugins"])?;
    let mut sources = HashMap::new();
    for plugin in plugins.items()? {
        let [name, path, inline] = plugin.members(["name", "path", "configuration"])?;
        let source = match path.text()? {
            _ if inline.is_set() => Source::Inline(inline.value.clone(), inline.path),
            "" => continue,
            path => Source::File(location.parent().unwrap_or(location).join(path)),
        };
        sources.entry(name.text()?.into()).or_insert(source);
    }
    Ok(sources)
}

fn read(path: &Path) -> Result<Value, ConfigError> {
    let text = std::fs::read(path).map_err(|error| {
        ConfigError::new(
            FLAG,
            format_args!("cannot read {path:?}: {error}"),
            "check the path and its permissions",
        )
    })?;
    let parsed = yaml::parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
    parsed.map_err(|error| mistake(path, error.to_string()))
}

fn mistake(file: &Path, why: String) -> ConfigError {
    ConfigError::new(
        FLAG,
        format_args!("{file:?}: {}", why.replace(char::is_control, " ")),
        "correct the file",
    )
}

/// A place in a file of settings. Unset, it reads as empty. An error names the place.
#[derive(Clone)]
pub(crate) struct Setting<'a> {
    value: &'a Value,
    path: FieldPath,
    is_lenient: bool,
}

impl<'a> Setting<'a> {
    fn root(value: &'a Value) -> Self {
        Self { value, path: FieldPath::default(), is_lenient: false }
    }

    /// For the plugins with which stock starts despite an unknown field. That is then only logged.
    pub(crate) fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn value(&self) -> &'a Value {
        self.value
    }

    pub(crate) fn error(&self, rule: impl Display) -> String {
        match self.path.as_str() {
            "" => format!("the configuration {rule}"),
            path => format!("{path} {rule}"),
        }
    }

    /// As [`Self::members`], beside one of these pairs of `apiVersion` and `kind`. The first is the newest.
    pub(crate) fn document<const N: usize>(
        &self,
        types: &[(&str, &str)],
        names: [&str; N],
    ) -> Result<[Self; N], String> {
        let given = (self.member("apiVersion").text()?, self.member("kind").text()?);
        if let Some((api_version, kind)) = types.first().filter(|_| self.is_set() && !types.contains(&given))
        {
            return Err(self.error(format_args!("must have apiVersion {api_version} and kind {kind}")));
        }
        self.members_beside(&["apiVersion", "kind"], names)
    }

    /// The fields of an object that may have no others.
    pub(crate) fn members<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], String> {
        self.members_beside(&[], names)
    }

    fn members_beside<const N: usize>(&self, others: &[&str], names: [&str; N]) -> Result<[Self; N], String> {
        for (name, member) in self.entries()? {
            if !names.iter().chain(others).any(|known| self.is_same_name(known, name)) {
                let error =
                    member.error(format_args!("is an unknown field: the fields are {}", names.join(", ")));
                if !self.is_lenient {
                    return Err(error);
                }
                tracing::warn!("--{FLAG}: {}", error.escape_debug());
            }
        }
        Ok(names.map(|name| self.member(name)))
    }

    pub(crate) fn member(&self, name: &str) -> Self {
        let mut members = self.value.as_map().into_iter().flat_map(|map| map.iter());
        let value =
            members.find(|(key, _)| self.is_same_name(key, name)).map_or(&Value::Null, |(_, value)| value);
        Self { value, path: self.path.clone().child(name), ..*self }
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a == b || (self.is_lenient && a.eq_ignore_ascii_case(b))
    }

    pub(crate) fn entries(&self) -> Result<Vec<(&'a str, Self)>, String> {
        let entries = self.read("an object", |value| value.as_map().map(|map| map.entries()))?.iter();
        let entry = |(key, value): &'a (Str, Value)| {
            (key.as_str(), Self { value, path: self.path.clone().child(key), ..*self })
        };
        Ok(entries.map(entry).collect())
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>, String> {
        let items = self.read("a list", Value::as_list)?.iter().enumerate();
        Ok(items
            .map(|(index, value)| Self { value, path: self.path.clone().index(index), ..*self })
            .collect())
    }

    pub(crate) fn texts(&self) -> Result<Vec<Str>, String> {
        self.items()?.iter().map(|item| item.text().map(Str::from)).collect()
    }

    pub(crate) fn text(&self) -> Result<&'a str, String> {
        self.read("a string", Value::as_str)
    }

    pub(crate) fn number(&self) -> Result<i64, String> {
        self.read("a whole number", Value::as_int)
    }

    pub(crate) fn flag(&self) -> Result<bool, String> {
        self.read("true or false", Value::as_bool)
    }

    fn read<T: Default>(&self, what: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T, String> {
        let unset = || self.value.is_null().then(T::default);
        read(self.value).or_else(unset).ok_or_else(|| self.error(format_args!("must be {what}")))
    }
}
