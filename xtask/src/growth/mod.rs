//! `cargo xtask growth`: what ten times the input costs, by the server's CPU and peak memory.

mod shapes;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use shapes::{SHAPES, Shape};

use crate::cluster::{ADMIN_TOKEN, Cluster, Server};

/// Linear work gives 10, sorting and caches a little more, and quadratic work nears 100.
const MOST_GROWTH: f64 = 25.0;
/// Less than this is mostly noise.
const NOTABLE: Duration = Duration::from_millis(100);

pub(crate) fn command() -> Command {
    Command::new("growth")
        .about("Sends large inputs at two sizes, and fails if their cost grows much faster than they do")
        .arg(
            Arg::new("keelson")
                .long("keelson")
                .value_parser(value_parser!(PathBuf))
                .default_value("target/release/keelson"),
        )
        .arg(Arg::new("only").long("only").default_value("").help("Runs the rows whose names have this text"))
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let program = arguments.get_one::<PathBuf>("keelson").context("no program is named")?;
    let program = program.canonicalize().with_context(|| format!("build {program:?} first"))?;
    let only = arguments.get_one::<String>("only").map_or("", String::as_str);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    rlimit::increase_nofile_limit(u64::MAX)?;

    println!("| Input | Size | Answer | CPU at a tenth | CPU | Times | Peak memory added |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut steep: Vec<&str> = Vec::new();
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(only)) {
        let measure = |size| runtime.block_on(measure(Server::Keelson(program.clone()), shape, size));
        let (small, large) =
            (measure(shape.size / 10).context(shape.name)?, measure(shape.size).context(shape.name)?);
        let growth = large.cpu.as_secs_f64() / small.cpu.as_secs_f64();
        let [few, many] = [small.cpu, large.cpu].map(|cpu| cpu.as_millis());
        let Shape { name, size, code, .. } = shape;
        println!(
            "| {name} | {size} | {code} | {few} ms | {many} ms | {growth:.1} | {} MiB |",
            large.memory >> 20
        );
        steep.extend((growth > MOST_GROWTH && large.cpu > NOTABLE).then_some(*name));
    }
    ensure!(steep.is_empty(), "these grow too fast: {steep:?}");
    Ok(())
}

struct Cost {
    cpu: Duration,
    memory: u64,
}

/// On a new server, whose peak is then that of this input.
async fn measure(server: Server, shape: &Shape, size: usize) -> Result<Cost> {
    let mut cluster = Cluster::new(server, &std::env::temp_dir())?;
    cluster.start().await?;
    let client = cluster.connect(ADMIN_TOKEN).await?;
    let mut calls = (shape.calls)(size);
    let last = calls.pop().context("it sends nothing")?;
    let (cpu, memory) = (cluster.cpu()?, cluster.peak_memory()?);
    for call in calls {
        client.expect(call).await?;
    }
    let mut idle = Vec::new();
    for _ in 0..if shape.is_per_connection { size } else { 0 } {
        let other = cluster.connect(ADMIN_TOKEN).await?;
        other.expect(last.clone()).await?;
        idle.push(other);
    }
    // The first has been silent, and may be closed by now.
    let answer = idle.last().unwrap_or(&client).send(last).await?;
    let text = String::from_utf8_lossy(&answer.body);
    ensure!(size < shape.size || answer.status == shape.code, "{}: {text:.300}", answer.status);
    Ok(Cost { cpu: cluster.cpu()? - cpu, memory: cluster.peak_memory()?.saturating_sub(memory) })
}
