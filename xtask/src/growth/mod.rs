//! `cargo xtask growth`: what ten times the input costs, by the server's CPU and peak memory.

mod shapes;
mod verdict;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use shapes::{SHAPES, Shape};
use verdict::Cost;

use crate::cluster::{ADMIN_TOKEN, Cluster, Server};

pub(crate) fn command() -> Command {
    Command::new("growth")
        .about("Sends large inputs at two sizes, and fails if they cost too much, or that grows too fast")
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
    let shapes = chosen(arguments.get_one::<String>("only").map_or("", String::as_str))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    rlimit::increase_nofile_limit(u64::MAX)?;

    println!(
        "| Input | Size | Answer | CPU at a tenth | CPU | Times | CPU of the setup | Peak memory added |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut faults = Vec::new();
    for shape in shapes {
        let Shape { name, size, .. } = *shape;
        let measure = |size| runtime.block_on(measure(Server::Keelson(program.clone()), shape, size));
        let (small, large) = (measure(size / 10).context(name)?, measure(size).context(name)?);
        let (growth, Cost { code, mebibytes, .. }) = (verdict::growth(small.cpu, large.cpu), large);
        let [few, many, setup] = [small.cpu, large.cpu, large.setup_cpu].map(|cpu| cpu.as_millis());
        println!(
            "| {name} | {size} | {code} | {few} ms | {many} ms | {growth:.1} | {setup} ms | {mebibytes} MiB |"
        );
        faults.extend(verdict::faults(shape, small, large).iter().map(|fault| format!("{name}: {fault}")));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn chosen(only: &str) -> Result<Vec<&'static Shape>> {
    let shapes: Vec<_> = SHAPES.iter().filter(|shape| shape.name.contains(only)).collect();
    ensure!(!shapes.is_empty(), "no row has {only:?} in its name");
    Ok(shapes)
}

/// On a new server, whose peak is then that of this input.
async fn measure(server: Server, shape: &Shape, size: usize) -> Result<Cost> {
    let mut cluster = Cluster::new(server, &std::env::temp_dir())?;
    cluster.start().await?;
    let client = cluster.connect(ADMIN_TOKEN).await?;
    let mut calls = (shape.calls)(size);
    let last = calls.pop().context("it sends nothing")?;
    let (at_start, memory) = (cluster.cpu()?, cluster.peak_memory()?);
    for call in calls {
        client.expect(call).await?;
    }
    let after_setup = cluster.cpu()?;
    let mut idle = Vec::new();
    for _ in 0..if shape.is_per_connection { size } else { 0 } {
        let other = cluster.connect(ADMIN_TOKEN).await?;
        other.expect(last.clone()).await?;
        idle.push(other);
    }
    // The first has been silent, and may be closed by now.
    let answer = idle.last().unwrap_or(&client).send(last).await?;
    Ok(Cost {
        code: answer.status.as_u16(),
        cpu: cluster.cpu()? - after_setup,
        setup_cpu: after_setup - at_start,
        mebibytes: cluster.peak_memory()?.saturating_sub(memory) >> 20,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_of_no_row_is_refused() {
        assert_eq!(chosen("").unwrap().len(), SHAPES.len());
        assert!(chosen("no such row").is_err());
    }
}
