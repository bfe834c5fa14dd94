//! Development commands.

mod bench;
mod cluster;
mod codegen;
mod dist;
mod faults;
mod growth;
mod notices;
mod record;
mod roundtrip;
mod stock;

use clap::Command;

fn main() -> anyhow::Result<()> {
    let command = Command::new("xtask")
        .about("Development commands")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(bench::command())
        .subcommand(codegen::command())
        .subcommand(dist::command())
        .subcommand(faults::command())
        .subcommand(growth::command())
        .subcommand(notices::command())
        .subcommand(record::command())
        .subcommand(roundtrip::command())
        .subcommand(stock::command());
    match command.get_matches().subcommand() {
        Some(("bench", arguments)) => bench::run(arguments),
        Some(("codegen", arguments)) => codegen::run(arguments),
        Some(("dist", arguments)) => dist::run(arguments),
        Some(("faults", arguments)) => faults::run(arguments),
        Some(("growth", arguments)) => growth::run(arguments),
        Some(("notices", _)) => notices::run(),
        Some(("record", arguments)) => record::run(arguments),
        Some(("roundtrip", arguments)) => roundtrip::run(arguments),
        Some(("stock", arguments)) => stock::run(arguments),
        _ => anyhow::bail!("unknown command"),
    }
}
