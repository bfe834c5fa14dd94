//! Development commands.

mod codegen;
mod roundtrip;

use clap::Command;

fn main() -> anyhow::Result<()> {
    let command = Command::new("xtask")
        .about("Development commands")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(codegen::command())
        .subcommand(roundtrip::command());
    match command.get_matches().subcommand() {
        Some(("codegen", arguments)) => codegen::run(arguments),
        Some(("roundtrip", arguments)) => roundtrip::run(arguments),
        _ => anyhow::bail!("unknown command"),
    }
}
