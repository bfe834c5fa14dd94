//! Campaigns that strike keelson with faults, and check that it keeps its promises.

mod disks;
mod fuzz;
mod interop;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

const CAMPAIGNS: [&str; 6] = ["power", "restore", "damage", "embedded", "etcd", "access"];
/// It takes hours and a build of its own, so it runs only when it is named.
const FUZZ: &str = "fuzz";

/// A flag, what it counts, and its default in a long run and in a short one.
const SIZES: [(&str, &str, u64, u64); 8] = [
    ("power-losses", "power: simulated power losses", 10_000, 1_000),
    ("restore-losses", "restore: simulated power losses", 10_000, 200),
    ("damages", "damage: damaged directories", 10_000, 200),
    ("kills", "embedded: kills of the server", 1_000, 6),
    ("operations", "embedded: checked operations", 10_000_000, 2_000),
    ("etcd-faults", "etcd: kills, pauses and partitions", 300, 7),
    ("requests", "access: requests that are compared with stock", 100_000, 1_000),
    ("seconds", "fuzz: seconds of CPU for each target", 1_200, 5),
];

pub(crate) fn command() -> Command {
    let size = |(name, help, long, short): (&'static str, &str, u64, u64)| {
        (Arg::new(name)
            .long(name)
            .value_name("AT_LEAST")
            .help(help.to_owned())
            .value_parser(value_parser!(u64)))
        .default_value(long.to_string())
        .default_value_if("short", "true", short.to_string())
    };
    Command::new("faults")
        .about(
            "Strike keelson with power losses, damage, kills and partitions, and check that it loses nothing",
        )
        .arg(
            Arg::new("campaigns")
                .value_name("CAMPAIGN")
                .num_args(1..)
                .value_parser([&CAMPAIGNS[..], &[FUZZ]].concat())
                .default_values(CAMPAIGNS),
        )
        .arg(Arg::new("seed").long("seed").help("[default: a random one]").value_parser(value_parser!(u64)))
        .arg(Arg::new("short").long("short").help("Use the small sizes of CI").action(ArgAction::SetTrue))
        .arg(
            Arg::new("keelson")
                .long("keelson")
                .value_name("PROGRAM")
                .help("The server for `embedded`, `etcd` and `access` [default: a release build, made now]")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(
            Arg::new("targets")
                .long("targets")
                .value_name("NAME,...")
                .help("What `fuzz` runs [default: all]")
                .value_delimiter(','),
        )
        .args(SIZES.map(size))
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let seed = arguments.get_one("seed").copied().unwrap_or_else(|| fastrand::u32(..).into());
    let size = |name| arguments.get_one::<u64>(name).copied().unwrap_or_default();
    let mut total = Counts::default();
    println!("seed {seed}");
    for campaign in arguments.get_many::<String>("campaigns").into_iter().flatten() {
        let began = Instant::now();
        let keelson = arguments.get_one::<PathBuf>("keelson").map(PathBuf::as_path);
        let history = |test, faults, operations| {
            // In a short run no fault lasts long enough for a call to etcd to time out.
            let longest = if arguments.get_flag("short") { "1500ms" } else { "12s" };
            let flags = [
                format!("faults={faults}"),
                format!("operations={operations}"),
                format!("longest={longest}"),
            ];
            interop::Campaign { test, prefix: "history", seed, flags: &flags }.run(keelson)
        };
        let counts = match campaign.as_str() {
            "power" => disks::power_losses(disks::open_store, seed, size("power-losses")),
            "restore" => disks::restores(|disk| disk, seed, size("restore-losses")),
            "damage" => disks::damages(disks::open_store, seed, size("damages")),
            FUZZ => {
                let targets = arguments.get_many("targets").into_iter().flatten().cloned().collect();
                fuzz::run(targets, seed, Duration::from_secs(size("seconds")))
            }
            "embedded" => history("TestHistoryOnDisk", size("kills"), size("operations")),
            "access" => {
                let flags = [format!("requests={}", size("requests"))];
                interop::Campaign { test: "TestAccess", prefix: "access", seed, flags: &flags }.run(keelson)
            }
            _ => history("TestHistoryOnEtcd", size("etcd-faults"), 0),
        };
        let counts =
            counts.with_context(|| format!("the campaign `{campaign}` failed with --seed {seed}"))?;
        println!("\n{campaign}, in {:.0?}\n{counts}", began.elapsed());
        counts.0.iter().for_each(|(what, count)| total.add(what, *count));
    }
    let [kills, losses, operations] =
        ["kills", "power losses", "checked operations"].map(|what| total.of(what));
    if kills + losses + operations > 0 {
        println!(
            "Nothing was lost in {kills} kills, {losses} power losses and {operations} checked operations."
        );
    }
    if let requests @ 1.. = total.of("compared requests") {
        println!("Nobody was let in whom stock refuses, in {requests} requests.");
    }
    Ok(())
}

/// How often each thing happened.
#[derive(Debug, Default)]
struct Counts(BTreeMap<String, u64>);

impl Counts {
    fn add(&mut self, what: &str, count: u64) {
        *self.0.entry(what.into()).or_default() += count;
    }

    fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or_default()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>12} {what}"))
    }
}
