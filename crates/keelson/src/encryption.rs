//! Sets up encryption at rest.

use std::path::PathBuf;
use std::sync::Arc;

use keelson_config::{Files, Reloader};
use keelson_encryption::{Encryption, ResourceName};
use keelson_kinds::Resource;
use keelson_metrics::Metrics;
use keelson_server::{Check, KMS_CHECK};
use keelson_store::{Cipher, Store};

use crate::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct EncryptionConfig {
    pub(crate) file: Option<PathBuf>,
    pub(crate) reloads: bool,
}

/// With the files to follow, if it reloads.
pub(crate) struct AtRest(Option<(Arc<Encryption>, Option<Files>)>);

impl AtRest {
    pub(crate) async fn start(
        config: &EncryptionConfig,
        resources: &[Arc<Resource>],
        metrics: &Metrics,
    ) -> Result<Self, Error> {
        let Some(file) = &config.file else {
            let cause = "--encryption-provider-config-automatic-reload has no file to reload";
            let error = || Error::new(cause, "give --encryption-provider-config");
            return if config.reloads { Err(error()) } else { Ok(Self(None)) };
        };
        let mut files = Files::default();
        let built_in: Vec<_> = (resources.iter())
            .filter_map(|it| {
                Some((it.prefix()?.as_str(), ResourceName { plural: &it.plural, group: &it.group }))
            })
            .collect();
        let encryption = Encryption::start(file, &mut files, &built_in, metrics).await?;
        Ok(Self(Some((encryption.into(), config.reloads.then_some(files)))))
    }

    pub(crate) fn uses_kms(&self) -> bool {
        self.0.as_ref().is_some_and(|(encryption, _)| encryption.uses_kms())
    }

    pub(crate) fn cipher(&self) -> Option<Arc<dyn Cipher>> {
        self.0.as_ref().map(|(encryption, _)| encryption.clone() as _)
    }

    /// Begins to reload, and gives the health check of the KMS plugins, if there can be any.
    pub(crate) fn serve(self, store: &Store, reloader: &Reloader) -> Option<Check> {
        let (encryption, files) = self.0?;
        match files {
            Some(files) => encryption.clone().follow(reloader, files, store.clone()),
            None if encryption.uses_kms() => {}
            None => return None,
        }
        Some(Check::new(KMS_CHECK, true, move || encryption.health()))
    }
}
