//! Sets up the history of changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use keelson_auth::Authorizer;
use keelson_insight::{History, Retention};
use keelson_registry::Objects;
use keelson_store::Cipher;

use crate::config::Storage;
use crate::{Config, Error};

/// Its name in a data directory, or in that of `keelson up`.
pub(crate) const FOLDER: &str = "history";

const DEVELOPER_AGE: Duration = Duration::from_hours(24);
const DEFAULT_BYTES: u64 = 256 << 20;
/// Temporary files are often in memory, and each takes a descriptor.
const DEFAULT_TEMPORARY_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct HistoryConfig {
    /// Zero is off, and so is none, but under `up` and `run`.
    pub(crate) age: Option<Duration>,
    pub(crate) bytes: Option<u64>,
    pub(crate) directory: Option<PathBuf>,
    /// Where it goes if no flag says.
    pub(crate) usual_directory: Option<PathBuf>,
}

impl HistoryConfig {
    pub(crate) fn turn_on_unless_set(&mut self) {
        self.age.get_or_insert(DEVELOPER_AGE);
    }
}

/// `None` if no history is to be kept.
pub(crate) fn retention(config: &Config) -> Result<Option<Retention>, Error> {
    let HistoryConfig { age, bytes, directory, usual_directory } = config.history.clone();
    let is_tuned = bytes.is_some() || directory.is_some();
    let directory = directory.or(usual_directory).or_else(|| match &config.storage {
        Some(Storage::Directory(data)) => Some(data.join(FOLDER)),
        _ => None,
    });
    let Some(age) = age.filter(|age| !age.is_zero()) else {
        if is_tuned {
            let cause = "--history-size and --history-dir are for a history, and none is kept";
            return Err(Error::new(cause, "give --history=24h, or leave them out"));
        }
        if let Some(directory) = directory.filter(|directory| directory.exists()) {
            tracing::warn!(?directory, "no history is kept now, so the old one will never expire: remove it");
        }
        return Ok(None);
    };
    if directory.is_none() && config.storage.is_none() {
        return Err(Error::new("on etcd there is no directory for --history", "give --history-dir"));
    }
    let bytes = bytes.unwrap_or(if directory.is_some() { DEFAULT_BYTES } else { DEFAULT_TEMPORARY_BYTES });
    Ok(Some(Retention { age, bytes, directory }))
}

pub(crate) fn start(
    retention: Retention,
    objects: &Objects,
    authorizer: &Arc<Authorizer>,
    cipher: Option<Arc<dyn Cipher>>,
) -> Result<Arc<History>, Error> {
    let directory = retention.directory.clone().unwrap_or_else(std::env::temp_dir);
    History::open(retention, objects, authorizer, cipher).map(Arc::new).map_err(|why| {
        let cause = format_args!("cannot keep the history in {directory:?}: {why}");
        Error::new(cause, "give another --history-dir, or --history=0")
    })
}
