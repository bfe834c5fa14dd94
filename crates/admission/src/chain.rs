//! Chooses the plugins, and runs those that a write concerns.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Authorizer, ConfigError};
use keelson_object::{Status, Value};
use keelson_registry::{Admission, Attempt, Charges, Objects, Operation};

use crate::plugin::{Phase, Plugin, Setup};
use crate::plugins::{Build, Escalation, KNOWN, Known, ParameterAccess, Quotas};
use crate::settings::SettingsFile;

/// Each field is one of stock's flags, and has that flag's default.
#[derive(Clone, Debug)]
pub struct AdmissionConfig {
    /// `--enable-admission-plugins`
    pub enable: Vec<String>,
    /// `--disable-admission-plugins`
    pub disable: Vec<String>,
    /// `--admission-control-config-file`
    pub file: Option<PathBuf>,
    /// `--default-not-ready-toleration-seconds`
    pub not_ready_toleration_seconds: i64,
    /// `--default-unreachable-toleration-seconds`
    pub unreachable_toleration_seconds: i64,
}

impl Default for AdmissionConfig {
    fn default() -> Self {
        Self {
            enable: Vec::new(),
            disable: Vec::new(),
            file: None,
            not_ready_toleration_seconds: 300,
            unreachable_toleration_seconds: 300,
        }
    }
}

pub struct Chain {
    plugins: Vec<Box<dyn Plugin>>,
    quotas: Option<Quotas>,
}

impl Chain {
    pub fn new(
        config: &AdmissionConfig,
        objects: &Objects,
        authorizer: &Arc<Authorizer>,
    ) -> Result<Self, ConfigError> {
        check_names(config)?;
        let setup = Setup { config, objects, authorizer };
        let wanted = |known: &&Known| {
            let listed = |names: &[String]| names.iter().any(|name| name == known.name);
            (known.on_by_default || listed(&config.enable)) && !listed(&config.disable)
        };
        let settings = config.file.as_deref().map(SettingsFile::load).transpose()?.unwrap_or_default();
        for name in settings.plugins() {
            match KNOWN.iter().find(|known| known.name == name).map(|known| (wanted(&known), &known.build)) {
                Some((true, Build::Configured(_) | Build::Quota)) => {}
                Some((true, Build::Missing)) => {
                    return Err(unsupported("admission-control-config-file", name));
                }
                _ => tracing::warn!(
                    "the admission configuration of {name:?} has no effect: no such plugin reads one"
                ),
            }
        }

        let (mut plugins, mut quotas) = (Vec::<Box<dyn Plugin>>::new(), None);
        for Known { name, build, .. } in KNOWN.iter().filter(wanted) {
            match build {
                Build::Fixed(rule) => plugins.push(Box::new(*rule)),
                Build::Plain(build) => plugins.push(build(&setup)),
                Build::Configured(build) => plugins.push(settings.configure(name, |own| build(&setup, own))?),
                Build::Quota => quotas = Some(settings.configure(name, |own| Quotas::new(&setup, &own))?),
                Build::Idle | Build::Missing => {}
            }
        }
        plugins.insert(0, ParameterAccess::build(&setup));
        plugins.push(Escalation::build(&setup));
        Ok(Self { plugins, quotas })
    }

    fn concerned(&self, phase: Phase, attempt: &Attempt<'_>) -> impl Iterator<Item = &dyn Plugin> {
        let is_write = attempt.operation != Operation::Connect;
        let plugins = self.plugins.iter().map(AsRef::as_ref);
        plugins
            .filter(move |plugin| (is_write || plugin.sees_connections()) && plugin.handles(phase, attempt))
    }
}

fn check_names(config: &AdmissionConfig) -> Result<(), ConfigError> {
    let find = |flag, name: &String| {
        let known = KNOWN.iter().find(|known| known.name == name);
        known.ok_or_else(|| {
            ConfigError::new(flag, format_args!("{name:?} is not a plugin"), "check its spelling")
        })
    };
    for name in &config.disable {
        find("disable-admission-plugins", name)?;
    }
    for name in &config.enable {
        let flag = "enable-admission-plugins";
        if config.disable.contains(name) {
            return Err(ConfigError::new(
                flag,
                format_args!("{name} is disabled too"),
                "keep it in one list",
            ));
        }
        if matches!(find(flag, name)?.build, Build::Missing) {
            return Err(unsupported(flag, name));
        }
    }
    Ok(())
}

fn unsupported(flag: &str, plugin: &str) -> ConfigError {
    ConfigError::new(flag, format_args!("{plugin} is not supported yet"), "leave it out")
}

#[async_trait]
impl Admission for Chain {
    async fn mutate(&self, attempt: &Attempt<'_>, mut object: Option<&mut Value>) -> Result<(), Status> {
        let mut nothing = Value::Null;
        for plugin in self.concerned(Phase::Mutating, attempt) {
            let object = object.as_deref_mut().unwrap_or(&mut nothing);
            plugin.mutate(attempt, object).await.map_err(|refusal| refusal.into_status(attempt, object))?;
        }
        Ok(())
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: Option<&Value>) -> Result<(), Status> {
        let object = object.unwrap_or(&Value::Null);
        for plugin in self.concerned(Phase::Validating, attempt) {
            plugin.validate(attempt, object).await.map_err(|refusal| refusal.into_status(attempt, object))?;
        }
        Ok(())
    }

    async fn charge(&self, attempt: &Attempt<'_>, object: &Value) -> Result<Charges, Status> {
        let Some(quotas) = &self.quotas else { return Ok(Charges::default()) };
        quotas.charge(attempt, object).await.map_err(|refusal| refusal.into_status(attempt, object))
    }
}
