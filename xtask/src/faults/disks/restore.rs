//! Backs up a running store, and restores that on a disk that may fail. After every step of that disk the
//! restore is killed, and the power is cut. What is left must be the whole store, or none.
//!
//! A migration from etcd fills its directory with the same code.

use std::io::Cursor;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use keelson_store::disk::Disk;
use keelson_store::{OpenError, Options, Restoration, TransferError};

use super::drive::{Drive, Trouble};
use super::life::{Holdings, Life};
use super::medium::Medium;
use super::open_store;
use crate::faults::Counts;

/// Stands between the restore and its disk.
type Mount = fn(Arc<dyn Disk>) -> Arc<dyn Disk>;

pub(in crate::faults) fn restores(mount: Mount, seed: u64, wanted: u64) -> Result<Counts> {
    let (mut random, mut counts) = (Rng::with_seed(seed), Counts::default());
    while counts.of("power losses") < wanted {
        let (backup, original) = back_up(&mut random)?;
        for trouble in troubles(&mut random) {
            restore(mount, &backup, &original, trouble, &mut random, &mut counts)
                .with_context(|| format!("in a restore with {trouble:?}"))?;
        }
    }
    Ok(counts)
}

/// A checkpoint may be under way.
fn back_up(random: &mut Rng) -> Result<(Vec<u8>, Holdings)> {
    let mut life = Life::new(Medium::default(), vec![Holdings::none()]);
    life.start(open_store, random)??;
    for _ in 0..random.u32(1..24) {
        life.write(random)?;
    }
    let backup = life.back_up();
    life.stop();
    backup
}

fn troubles(random: &mut Rng) -> [Option<Trouble>; 4] {
    [
        None,
        Some(Trouble::DeviceError { after: random.u32(..80) }),
        Some(Trouble::FailedSync { after: random.u32(..12), is_full: random.bool(), seed: random.u64(..) }),
        Some(Trouble::Full { room: random.u32(..24), copies_on_write: random.bool() }),
    ]
}

fn restore(
    mount: Mount,
    backup: &[u8],
    original: &Holdings,
    trouble: Option<Trouble>,
    random: &mut Rng,
    counts: &mut Counts,
) -> Result<()> {
    let (drive, mut keys_written_at) = (Drive::new(Medium::default()), usize::MAX);
    drive.state().trouble = trouble;
    let outcome =
        Restoration::verify(Cursor::new(backup))?.restore_on(mount(Arc::new(drive.clone())), || {
            keys_written_at = drive.state().steps.len();
            Ok::<_, TransferError>(())
        });
    if let Err(error) = &outcome {
        ensure!(drive.state().failures > 0, "the restore fails without cause: {error}");
    }
    counts.add(if outcome.is_ok() { "restores completed" } else { "restores failed" }, 1);

    let (steps, mut medium) = (drive.state().steps.clone(), Medium::default());
    for taken in 0..=steps.len() {
        let is_acknowledged = outcome.is_ok() && taken == steps.len();
        let cut = medium.after_power_loss(random);
        for (what, one, left) in
            [("simulated kills", "a kill", &medium), ("power losses", "a power loss", &cut)]
        {
            let checked = is_whole(left, original).and_then(|is_whole| {
                ensure!(is_whole || !is_acknowledged, "the restore was acknowledged, and is lost");
                ensure!(!is_whole || taken >= keys_written_at, "the store opens before its keys are there");
                Ok(())
            });
            checked.with_context(|| format!("after {one} at step {taken} of {}", steps.len()))?;
            counts.add(what, 1);
        }
        steps.get(taken).inspect(|step| medium.apply(step));
    }
    Ok(())
}

/// False if the directory is refused, or is as good as untouched. All else is an error.
fn is_whole(left: &Medium, original: &Holdings) -> Result<bool> {
    if left.names.keys().all(|name| name.ends_with(".new")) {
        return Ok(false);
    }
    match open_store(Arc::new(Drive::new(left.clone())), Options::default()) {
        Err(OpenError::Damaged { .. }) => Ok(false),
        Err(error) => bail!("the refusal does not say that the directory is unfit: {error}"),
        Ok(store) => {
            let found = Holdings::of(&store);
            store.close();
            if !found.is_renumbered_from(original) {
                bail!("a part passes for the whole; its files are in {}", left.keep()?.display());
            }
            Ok(true)
        }
    }
}
