//! The benchmark's command line.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, value_parser};
use fastrand::Rng;

use super::groups::GROUPS;
use super::rows::{ROWS, Row};

const FULL_PODS: usize = 10_000;

pub(crate) fn command() -> clap::Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let switch = |name, help| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
    let path = |name, value, help| option(name, value, help).value_parser(value_parser!(PathBuf));
    let number = |name, least: i64, default, help| {
        option(name, "N", help).value_parser(value_parser!(u32).range(least..)).default_value(default)
    };
    clap::Command::new("bench")
        .about("Measure stock and keelson side by side, and print the ratios (Linux only)")
        .args([
            switch("list", "Print the rows' names"),
            option(
                "only",
                "NAMES",
                "The rows whose names start so. scale, crowd, churn and wear run only if named",
            )
            .value_delimiter(','),
            number("pods", 200, "10000", "How many Pods to hold and list. Other counts shrink with it"),
            number("nodes", 50, "5000", "The size of scale and crowd. Each Node has 30 Pods"),
            number("seconds", 1, "2", "How long a row repeats its request"),
            number("minutes", 1, "60", "The length of churn and wear"),
            number("seed", 0, "1", "Where the objects' variety comes from"),
            path("keelson", "PROGRAM", "Another binary than this checkout's"),
            path("etcd", "PROGRAM", "Another etcd than the 3.6 that interop/ builds"),
            switch("on-etcd", "Run keelson on etcd too, and count only the API servers' own processes"),
            switch("no-stock", "Measure keelson alone"),
            option(
                "attach",
                "COMMAND",
                "Run this beside each of keelson's CPU rows, and close its input at the end, \
                 as in 'perf record -o $ROW.data -p $PID cat'",
            ),
            option(
                "publish",
                "NAME",
                "Write the results, the chart and the table into docs/, under this name",
            ),
            path("from", "FILE", "Take saved results, and measure nothing"),
        ])
}

pub(super) struct Options {
    only: Vec<String>,
    pub(super) pods: usize,
    pub(super) nodes: usize,
    pub(super) row_length: Duration,
    pub(super) long_length: Duration,
    pub(super) seed: u64,
    pub(super) keelson: PathBuf,
    etcd: Option<PathBuf>,
    pub(super) on_etcd: bool,
    pub(super) with_stock: bool,
    pub(super) attach: Option<String>,
    /// Not the temporary directory, which may be in memory and make syncs free.
    pub(super) scratch: PathBuf,
}

impl Options {
    pub(super) fn new(arguments: &ArgMatches, target: &Path) -> Result<Self> {
        let path = |name| arguments.get_one::<PathBuf>(name).map(std::path::absolute).transpose();
        let number = |name| arguments.get_one::<u32>(name).copied().context("a number has no default");
        let only: Vec<String> = match arguments.get_many::<String>("only") {
            Some(names) => names.cloned().collect(),
            None => GROUPS.iter().filter(|it| it.is_default).map(|it| format!("{}/", it.name)).collect(),
        };
        for name in &only {
            ensure!(ROWS.iter().any(|row| row.id.starts_with(name)), "no row starts with {name}: see --list");
        }
        Ok(Self {
            only,
            pods: number("pods")? as usize,
            nodes: number("nodes")? as usize,
            row_length: Duration::from_secs(number("seconds")?.into()),
            long_length: Duration::from_mins(number("minutes")?.into()),
            seed: number("seed")?.into(),
            keelson: path("keelson")?.unwrap_or_else(|| target.join("release/keelson")),
            etcd: path("etcd")?,
            on_etcd: arguments.get_flag("on-etcd"),
            with_stock: !arguments.get_flag("no-stock"),
            attach: arguments.get_one("attach").cloned(),
            scratch: target.join("bench"),
        })
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &'static Row> {
        ROWS.iter().filter(|row| self.only.iter().any(|name| row.id.starts_with(name)))
    }

    /// Whether any row whose name starts so was asked for.
    pub(super) fn wants_any(&self, start: &str) -> bool {
        self.rows().any(|row| row.id.starts_with(start))
    }

    /// A count that shrinks with `--pods`.
    pub(super) fn share(&self, full: usize) -> usize {
        (full * self.pods / FULL_PODS).clamp(2, full)
    }

    /// A generator for each index, so that both servers get the same objects in any order.
    pub(super) fn random(&self, index: usize) -> Rng {
        Rng::with_seed(self.seed.rotate_left(32) ^ index as u64)
    }

    pub(super) fn etcd(&self) -> Result<PathBuf> {
        if let Some(given) = &self.etcd {
            return Ok(given.clone());
        }
        let mut go = Command::new("go");
        go.args(["tool", "-n", "go.etcd.io/etcd/server/v3"]).current_dir(super::repository().join("interop"));
        let built =
            go.stderr(Stdio::inherit()).output().context("cannot run go: install it, or give --etcd")?;
        ensure!(built.status.success(), "go could not build etcd");
        Ok(String::from_utf8(built.stdout)?.trim().into())
    }
}
