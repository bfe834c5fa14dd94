//! Every target on its seeds, and on mutations of them that a fixed seed chooses.
#![cfg(test)]

use std::panic::catch_unwind;

use fastrand::Rng;
use keelson_fuzz::{Mutator, TARGETS};

/// Runs about `runs` inputs, in chains of a seed and three mutations.
fn run(name: &str, runs: usize) {
    let target = TARGETS.into_iter().find(|target| target.name == name).unwrap();
    let (mutator, rng) = (Mutator::new(target), &mut Rng::with_seed(1));
    let mut seeds = mutator.seeds.clone();
    rng.shuffle(&mut seeds);
    for seed in seeds.into_iter().cycle().take(runs / 4) {
        for input in std::iter::successors(Some(seed), |input| Some(mutator.mutate(input, rng))).take(4) {
            let check = target.check;
            assert!(catch_unwind(|| check(&input)).is_ok(), "the input was b\"{}\"", input.escape_ascii());
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_watchdog_finds_an_input_that_spins() {
    use std::time::{Duration, Instant};

    let (bark, barks) = std::sync::mpsc::channel();
    let watchdog = keelson_fuzz::Watchdog::start(Duration::from_millis(50), move || _ = bark.send(()));
    let began = Instant::now();
    watchdog.unwrap().guard(|| {
        while barks.try_recv().is_err() {
            assert!(began.elapsed() < Duration::from_secs(180), "it never barks");
        }
    });
}

macro_rules! tests {
    ($($name:ident: $runs:literal,)+) => {$(
        #[test]
        fn $name() {
            run(stringify!($name), $runs);
        }
    )+};
}

tests! {
    text: 2_500,
    protobuf: 2_500,
    patches: 500,
    grammars: 5_000,
    wire: 15_000,
    cel: 2_000,
    kinds: 1_000,
    custom: 100,
}
