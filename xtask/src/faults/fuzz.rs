//! Builds the targets of `crates/fuzz` with coverage counters, and runs libFuzzer on each.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Counts;

/// The code is safe Rust, so no sanitizer is needed, and with that no nightly compiler.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";

const TARGET_VARIABLE: &str = "KEELSON_FUZZ_TARGET";

/// Runs each of `targets`, or each there is, until it has had `time` on a CPU.
pub(super) fn run(mut targets: Vec<String>, seed: u64, time: Duration) -> Result<Counts> {
    let folder = env::current_exe()?.ancestors().nth(2).context("no target directory")?.join("fuzzing");
    let program = build(&folder)?;
    let known = String::from_utf8(Command::new(&program).env_remove(TARGET_VARIABLE).output()?.stdout)?;
    let known: Vec<_> = known.lines().map(String::from).collect();
    ensure!(targets.iter().all(|target| known.contains(target)), "the targets are {}", known.join(", "));
    if targets.is_empty() {
        targets = known;
    }
    let mut counts = Counts::default();
    for target in targets {
        let (began, mut round) = (cpu_of_children()?, 0);
        // libFuzzer goes by the clock, so on a busy machine it takes several rounds.
        while let Some(left) = time.checked_sub(cpu_of_children()? - began) {
            let runs = fuzz(&program, &folder, &target, seed.wrapping_add(round), left)?;
            counts.add(&format!("{target}: runs"), runs);
            round += 1;
        }
        let seconds = (cpu_of_children()? - began).as_secs();
        counts.add(&format!("{target}: seconds of CPU"), seconds);
        println!("{target}: no finding in {seconds} s");
    }
    Ok(counts)
}

fn build(folder: &Path) -> Result<PathBuf> {
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let host = String::from_utf8(Command::new("rustc").arg("--print=host-tuple").output()?.stdout)?;
    let built = Command::new(cargo)
        .args(["build", "--package=keelson-fuzz", "--profile=fuzz"])
        .arg("--features=program,libfuzzer-sys/link_libfuzzer")
        // With a target named, the flags stay away from build scripts, which could not link.
        .args(["--target", host.trim(), "--target-dir"])
        .arg(folder)
        .env("RUSTFLAGS", COVERAGE)
        .status()?;
    ensure!(built.success(), "the fuzzer's build failed; it needs a C++ compiler");
    Ok(folder.join(host.trim()).join("fuzz/keelson-fuzz"))
}

/// Gives the number of inputs that were tried.
fn fuzz(program: &Path, folder: &Path, target: &str, seed: u64, time: Duration) -> Result<u64> {
    let (corpus, log) = (folder.join("corpus").join(target), folder.join(format!("{target}.log")));
    fs::create_dir_all(&corpus)?;
    let status = Command::new(program)
        .env(TARGET_VARIABLE, target)
        .env("KEELSON_FUZZ_SEEDS", &corpus)
        // The program limits an input's CPU. The clock is left with those that wait for ever.
        .args(["-max_len=8192", "-timeout=3600", "-reload=0", "-print_final_stats=1"])
        // A zero would mean a random seed, and no end.
        .arg(format!("-seed={}", seed % u64::from(u32::MAX) + 1))
        .arg(format!("-max_total_time={}", time.as_secs() + 1))
        .arg(format!("-artifact_prefix={}-", folder.join(target).display()))
        .arg(&corpus)
        .stderr(File::create(&log)?)
        .status()?;
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let after_progress = log.rsplit_once("\n#").map_or(&*log, |(_, rest)| rest);
    ensure!(
        status.success(),
        "{target} has a finding. To see it again: {TARGET_VARIABLE}={target} {} FILE\n#{after_progress}",
        program.display()
    );
    let runs = log.lines().find_map(|line| line.strip_prefix("stat::number_of_executed_units:"));
    Ok(runs.context("libFuzzer did not count its runs")?.trim().parse()?)
}

/// Of those that have been waited for.
fn cpu_of_children() -> Result<Duration> {
    let stat = fs::read_to_string("/proc/self/stat").context("this campaign needs Linux")?;
    let ticks = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(13).take(2);
    Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
}
