//! Chooses the plugins, and runs those that a write concerns.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Authorizer, ConfigError};
use keelson_kinds::Release;
use keelson_object::{Status, Value};
use keelson_registry::{Admission, Attempt, Charges, Objects, Operation};

use crate::dynamic::MutatingWebhooks;
use crate::meters::PluginMeters;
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
    /// `--admission-control`: these plugins and no others.
    pub only: Option<Vec<String>>,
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
            only: None,
            file: None,
            not_ready_toleration_seconds: 300,
            unreachable_toleration_seconds: 300,
        }
    }
}

/// The checks that stock makes outside of admission have no name, and no metrics.
type Named = (Option<&'static str>, Box<dyn Plugin>);

impl AdmissionConfig {
    /// The names of the mutating plugins and of the validating ones, in the order in which they run.
    pub fn plugins(&self, release: Release) -> [Vec<&'static str>; 2] {
        [Phase::Mutating, Phase::Validating].map(|phase| {
            let listed =
                KNOWN.iter().filter(|known| self.wants(known, release) && known.phases.contains(&phase));
            listed.map(|known| known.name).collect()
        })
    }

    fn wants(&self, known: &Known, release: Release) -> bool {
        let listed = |names: &[String]| names.iter().any(|name| name == known.name);
        (self.only.as_deref().map_or(known.on_by_default, listed) || listed(&self.enable))
            && !listed(&self.disable)
            && known.releases.contains(release.minor())
    }
}

pub struct Chain {
    plugins: Vec<Named>,
    meters: PluginMeters,
    /// With the number of plugins that run before them.
    webhooks: Option<(usize, MutatingWebhooks)>,
    quotas: Option<Quotas>,
}

impl Chain {
    pub fn new(
        config: &AdmissionConfig,
        objects: &Objects,
        authorizer: &Arc<Authorizer>,
    ) -> Result<Self, ConfigError> {
        let gates = objects.gates();
        check_names(config, gates.release())?;
        let setup = Setup { config, objects, authorizer };
        let wanted = |known: &&Known| config.wants(known, gates.release());
        let settings = config.file.as_deref().map(SettingsFile::load).transpose()?.unwrap_or_default();
        for name in settings.plugins() {
            match KNOWN.iter().find(|known| known.name == name).map(|known| (wanted(&known), &known.build)) {
                Some((true, Build::Configured(_) | Build::MutatingHooks | Build::Quota)) => {}
                _ => tracing::warn!(
                    "the admission configuration of {name:?} has no effect: no such plugin reads one"
                ),
            }
        }

        let (mut plugins, mut webhooks, mut quotas) = (Vec::<Named>::new(), None, None);
        let is_awake = |known: &&Known| known.gate.is_none_or(|gate| gates.is_on(gate));
        for Known { name, build, .. } in KNOWN.iter().filter(wanted).filter(is_awake) {
            match build {
                Build::Fixed(rule) => plugins.push((Some(*name), Box::new(*rule))),
                Build::Plain(build) => plugins.push((Some(*name), build(&setup))),
                Build::Configured(build) => {
                    plugins.push((Some(*name), settings.configure(name, |own| build(&setup, own))?))
                }
                Build::MutatingHooks => {
                    webhooks = Some((
                        plugins.len(),
                        settings.configure(name, |own| MutatingWebhooks::new(&setup, &own))?,
                    ))
                }
                Build::Quota => quotas = Some(settings.configure(name, |own| Quotas::new(&setup, &own))?),
                Build::Idle | Build::Unbuilt => {}
            }
        }
        plugins.insert(0, (None, ParameterAccess::build(&setup)));
        plugins.push((None, Escalation::build(&setup)));
        Ok(Self { plugins, meters: PluginMeters::new(objects.metrics()), webhooks, quotas })
    }
}

fn concerned<'a>(
    plugins: &'a [Named],
    phase: Phase,
    attempt: &Attempt<'_>,
) -> impl Iterator<Item = &'a Named> {
    let is_write = attempt.operation != Operation::Connect;
    plugins
        .iter()
        .filter(move |(_, plugin)| (is_write || plugin.sees_connections()) && plugin.handles(phase, attempt))
}

