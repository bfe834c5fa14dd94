//! `cargo xtask bench`: the same work on stock and on keelson, with every answer checked.

mod check;
mod contender;
mod disk;
mod floor;
mod format;
mod groups;
mod holder;
mod load;
mod mock;
mod objects;
mod options;
mod report;
mod rows;
mod run;
mod watcher;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;
use contender::Contender;
use futures_util::future::join_all;
use options::Options;
pub(crate) use options::command;
use report::Report;

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    if arguments.get_flag("list") {
        rows::ROWS.iter().for_each(|row| println!("{:24} {}", row.id, row.title));
        return Ok(());
    }
    let executable = env::current_exe()?;
    let target = executable.ancestors().nth(2).context("xtask is not in a target directory")?;
    let report = match arguments.get_one::<PathBuf>("from") {
        Some(file) => Report::read(file)?,
        None if cfg!(debug_assertions) => return rerun_optimized(target, arguments),
        None => measure(&Options::new(arguments, target)?)?,
    };
    print!("{}", report.table());
    ensure!(report.failures.is_empty(), "some work failed:\n{}", report.failures.join("\n"));
    arguments.get_one::<String>("publish").map_or(Ok(()), |name| report.publish(name))
}

fn measure(options: &Options) -> Result<Report> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    fs::create_dir_all(&options.scratch)?;
    let keelson = Contender::keelson(options)?;
    let stock = options.with_stock.then(|| Contender::stock(options)).transpose()?;
    let (runtime, mut failures) = (load::runtime()?, Vec::new());
    let contenders: Vec<_> = [&keelson].into_iter().chain(&stock).collect();
    for group in groups::GROUPS.iter().filter(|group| options.wants_any(&format!("{}/", group.name))) {
        let began = Instant::now();
        for turn in contenders.chunks(if group.is_long { contenders.len() } else { 1 }) {
            let outcomes = runtime.block_on(join_all(turn.iter().map(|contender| contender.run(group))));
            failures.extend(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
        }
        eprintln!("{} took {} s", group.name, began.elapsed().as_secs());
    }
    let report = Report::new(options, stock.as_ref(), &keelson, failures);
    let file = options.scratch.join(format!("results-{}.json", std::process::id()));
    report.write(&file)?;
    eprintln!("The results are in {}", file.display());
    Ok(report)
}

/// A client that is not optimized would spend minutes checking the lists.
fn rerun_optimized(target: &Path, arguments: &ArgMatches) -> Result<()> {
    let mut build = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    build.args(["build", "--release", "--package=xtask"]);
    build.args((!arguments.contains_id("keelson")).then_some("--package=keelson"));
    ensure!(build.status()?.success(), "the release build failed");
    let status = Command::new(target.join("release/xtask")).args(env::args_os().skip(1)).status()?;
    ensure!(status.success(), "the benchmark failed");
    Ok(())
}

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}
