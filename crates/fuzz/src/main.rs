//! libFuzzer on the target that `KEELSON_FUZZ_TARGET` names. `cargo xtask faults fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs, io, process};

use fastrand::Rng;
use keelson_fuzz::{Mutator, TARGETS, Target, Watchdog};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// Without the variable, the program lists the targets.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("KEELSON_FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(i32::from(!name.is_empty()))
    })
});

static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(&TARGET));

/// At an abort libFuzzer saves the input.
static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(|| {
    let limit = TARGET.cpu_limit();
    let bark = move || {
        eprintln!("a hang: this input has had more than {limit:?} of CPU");
        process::abort();
    };
    Watchdog::start(limit, bark).unwrap_or_else(|error| {
        eprintln!("cannot watch the CPU time: {error}");
        process::exit(1)
    })
});

/// Fills the folder that `KEELSON_FUZZ_SEEDS` names.
fn write_seeds() -> io::Result<()> {
    let seeds = TARGET.seeds;
    let Some(folder) = env::var_os("KEELSON_FUZZ_SEEDS").map(std::path::PathBuf::from) else { return Ok(()) };
    (0..).zip(seeds()).try_for_each(|(index, seed)| fs::write(folder.join(format!("seed-{index}")), seed))
}

fuzz_target!(
    init: if let Err(error) = write_seeds() {
        eprintln!("cannot write the seeds: {error}");
        process::exit(1);
    },
    |input: &[u8]| WATCHDOG.guard(|| (TARGET.check)(input))
);

fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let rng = &mut Rng::with_seed(seed.into());
    let ours = (rng.u8(..3) > 0).then(|| MUTATOR.mutate(&input[..size], rng));
    match ours.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            input[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(input, size, max_size),
    }
});