impl Chain {
    async fn mutate_by_all(&self, attempt: &Attempt<'_>, object: &mut Value) -> Result<(), Status> {
        let mut remaining = self.plugins.as_slice();
        if let Some((place, webhooks)) = &self.webhooks
            && webhooks.may_match(attempt)
        {
            let earlier;
            (earlier, remaining) = remaining.split_at(*place);
            // Boxed, so that the writes that call no webhook do not carry its state.
            Box::pin(self.mutate_with_webhooks(earlier, webhooks, attempt, object)).await?;
        }
        self.mutate_by(remaining, attempt, object).await
    }

    async fn mutate_by(
        &self,
        plugins: &[Named],
        attempt: &Attempt<'_>,
        object: &mut Value,
    ) -> Result<(), Status> {
        for (name, plugin) in concerned(plugins, Phase::Mutating, attempt) {
            let marking = attempt.marks.zip(*name).map(|(marks, name)| (marks, name, object.clone()));
            let verdict =
                self.meters.plugin(*name, Phase::Mutating, attempt, plugin.mutate(attempt, object)).await;
            verdict.map_err(|refusal| refusal.into_status(attempt, object))?;
            if let Some((marks, name, before)) = marking {
                marks.note(name, "", &before, object);
            }
        }
        Ok(())
    }

    /// What a webhook adds, such as a container, is put to the plugins before it once more.
    async fn mutate_with_webhooks(
        &self,
        plugins: &[Named],
        webhooks: &MutatingWebhooks,
        attempt: &Attempt<'_>,
        object: &mut Value,
    ) -> Result<(), Status> {
        let (mut rounds, name) = (webhooks.rounds(attempt, object), Some("MutatingAdmissionWebhook"));
        loop {
            self.mutate_by(plugins, attempt, object).await?;
            if !self.meters.plugin(name, Phase::Mutating, attempt, rounds.play(object)).await? {
                return Ok(());
            }
        }
    }

    async fn validate_by_all(&self, attempt: &Attempt<'_>, object: &Value) -> Result<(), Status> {
        for (name, plugin) in concerned(&self.plugins, Phase::Validating, attempt) {
            let verdict =
                self.meters.plugin(*name, Phase::Validating, attempt, plugin.validate(attempt, object)).await;
            verdict.map_err(|refusal| refusal.into_status(attempt, object))?;
        }
        Ok(())
    }
}

fn check_names(config: &AdmissionConfig, release: Release) -> Result<(), ConfigError> {
    let find = |flag, name: &String| {
        let known = KNOWN.iter().find(|known| known.name == name && known.releases.contains(release.minor()));
        known.ok_or_else(|| {
            ConfigError::new(
                flag,
                format_args!("{name:?} is not a plugin of {release}"),
                "check its spelling",
            )
        })
    };
    if config.only.is_some() && !(config.enable.is_empty() && config.disable.is_empty()) {
        let cause = "it cannot be combined with --enable-admission-plugins or --disable-admission-plugins";
        return Err(ConfigError::new("admission-control", cause, "use those alone"));
    }
    let find_built = |flag, name| match find(flag, name)?.build {
        Build::Unbuilt => {
            Err(ConfigError::new(flag, format_args!("{name} is an alpha feature"), "use PodSecurity"))
        }
        _ => Ok(()),
    };
    for name in config.only.iter().flatten() {
        find_built("admission-control", name)?;
    }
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
        find_built(flag, name)?;
    }
    Ok(())
}

#[async_trait]
impl Admission for Chain {
    async fn mutate(&self, attempt: &Attempt<'_>, object: Option<&mut Value>) -> Result<(), Status> {
        let mut nothing = Value::Null;
        let object = object.unwrap_or(&mut nothing);
        self.meters.step(Phase::Mutating, attempt, self.mutate_by_all(attempt, object)).await
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: Option<&Value>) -> Result<(), Status> {
        let object = object.unwrap_or(&Value::Null);
        self.meters.step(Phase::Validating, attempt, self.validate_by_all(attempt, object)).await
    }

    async fn charge(&self, attempt: &Attempt<'_>, object: &Value) -> Result<Charges, Status> {
        let Some(quotas) = &self.quotas else { return Ok(Charges::default()) };
        quotas.charge(attempt, object).await.map_err(|refusal| refusal.into_status(attempt, object))
    }
}
