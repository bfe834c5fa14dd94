//! Completion scripts for shells, from the table.

use clap::{Arg, ArgAction, Command, ValueHint};
use clap_complete::Shell;

use super::row::{Flag, Support};
use super::table;
use crate::Error;

pub(crate) fn completion(arguments: &[String]) -> Result<String, Error> {
    let shell: Option<Shell> = if let [name] = arguments { name.parse().ok() } else { None };
    let shell = shell.ok_or_else(|| {
        Error::new("`completion` takes a shell", "give bash, zsh, fish, elvish or powershell")
    })?;
    let commands = table::COMMANDS.iter().map(|command| {
        with_flags(Command::new(command.name).about(command.about), command.all_flags().collect())
    });
    let mut program = with_flags(Command::new("keelson"), table::flags().collect()).subcommands(commands);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "keelson", &mut script);
    Ok(String::from_utf8_lossy(&script).into())
}

fn with_flags(command: Command, flags: Vec<&Flag>) -> Command {
    let arguments = flags.into_iter().filter(|flag| flag.support == Support::Works).map(|flag| {
        let argument = Arg::new(flag.name).long(flag.name).help(flag.about);
        match flag.value {
            "" => argument.action(ArgAction::SetTrue),
            "FILE" => argument.value_hint(ValueHint::FilePath),
            "DIR" => argument.value_hint(ValueHint::DirPath),
            _ => argument.value_hint(ValueHint::Other),
        }
    });
    command.disable_help_flag(true).disable_help_subcommand(true).args(arguments)
}
