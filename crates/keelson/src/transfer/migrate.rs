//! `keelson migrate`.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use keelson_config::Reloader;
use keelson_metrics::Metrics;
use keelson_registry::{Catalog, Objects, codec_for};
use keelson_store::{Backend, Backup, Contents, Migrated, Migration, Sealing};
use tokio::runtime::Runtime;

use super::report;
use crate::config::Storage;
use crate::encryption::AtRest;
use crate::{Config, Error, release};

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Embedded,
    Etcd,
}

pub(super) fn run(target: Option<Target>, mut config: Config) -> Result<(), Error> {
    release::settle(&mut config)?;
    let (Some(target), Some(Storage::Directory(directory)), false) =
        (target, &config.storage, config.etcd.servers.is_empty())
    else {
        return Err(Error::new(
            "a migration has two ends and a direction",
            "give --etcd-servers, --data-dir and --to",
        ));
    };
    let runtime = Runtime::new().map_err(Error::verbatim)?;
    let (catalog, reloader) = (release::catalog(&config)?, Reloader::default());
    let etcd = config.etcd.settings(&catalog, &config.connections.egress.etcd, &reloader)?;
    let at_rest =
        runtime.block_on(AtRest::start(&config.encryption, catalog.built_in(), &Metrics::default()))?;
    let backend = match target {
        Target::Embedded => Backend::Embedded(directory.clone()),
        Target::Etcd => Backend::Etcd(etcd.clone()),
    };

    let sealing = Sealing::new(at_rest.cipher(), &config.etcd.prefix);
    let codec = codec_for(&catalog, &backend);
    if let Target::Etcd = target {
        check_release(catalog, directory, sealing.clone())?;
    }

    let reported = Cell::new(None::<Instant>);
    let progress = |stage: &str, done: u64, total: u64| {
        if done == total || reported.get().is_none_or(|then| then.elapsed() >= BETWEEN_REPORTS) {
            report(format_args!("{stage}: {done} of {total}"));
            reported.set(Some(Instant::now()));
        }
    };
    let migration = Migration {
        etcd: &etcd,
        directory,
        codec,
        sealing,
        runtime: runtime.handle().clone(),
        progress: &progress,
    };
    let (Migrated { contents: Contents { objects, revision }, left }, name) = match target {
        Target::Embedded => (migration.copy_to_embedded()?, format!("{directory:?}")),
        Target::Etcd => (migration.copy_to_etcd()?, "etcd".into()),
    };
    for (segment, keys) in left {
        report(format_args!(
            "Not copied: {keys} keys under {segment:?}, which is no resource of this release."
        ));
    }
    report(format_args!("Verified {objects} objects in {name}, which is now at revision {revision}."));
    Ok(())
}

/// etcd gets this release's storage versions, which a much older server could not read.
fn check_release(catalog: Catalog, directory: &Path, sealing: Sealing) -> Result<(), Error> {
    // Opening the objects would make a store where there is none.
    drop(Backup::of_directory(directory)?);
    let objects = Objects::open_as(catalog, Backend::Embedded(directory.into()), sealing, Metrics::default());
    let objects = objects.map_err(Error::verbatim)?;
    let checked = release::check_upgrade(&objects, false);
    objects.store().close();
    checked
}
