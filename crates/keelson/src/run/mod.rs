//! `keelson run`: a test server that lasts as long as one command.

mod command;
mod sweeper;
mod target;

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Write};
use std::mem::take;
use std::path::PathBuf;
use std::process::{self, ExitCode, ExitStatus};
use std::sync::{Mutex, PoisonError};

use signal_hook::iterator::Handle;

use self::command::Command;
use self::sweeper::Sweeper;
pub(crate) use self::sweeper::{SWEEP, sweep};
use crate::flags::{self, Options};
use crate::testing::FREE_PORT;
use crate::{Error, Faults, TestServerBuilder, files, log, parent, program};

// The statuses of `env` and of shells, which a command is unlikely to have itself.
const OWN_FAILURE: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Set once there is a command to end.
static SIGNALS: Mutex<Option<Handle>> = Mutex::new(None);

/// What the flags of `keelson run` say, beyond a server's.
#[derive(Debug, Default)]
pub(crate) struct Run {
    server: TestServerBuilder,
    pub(crate) snapshot_to_save: Option<PathBuf>,
}

impl Run {
    pub(crate) fn with(&mut self, change: impl FnOnce(TestServerBuilder) -> TestServerBuilder) {
        self.server = change(take(&mut self.server));
    }
}

struct Failure(Error, u8);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error, OWN_FAILURE)
    }
}

pub(crate) fn run_command(arguments: &[OsString]) -> ExitCode {
    match obey(arguments) {
        Ok(status) => command::end_like(status),
        Err(Failure(error, code)) => {
            program::report(&error);
            code.into()
        }
    }
}

fn obey(arguments: &[OsString]) -> Result<ExitStatus, Failure> {
    let mut parts = arguments.splitn(2, |argument| argument == "--");
    let (given, command) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let given = [vec![FREE_PORT.into()], program::as_text(given)?].concat();
    match (flags::parse_command("run", &given), command) {
        (Ok(Options { printout: Some(text), .. }), _) => {
            Ok(program::print(&text).map(|()| ExitStatus::default())?)
        }
        (_, []) => Err(Error::new("there is no command", "write `keelson run [FLAG...] -- COMMAND`").into()),
        (options, [program, arguments @ ..]) => run_beside_server(options?, program, arguments),
    }
}

fn run_beside_server(
    mut options: Options,
    program: &OsStr,
    arguments: &[OsString],
) -> Result<ExitStatus, Failure> {
    if options.dir.is_some() {
        return Err(Error::new("--dir belongs to `keelson up`", "leave it out").into());
    }
    // Or the mistake would show only when the command had done all of its work.
    let is_unfit = |path: &&PathBuf| path.is_dir() || !path.with_file_name(".").is_dir();
    if let Some(path) = options.run.snapshot_to_save.as_ref().filter(is_unfit) {
        let cause = format_args!("--save-snapshot cannot be {path:?}");
        return Err(Error::new(cause, "give a file in a directory that exists").into());
    }
    options.log.is_quiet = true;
    program::settle_in(&mut options)?;
    let Options { mut config, run, .. } = options;
    config.history.turn_on_unless_set();
    for notice in take(&mut config.notices) {
        tracing::warn!("{notice}");
    }
    parent::on_end(follow_parent).map_err(Error::cannot_run)?;

    let mut sweeper = Sweeper::start().map_err(Error::cannot_run)?;
    let server = run.server.start_with(config)?;
    let kubeconfig = sweeper.directory()?.join("kubeconfig");
    files::write_private(&kubeconfig, server.kubeconfig()?)?;

    let mut signals = command::catch_signals().map_err(Error::cannot_run)?;
    *SIGNALS.lock().unwrap_or_else(PoisonError::into_inner) = Some(signals.handle());
    let command = Command::start(program, arguments, &kubeconfig, &sweeper).map_err(|error| {
        let code = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
        Failure(Error::verbatim(format_args!("cannot run {program:?}: {error}")), code)
    })?;
    // Only now, or the command would inherit it.
    program::raise_file_limit();

    let status = command.wait(&mut signals).map_err(Error::verbatim)?;
    // Before the server, which what is left of the command may need in order to stop well.
    drop(sweeper);
    report_strikes(server.faults());
    server.flush_reports()?;
    if let Some(path) = run.snapshot_to_save.filter(|_| status.success()) {
        server.snapshot().save(path)?;
    }
    Ok(status)
}

/// A test that passes because a fault missed its mark should not look like one that withstood it.
fn report_strikes(faults: &Faults) {
    for injected in faults.list() {
        let (fault, strikes) = (injected.fault(), injected.strikes());
        let text =
            format!("the fault {fault} struck {strikes} request{}", if strikes == 1 { "" } else { "s" });
        if log::is_json() {
            tracing::warn!("{text}");
        } else {
            _ = writeln!(io::stderr(), "keelson: {text}");
        }
    }
}

fn follow_parent() {
    tracing::warn!("stopping, because the parent process has ended");
    // The lock is held through the exit, so that no command starts meanwhile.
    match &*SIGNALS.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(signals) => signals.close(),
        None => process::exit(OWN_FAILURE.into()),
    }
}
