//! `cargo xtask bench`: the same work on stock and on keelson, with every answer checked.

mod extensions;
mod flood;
mod objects;
mod report;
mod routes;
mod run;
mod webhook;
mod work;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::cluster::{Cluster, Server};
use crate::stock;

pub(crate) fn command() -> clap::Command {
    let option = |name, help| Arg::new(name).long(name).help(help);
    clap::Command::new("bench")
        .about("Measure stock and keelson side by side, and print the ratios (Linux only)")
        .arg(
            option("pods", "How many Pods to hold and list")
                .value_parser(value_parser!(u32).range(100..))
                .default_value("10000"),
        )
        .arg(
            option("seed", "Where the objects' variety comes from")
                .value_parser(value_parser!(u64))
                .default_value("1"),
        )
        .arg(option("etcd", "Another etcd than the packaged 3.4").value_parser(value_parser!(PathBuf)))
        .arg(option("keelson", "Another binary than this checkout's").value_parser(value_parser!(PathBuf)))
        .arg(
            option("on-etcd", "Run keelson on etcd too, and count only the API servers' own processes")
                .action(ArgAction::SetTrue),
        )
        .arg(option("only", "Run only these groups of rows").value_delimiter(',').value_parser(work::GROUPS))
        .arg(option("no-stock", "Measure keelson alone").action(ArgAction::SetTrue))
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let executable = env::current_exe()?;
    let target = executable.ancestors().nth(2).context("xtask is not in a target directory")?;
    if cfg!(debug_assertions) {
        return rerun_optimized(target);
    }
    let path = |name| arguments.get_one::<PathBuf>(name).map(std::path::absolute).transpose();
    let size = run::Size {
        pods: *arguments.get_one::<u32>("pods").context("--pods has a default")? as usize,
        seed: *arguments.get_one("seed").context("--seed has a default")?,
    };
    // Not the temporary directory, which may be in memory and make syncs free.
    let scratch = target.join("bench");
    fs::create_dir_all(&scratch)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let on_etcd = arguments.get_flag("on-etcd");
    let only: Vec<&str> = arguments
        .get_many::<String>("only")
        .map_or(work::GROUPS.into(), |only| only.map(String::as_str).collect());
    let measure = |server| {
        let mut cluster = Cluster::new(server, &scratch)?;
        cluster.counts_etcd = !on_etcd;
        runtime.block_on(work::measure(cluster, size, &only))
    };
    let with_etcd = |api_server| {
        let etcd = path("etcd")?.map_or_else(|| stock::programs().map(|folder| folder.join("etcd")), Ok)?;
        anyhow::Ok(Server::OnEtcd { api_server, etcd })
    };

    let program = path("keelson")?.unwrap_or_else(|| target.join("release/keelson"));
    let keelson = measure(if on_etcd { with_etcd(program)? } else { Server::Keelson(program) })?;
    let mut stock = None;
    if !arguments.get_flag("no-stock") {
        stock = Some(measure(with_etcd(stock::programs()?.join("kube-apiserver"))?)?);
    }
    print!("{}", report::table(stock.as_deref(), &keelson));
    Ok(())
}

/// A client that is not optimized would spend minutes checking the lists.
fn rerun_optimized(target: &Path) -> Result<()> {
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let built =
        Command::new(cargo).args(["build", "--release", "--package=keelson", "--package=xtask"]).status()?;
    ensure!(built.success(), "the release build failed");
    let status = Command::new(target.join("release/xtask")).args(env::args_os().skip(1)).status()?;
    ensure!(status.success(), "the benchmark failed");
    Ok(())
}
