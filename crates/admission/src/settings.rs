//! Reads `--admission-control-config-file`, and gives each plugin its part.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use keelson_config::{ConfigError, Files, Setting};
use keelson_object::{FieldPath, Str, Value};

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
                build(Setting::root(FLAG, value).at(path.clone())).map_err(|why| mistake(&self.path, why))
            }
            Some(Source::File(path)) => {
                build(Setting::root(FLAG, &read(path)?)).map_err(|why| mistake(path, why))
            }
            None => build(Setting::root(FLAG, &Value::Null)).map_err(|_| {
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
    let [plugins] = Setting::root(FLAG, file).document(&TYPES, ["plugins"])?;
    let mut sources = HashMap::new();
    for plugin in plugins.items()? {
        let [name, path, inline] = plugin.members(["name", "path", "configuration"])?;
        let source = match path.text()? {
            _ if inline.is_set() => Source::Inline(inline.value().clone(), inline.path().clone()),
            "" => continue,
            path => Source::File(location.parent().unwrap_or(location).join(path)),
        };
        sources.entry(name.text()?.into()).or_insert(source);
    }
    Ok(sources)
}

fn read(path: &Path) -> Result<Value, ConfigError> {
    Files::default().value(FLAG, path)
}

fn mistake(file: &Path, why: String) -> ConfigError {
    ConfigError::in_file(FLAG, file, why)
}
