//! The commands that ask a running server about itself. They are also the plugin `kubectl keelson`.

mod access;
mod cluster;
mod fields;
pub(crate) mod history;
mod naming;
mod terminal;
mod top;
pub(crate) mod ui;
mod who_can;
mod why;

use std::process::ExitCode;

use keelson_client::Selection;

use crate::flags::{self, Options};
use crate::{Error, program};

/// What the command line says.
#[derive(Debug, Default)]
pub(crate) struct Asked {
    pub(crate) cluster: Selection,
    /// The arguments that are not flags.
    pub(crate) operands: Vec<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) all_namespaces: bool,
    pub(crate) output: Output,
    pub(crate) access: access::Flags,
    pub(crate) history: history::Flags,
    pub(crate) top: top::Flags,
    pub(crate) ui: ui::Flags,
}

impl Asked {
    fn expect_only_flags(&self, command: &str) -> Result<(), Error> {
        let Some(operand) = self.operands.first() else { return Ok(()) };
        Err(Error::new(
            format_args!("unexpected argument {operand:?}"),
            format_args!("`{command}` takes only flags"),
        ))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Output {
    #[default]
    Text,
    Json,
    Yaml,
}

/// Why a command ends early.
#[derive(Debug)]
enum Stop {
    Failed(Error),
    /// The server said no, with this HTTP status.
    Refused(u16, Error),
    /// The answer is printed, and it is "no". The exit status is 1, as that of `kubectl auth can-i`.
    No,
    /// Nobody reads the output any more, which is no error.
    Unread,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

async fn dispatch(command: &str, asked: Asked) -> Result<(), Stop> {
    match command {
        "history" => history::run(asked).await,
        "why" => why::run(asked).await,
        "who-can" => who_can::run(asked).await,
        "top" => top::run(asked).await,
        "ui" => ui::run(asked).await,
        _ => Err(Error::verbatim(format_args!("there is no command {command:?}")).into()),
    }
}

/// `arguments` are those beside the name of the command.
pub(crate) fn run(command: &str, arguments: &[String]) -> ExitCode {
    match obey(command, arguments) {
        Ok(()) | Err(Stop::Unread) => ExitCode::SUCCESS,
        Err(Stop::No) => ExitCode::FAILURE,
        Err(Stop::Failed(error) | Stop::Refused(_, error)) => {
            // It may quote the server, which may quote an object.
            program::report(&Error::verbatim(terminal::inert(&error.to_string())));
            ExitCode::FAILURE
        }
    }
}

fn obey(command: &str, arguments: &[String]) -> Result<(), Stop> {
    match flags::parse_command(command, arguments)? {
        Options { printout: Some(text), .. } => Ok(program::print(&text)?),
        Options { inspect, .. } => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(Error::cannot_run)?;
            let outcome = runtime.block_on(dispatch(command, inspect));
            // A name lookup or a credential plugin may still be running.
            runtime.shutdown_background();
            outcome
        }
    }
}
