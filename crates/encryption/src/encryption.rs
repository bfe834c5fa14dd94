//! The store's cipher: the rules in force, and their reloading.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use keelson_config::{ConfigError, Files, Live, Reloader};
use keelson_metrics::Metrics;
use keelson_store::{Cipher, Collection, ENCRYPTED, Opened, Place, Seal, Store, Unopened};
use tokio::runtime::Handle;

use crate::measures::Measures;
use crate::rules::{ResourceName, Rule, Rules};
use crate::settings;

const FLAG: &str = "encryption-provider-config";

pub struct Encryption {
    file: PathBuf,
    rules: Live<Rules>,
    /// The plural and the group of each built-in collection.
    built_in: HashMap<String, [String; 2]>,
    measures: Measures,
}

impl Encryption {
    /// Reads the file, and asks each KMS plugin for a key. One that does not answer only fails [`Self::health`].
    pub async fn start(
        file: &Path,
        files: &mut Files,
        built_in: &[(&str, ResourceName<'_>)],
        metrics: &Metrics,
    ) -> Result<Self, ConfigError> {
        let built_in =
            built_in.iter().map(|&(at, name)| (at.into(), [name.plural.into(), name.group.into()])).collect();
        let measures = Measures::new(metrics);
        let rules = files.document(FLAG, file, |file| settings::read(&file, &measures))?;
        connect(&rules).await;
        Ok(Self { file: file.into(), rules: Live::new(rules), built_in, measures })
    }

    /// Reloads the file when it changes.
    pub fn follow(self: Arc<Self>, reloader: &Reloader, files: Files, store: Store) {
        let runtime = Handle::current();
        reloader.follow(files, move |files| {
            let outcome = runtime.block_on(self.reload(files, &store));
            self.measures.reloads.with([if outcome.is_ok() { "success" } else { "failure" }]).inc();
            outcome
        });
    }

    pub fn uses_kms(&self) -> bool {
        !self.rules.get().key_services.is_empty()
    }

    /// What the KMS plugins said when they were last asked.
    pub fn health(&self) -> Result<(), String> {
        health(&self.rules.get())
    }

    async fn reload(&self, files: &mut Files, store: &Store) -> Result<(), ConfigError> {
        let rules = files.document(FLAG, &self.file, |file| settings::read(&file, &self.measures))?;
        connect(&rules).await;
        health(&rules).map_err(|why| ConfigError::new(FLAG, why, "check the plugin"))?;
        store.collections().iter().try_for_each(|collection| self.ensure_readable(&rules, collection))?;
        self.rules.set(rules);
        Ok(())
    }

    /// Objects are served from memory, so the loss of their key would go unnoticed until the next start.
    fn ensure_readable(&self, rules: &Rules, collection: &Collection) -> Result<(), ConfigError> {
        let rule = self.rule(rules, collection.name());
        let opens = |seal| match rule {
            Some((_, rule)) => rule.providers.iter().any(|provider| provider.opens(seal)),
            None => seal == Seal::PLAIN,
        };
        let snapshot = collection.snapshot();
        let Some(entry) = snapshot.iter().find(|entry| !opens(entry.seal())) else { return Ok(()) };
        let lacking = if entry.seal() == Seal::PLAIN { "the identity provider" } else { "the key" };
        let cause = format_args!(
            "{:?} lacks {lacking} with which {}/{} is stored",
            self.file,
            collection.name(),
            entry.key
        );
        Err(ConfigError::new(FLAG, cause, "keep it in the list until every object has been written again"))
    }

    /// A custom resource is kept at `GROUP/PLURAL`. The server's own records have no group, and no rule.
    fn rule<'a>(&'a self, rules: &'a Rules, collection: &'a str) -> Option<(ResourceName<'a>, &'a Rule)> {
        let (group, plural) = match self.built_in.get(collection) {
            Some([plural, group]) => (group.as_str(), plural.as_str()),
            None => collection.split_once('/').filter(|(group, _)| group.contains('.'))?,
        };
        let name = ResourceName { plural, group };
        Some((name, rules.find(name)?))
    }

    #[cfg(test)]
    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.rules.current()
    }
}

impl Cipher for Encryption {
    fn current_seal(&self, collection: &str) -> Seal {
        let rules = self.rules.get();
        let writer = self.rule(&rules, collection).and_then(|(_, rule)| rule.providers.first());
        writer.map_or(Seal::PLAIN, |provider| provider.current_seal())
    }

    fn seal(&self, place: Place<'_>, plain: &[u8]) -> Result<Option<(Vec<u8>, Seal)>, String> {
        let rules = self.rules.get();
        let writer = self
            .rule(&rules, place.collection)
            .and_then(|(name, rule)| Some((name, rule.providers.first()?)));
        let Some((name, provider)) = writer else { return Ok(None) };
        let started = Instant::now();
        let sealed = provider.seal(place.to_string().as_bytes(), plain);
        self.measures.transformed(name, "to_storage", provider.label(), started, sealed.is_ok());
        sealed
    }

    fn open<'a>(&self, place: Place<'_>, stored: &'a [u8]) -> Result<Opened<'a>, Unopened> {
        let rules = self.rules.get();
        let Some((name, rule)) = self.rule(&rules, place.collection) else {
            let plain =
                (!stored.starts_with(ENCRYPTED)).then(|| Opened { plain: stored.into(), seal: Seal::PLAIN });
            return plain.ok_or_else(|| no_provider(stored));
        };
        let (place, started, mut refusal) = (place.to_string(), Instant::now(), None);
        for provider in &rule.providers {
            let Some(opened) = provider.open(place.as_bytes(), stored) else { continue };
            if !matches!(opened, Err(Unopened::Pending(_))) {
                self.measures.transformed(name, "from_storage", provider.label(), started, opened.is_ok());
            }
            match opened {
                // Two keys may have one name.
                Err(refused @ Unopened::Refused(_)) => refusal = Some(refused),
                settled => return settled,
            }
        }
        Err(refusal.unwrap_or_else(|| no_provider(stored)))
    }
}

async fn connect(rules: &Rules) {
    for kms in &rules.key_services {
        kms.start().await;
    }
}

fn health(rules: &Rules) -> Result<(), String> {
    rules.key_services.iter().try_for_each(|kms| kms.health())
}

fn no_provider(stored: &[u8]) -> Unopened {
    const PREFIX_PARTS: usize = 5;
    const LONGEST_PREFIX: usize = 128;
    if !stored.starts_with(ENCRYPTED) {
        return Unopened::Refused(format!(
            "it is not encrypted; add `identity: {{}}` to its providers in --{FLAG}"
        ));
    }
    let prefix: Vec<_> = stored
        .split_inclusive(|byte| *byte == b':')
        .take(PREFIX_PARTS)
        // What no colon follows is the value itself.
        .filter(|part| part.ends_with(b":"))
        .flatten()
        .take(LONGEST_PREFIX)
        .copied()
        .collect();
    let prefix = String::from_utf8_lossy(&prefix);
    Unopened::Refused(format!(
        "it was written with the key {prefix:?}; add that to its providers in --{FLAG}"
    ))
}
