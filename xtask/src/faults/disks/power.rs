//! Cuts the power after every step of the disk, in lives that also meet failed calls and a full disk.
//!
//! Each life begins at some moment of the one before, so recoveries are cut short too.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use keelson_store::OpenError;

use super::Open;
use super::drive::Trouble;
use super::life::{Answer, Holdings, Life};
use super::medium::{Medium, Step};
use crate::faults::Counts;

pub(in crate::faults) fn power_losses(open: Open, seed: u64, wanted: u64) -> Result<Counts> {
    let (mut seeds, mut counts) = (Rng::with_seed(seed), Counts::default());
    while counts.of("power losses") < wanted {
        let mut life = Life::new(Medium::default(), vec![Holdings::none()]);
        for (number, trouble) in troubles(&mut seeds).into_iter().enumerate() {
            if counts.of("power losses") < wanted {
                let (mut random, at_birth) = (seeds.fork(), life.drive.state().medium.clone());
                let next = live(open, &mut life, trouble, &mut random, &mut counts)
                    .and_then(|()| cut_everywhere(open, &life, at_birth, &mut random, &mut counts));
                life = next.with_context(|| format!("in life {number} of a disk, with {trouble:?}"))?;
            }
        }
    }
    Ok(counts)
}

/// One for each life of a disk, so that even a short campaign meets every kind.
fn troubles(random: &mut Rng) -> Vec<Option<Trouble>> {
    let mut troubles = vec![None, None, Some(Trouble::DeviceError { after: random.u32(..150) })];
    for is_full in [false, false, true] {
        troubles.push(Some(Trouble::FailedSync { after: random.u32(..30), is_full, seed: random.u64(..) }));
    }
    for copies_on_write in [false, true] {
        troubles.push(Some(Trouble::Full { room: random.u32(..24).saturating_sub(8), copies_on_write }));
    }
    random.shuffle(&mut troubles);
    troubles
}

pub(super) fn live(
    open: Open,
    life: &mut Life,
    trouble: Option<Trouble>,
    random: &mut Rng,
    counts: &mut Counts,
) -> Result<()> {
    let is_full = matches!(trouble, Some(Trouble::Full { .. }));
    let is_new = life.drive.state().medium.read("log.0").is_none();
    // A start may need to write, but no new block.
    let may_refuse = is_new || !matches!(trouble, Some(Trouble::Full { copies_on_write: false, .. }));
    life.drive.state().trouble = trouble;
    match life.start(open, random)? {
        Err(OpenError::Io { .. }) if may_refuse && life.drive.state().failures > 0 => {
            counts.add("starts on a failing disk refused", 1);
            return Ok(());
        }
        started => started.context("the store does not start")?,
    }
    let groups = random.u32(2..24);
    for group in 0..groups {
        let has_room = group >= groups * 3 / 4;
        life.drive.state().trouble.take_if(|_| is_full && has_room);
        let what = match life.write(random)? {
            Answer::Acknowledged => "groups acknowledged",
            Answer::Full if is_full && !has_room => "groups refused on a full disk",
            Answer::Stopped if !is_full && life.drive.state().failures > 0 => {
                "groups refused after a failed call"
            }
            answer => bail!("the store answers {answer:?} without cause"),
        };
        counts.add(what, 1);
    }
    life.stop();
    let what = match trouble {
        Some(Trouble::FailedSync { .. }) => "failed syncs",
        Some(Trouble::DeviceError { .. }) => "device errors",
        _ => "writes to a full disk",
    };
    counts.add(what, life.drive.state().failures);
    Ok(())
}

/// Returns the next life.
fn cut_everywhere(
    open: Open,
    life: &Life,
    mut medium: Medium,
    random: &mut Rng,
    counts: &mut Counts,
) -> Result<Life> {
    let steps = life.drive.state().steps.clone();
    let has_failed_sync = steps.iter().any(|step| matches!(step, Step::FailedSync(..)));
    // The machine stays on after a stop or a kill, and what is unsynced stays so.
    let (end, stays_on) = match random.u8(..4) {
        _ if has_failed_sync => (steps.len(), true),
        0 => (steps.len(), true),
        1 => (random.usize(..=steps.len().min(12)), random.bool()),
        _ => (random.usize(..=steps.len()), random.bool()),
    };
    let mut next = None;
    for taken in 0..=steps.len() {
        let (left, possible) = (medium.after_power_loss(random), life.possible_after(taken));
        recover(open, &left, possible.clone(), random)
            .with_context(|| format!("after a power loss at step {taken} of {}", steps.len()))?;
        counts.add("power losses", 1);
        if taken == end {
            next = Some(Life::new(if stays_on { medium.clone() } else { left }, possible));
        }
        steps.get(taken).inspect(|step| medium.apply(step));
    }
    next.context("a life has no end")
}

fn recover(open: Open, left: &Medium, possible: Vec<Rc<Holdings>>, random: &mut Rng) -> Result<()> {
    ensure!(!possible.is_empty(), "nothing was promised");
    let started = Life::new(left.clone(), possible).start(open, random).and_then(|started| Ok(started?));
    started.or_else(|error| Err(error.context(format!("its files are in {}", left.keep()?.display()))))
}
