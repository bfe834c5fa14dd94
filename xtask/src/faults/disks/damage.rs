//! Damages one file: of a store that has stopped, of one that has crashed, or under one that runs.
//!
//! The store must then refuse to start, or serve all that it promised.

use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use keelson_store::OpenError;

use super::Open;
use super::life::{Answer, Holdings, Life};
use super::medium::{BLOCK, Change, Medium, SECTOR, Step};
use super::power::live;
use crate::faults::Counts;

const CHECKPOINT: &str = "objects.redb";
const DAMAGES_PER_DISK: usize = 40;

/// After a crash, damage to the last group of the log can hide so many. See `docs/storage.md`.
const UNMARKED_GROUPS: usize = 32;

#[derive(Clone, Copy, Debug)]
enum Harm {
    FlippedBit,
    Zeros,
    Noise,
    /// A block was written to the wrong place.
    Misplaced,
    /// A block is as it was earlier.
    LostWrite,
    /// The whole checkpoint is. An earlier copy of the latest log is a store that nothing is wrong with.
    Earlier,
    Shortened,
    Removed,
}

/// The kinds that are listed twice are twice as likely.
const HARMS: [Harm; 10] = {
    use Harm::*;
    [FlippedBit, FlippedBit, Zeros, Noise, Misplaced, LostWrite, LostWrite, Earlier, Shortened, Removed]
};

pub(in crate::faults) fn damages(open: Open, seed: u64, wanted: u64) -> Result<Counts> {
    let (mut seeds, mut counts) = (Rng::with_seed(seed), Counts::default());
    while counts.of("damages") < wanted {
        let random = &mut seeds.fork();
        let mut first = Life::new(Medium::default(), vec![Holdings::none()]);
        live(open, &mut first, None, random, &mut Counts::default())?;
        let earlier = first.drive.state().medium.clone();
        let mut life = Life::new(earlier.clone(), first.possible_after(first.steps_taken()));
        life.start(open, random)??;
        (0..2 * UNMARKED_GROUPS).try_for_each(|_| life.write(random).map(drop))?;
        life.stop();
        for _ in 0..DAMAGES_PER_DISK {
            let case = match random.u8(..3) {
                0 => after_stop(&life, &earlier, random),
                1 => after_crash(&life, &earlier, random),
                _ => while_running(open, &life, &earlier, random)?,
            };
            let outcome = case.judge(open, random).or_else(|error| {
                Err(error.context(format!(
                    "{}; the files are in {}",
                    case.story,
                    case.medium.keep()?.display()
                )))
            })?;
            counts.add(outcome, 1);
            counts.add("damages", 1);
        }
    }
    Ok(counts)
}

struct Case {
    story: String,
    medium: Medium,
    possible: Vec<Rc<Holdings>>,
    /// Only redb's recovery from a crash may write to a directory that is then refused.
    must_stay_as_it_is: bool,
}

impl Case {
    fn judge(&self, open: Open, random: &mut Rng) -> Result<&'static str> {
        let mut life = Life::new(self.medium.clone(), self.possible.clone());
        match life.start(open, random)? {
            Ok(()) => Ok("damages that cost nothing promised"),
            Err(OpenError::Damaged { .. }) => {
                let after = &life.drive.state().medium;
                let is_same = |name: &String| after.read(name) == self.medium.read(name);
                let is_untouched = after.names.keys().chain(self.medium.names.keys()).all(is_same);
                ensure!(
                    is_untouched || !self.must_stay_as_it_is,
                    "the store changed the files that it refused"
                );
                Ok("damages reported")
            }
            Err(error) => bail!("the damage is reported as something else: {error}"),
        }
    }
}

fn after_stop(life: &Life, earlier: &Medium, random: &mut Rng) -> Case {
    let mut medium = life.drive.state().medium.clone();
    let story = format!("{} after a stop", harm(&mut medium, earlier, random));
    let must_stay_as_it_is = medium.read(CHECKPOINT) == life.drive.state().medium.read(CHECKPOINT);
    Case { story, medium, possible: life.possible_after(life.steps_taken()), must_stay_as_it_is }
}

