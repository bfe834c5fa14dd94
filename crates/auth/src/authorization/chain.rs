//! The authorizers to ask, in their order, from `--authorization-config` or from the flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use keelson_config::{ConfigError, Files, Live, Reloader, Setting};
use keelson_object::names;
use keelson_registry::Objects;

use super::abac::{self, Abac};
use super::webhook::{self, Webhook};
use crate::ReviewVersion;
use crate::config::{check_distinct, file_types};
use crate::measures::{Reloads, WebhookMeasures};

pub(super) const FLAG: &str = "authorization-config";
const WEBHOOK_FLAG: &str = "authorization-webhook-config-file";

/// Each field is one of stock's flags, and has that flag's default.
#[derive(Clone, Debug, Default)]
pub struct AuthorizationConfig {
    /// `--authorization-mode`. If empty, Node and RBAC.
    pub modes: Vec<Mode>,
    /// `--authorization-config`
    pub config_file: Option<PathBuf>,
    /// `--authorization-policy-file`
    pub policy_file: Option<PathBuf>,
    pub webhook: AccessWebhookConfig,
    /// The way to the webhooks.
    pub egress: keelson_client::Egress,
}

impl AuthorizationConfig {
    /// Those that count if there is no file.
    pub fn modes(&self) -> &[Mode] {
        if self.modes.is_empty() { &[Mode::Node, Mode::Rbac] } else { &self.modes }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccessWebhookConfig {
    /// `--authorization-webhook-config-file`
    pub config_file: Option<PathBuf>,
    /// `--authorization-webhook-version`
    pub version: ReviewVersion,
    /// `--authorization-webhook-cache-authorized-ttl`
    pub authorized_ttl: Duration,
    /// `--authorization-webhook-cache-unauthorized-ttl`
    pub unauthorized_ttl: Duration,
}

impl Default for AccessWebhookConfig {
    fn default() -> Self {
        Self {
            config_file: None,
            version: ReviewVersion::default(),
            authorized_ttl: Duration::from_secs(300),
            unauthorized_ttl: Duration::from_secs(30),
        }
    }
}

/// A type of authorizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Node,
    Rbac,
    Abac,
    Webhook,
    AlwaysAllow,
    AlwaysDeny,
}

impl Mode {
    pub const ALL: [(&'static str, Self); 6] = [
        ("Node", Self::Node),
        ("RBAC", Self::Rbac),
        ("ABAC", Self::Abac),
        ("Webhook", Self::Webhook),
        ("AlwaysAllow", Self::AlwaysAllow),
        ("AlwaysDeny", Self::AlwaysDeny),
    ];
}

pub(super) enum Step {
    Node,
    Rbac,
    Abac(Abac),
    Webhook(Box<Webhook>),
    AlwaysAllow,
    AlwaysDeny,
}

pub(super) struct Chain {
    pub(super) steps: Vec<Step>,
    /// All but the webhooks, sorted.
    pub(super) built_in: Vec<Mode>,
}

type Entry = (Mode, Option<webhook::Settings>);

impl Chain {
    pub(super) fn follow(
        config: &AuthorizationConfig,
        objects: &Objects,
        reloader: &Reloader,
    ) -> Result<Live<Self>, ConfigError> {
        let (mut files, measures) = (Files::default(), WebhookMeasures::new(objects.metrics()));
        let chain = Live::new(Self::load(config, &mut files, &measures)?);
        let (config, live, reloads) =
            (config.clone(), chain.clone(), Reloads::of_authorization(objects.metrics()));
        let reload = move |files: &mut Files| {
            let chain = Self::load(&config, files, &measures)?;
            // The default roles are written at the start, and only for RBAC.
            if chain.built_in != live.get().built_in {
                let cause = "an authorizer other than a webhook is added or removed";
                return Err(ConfigError::new(FLAG, cause, "restart the server, or undo that"));
            }
            live.set(chain);
            Ok(())
        };
        reloader.follow(files, move |files| reloads.count(reload(files)));
        Ok(chain)
    }

    fn load(
        config: &AuthorizationConfig,
        files: &mut Files,
        measures: &WebhookMeasures,
    ) -> Result<Self, ConfigError> {
        let (flag, entries) = match &config.config_file {
            Some(_) if !config.modes.is_empty() || config.webhook != AccessWebhookConfig::default() => {
                let cause = "--authorization-mode or an --authorization-webhook-* flag is given too";
                return Err(ConfigError::new(FLAG, cause, "give only the file, or only the flags"));
            }
            Some(path) => (FLAG, files.document(FLAG, path, read_file)?),
            None => (WEBHOOK_FLAG, read_flags(config)?),
        };
        let mut built_in: Vec<_> =
            entries.iter().map(|(mode, _)| *mode).filter(|mode| *mode != Mode::Webhook).collect();
        built_in.sort();
        let policy_file = config.policy_file.as_deref();
        check_paired(abac::FLAG, policy_file, "ABAC", built_in.contains(&Mode::Abac))?;

        let mut steps = Vec::new();
        for (mode, webhook) in entries {
            steps.extend(match mode {
                Mode::Node => Some(Step::Node),
                Mode::Rbac => Some(Step::Rbac),
                Mode::AlwaysAllow => Some(Step::AlwaysAllow),
                Mode::AlwaysDeny => Some(Step::AlwaysDeny),
                Mode::Abac => policy_file.map(|path| Abac::load(files, path)).transpose()?.map(Step::Abac),
                Mode::Webhook => {
                    let webhook = webhook
                        .map(|settings| Webhook::load(files, flag, settings, measures, &config.egress))
                        .transpose()?;
                    webhook.map(Box::new).map(Step::Webhook)
                }
            });
        }
        Ok(Self { steps, built_in })
    }
}

fn read_flags(config: &AuthorizationConfig) -> Result<Vec<Entry>, ConfigError> {
    let modes = config.modes();
    check_paired(
        WEBHOOK_FLAG,
        config.webhook.config_file.as_deref(),
        "Webhook",
        modes.contains(&Mode::Webhook),
    )?;
    Ok(modes.iter().map(|mode| (*mode, webhook::Settings::of_flags(&config.webhook))).collect())
}

fn check_paired(flag: &str, file: Option<&Path>, mode: &str, has_mode: bool) -> Result<(), ConfigError> {
    match (file, has_mode) {
        (None, true) => {
            Err(ConfigError::new(flag, format_args!("the mode {mode} needs it"), "give the file"))
        }
        (Some(_), false) => {
            Err(ConfigError::new(flag, format_args!("it needs the mode {mode}"), "add the mode"))
        }
        _ => Ok(()),
    }
}

fn read_file(file: Setting<'_>) -> Result<Vec<Entry>, String> {
    let [authorizers] = file.document(&file_types("AuthorizationConfiguration"), ["authorizers"])?;
    check_distinct(authorizers.items()?.iter().map(|item| item.member("name")))?;
    let mut entries: Vec<Entry> = Vec::new();
    for item in authorizers.items()? {
        let [kind, name, webhook] = item.members(["type", "name", "webhook"])?;
        let mode = kind.one_of(&Mode::ALL)?;
        names::dns1123_subdomain(name.required()?)
            .map_err(|_| name.error("must be a DNS name in lower case"))?;
        match (mode == Mode::Webhook, webhook.is_set()) {
            (true, false) => return Err(webhook.error("is required for the type Webhook")),
            (false, true) => return Err(webhook.error("may be set only for the type Webhook")),
            (false, _) if entries.iter().any(|(earlier, _)| *earlier == mode) => {
                return Err(kind.error("repeats an earlier one"));
            }
            _ => entries
                .push((mode, webhook.optional(|webhook| webhook::Settings::read(name.text()?, webhook))?)),
        }
    }
    if entries.is_empty() { Err(authorizers.error("must name at least one")) } else { Ok(entries) }
}