fn after_crash(life: &Life, earlier: &Medium, random: &mut Rng) -> Case {
    let (mut medium, steps) = (earlier.clone(), life.drive.state().steps.clone());
    let taken = random.usize(..=steps.len());
    steps[..taken].iter().for_each(|step| medium.apply(step));
    let sound = medium.after_power_loss(random);
    let (mut medium, mut possible) = (sound.clone(), life.possible_after(taken));
    let story = format!("{} after a crash", harm(&mut medium, earlier, random));

    let past: Vec<_> = life.promises.iter().filter(|promise| promise.steps.end <= taken).collect();
    let last_group = past.last().and_then(|it| last_frame(&sound, &steps[..it.steps.end]));
    if let Some((log, bytes)) = last_group
        && medium
            .read(log)
            .is_some_and(|now| now.get(bytes.clone()) != sound.read(log).and_then(|it| it.get(bytes)))
    {
        possible.extend(past.iter().rev().take(UNMARKED_GROUPS).map(|promise| promise.holdings.clone()));
    }
    Case { story, medium, possible, must_stay_as_it_is: false }
}

/// The log that was last written to, and where. Its header is in the first block, and a salt is odd.
fn last_frame<'a>(medium: &'a Medium, steps: &[Step]) -> Option<(&'a str, Range<usize>)> {
    steps.iter().rev().find_map(|step| {
        let Step::Change(inode, Change::Write(offset, bytes)) = step else { return None };
        let (name, _) =
            medium.names.iter().find(|(name, named)| *named == inode && name.starts_with("log"))?;
        (*offset >= BLOCK && bytes.first()? % 2 == 1).then(|| (name.as_str(), *offset..offset + bytes.len()))
    })
}

fn while_running(open: Open, past: &Life, earlier: &Medium, random: &mut Rng) -> Result<Case> {
    let medium = past.drive.state().medium.clone();
    let mut life = Life::new(medium, past.possible_after(past.steps_taken()));
    life.start(open, random)??;
    let story = format!("{} while the store ran", harm(&mut life.drive.state().medium, earlier, random));
    for _ in 0..12 {
        ensure!(life.write(random).context(story.clone())? != Answer::Full, "{story}: the disk is not full");
    }
    life.stop();
    let medium = life.drive.state().medium.clone();
    Ok(Case { story, medium, possible: life.possible_after(life.steps_taken()), must_stay_as_it_is: false })
}

/// Tells what it did.
fn harm(medium: &mut Medium, earlier: &Medium, random: &mut Rng) -> String {
    loop {
        let name = random.choice(["log.0", "log.1", CHECKPOINT, CHECKPOINT]).unwrap_or(CHECKPOINT);
        let (harm, Some(sound)) = (HARMS[random.usize(..HARMS.len())], medium.read(name)) else { continue };
        let (at, old) = (place_in_use(sound, random), earlier.read(name).unwrap_or_default());
        let (mut bytes, unit) = (sound.to_vec(), if random.bool() { SECTOR } else { BLOCK });
        let (start, length) = (at / unit * unit, unit.min(sound.len() - at / unit * unit));
        let mut copy =
            |from: Option<&[u8]>| from.map(|from| bytes[start..start + length].copy_from_slice(from));
        match harm {
            Harm::FlippedBit => bytes[at] ^= 1 << random.u8(..8),
            Harm::Zeros => bytes[start..sound.len().min(start + unit * random.usize(1..20))].fill(0),
            Harm::Noise => random.fill(&mut bytes[start..start + length]),
            Harm::Misplaced => _ = copy(sound[place_in_use(sound, random) / unit * unit..].get(..length)),
            Harm::LostWrite => _ = copy(old.get(start..start + length)),
            Harm::Earlier if name == CHECKPOINT => bytes = old.to_vec(),
            Harm::Shortened => bytes.truncate([0, at, start][random.usize(..3)]),
            // A directory with no file left is a new one.
            Harm::Removed if medium.read("log.1").is_some() => {
                medium.replace(name, None);
                return format!("{name} was removed");
            }
            Harm::Earlier | Harm::Removed => {}
        }
        if bytes != sound {
            medium.replace(name, Some(bytes));
            return format!("{name} had {harm:?} at byte {at}");
        }
    }
}

/// Mostly not among the zeros that nothing reads, and often where a file or a page says what it holds.
fn place_in_use(bytes: &[u8], random: &mut Rng) -> usize {
    let anywhere =
        std::iter::repeat_with(|| random.usize(..bytes.len())).take(500).find(|at| bytes[*at] != 0);
    let anywhere = anywhere.unwrap_or_default();
    match random.u8(..6) {
        0 => random.usize(..320),
        1 | 2 => anywhere / BLOCK * BLOCK + random.usize(..48),
        _ => anywhere,
    }
    .min(bytes.len() - 1)
}
