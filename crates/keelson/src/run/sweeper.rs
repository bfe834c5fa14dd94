//! A second, idle process that clears up after `keelson run`, which can do nothing itself on `kill -9`.
//!
//! It makes the private directory and prints its path, and then reads what to end. Its input closes
//! when `keelson run` is done or dead, and that is its cue.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{env, fs};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::target::Target;
use crate::Error;

/// The command that runs [`sweep`]. It is not for users.
pub(crate) const SWEEP: &str = "sweep-after-run";

/// Dropping it sweeps, and waits for that.
pub(super) struct Sweeper(Child);

impl Sweeper {
    pub(super) fn start() -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(SWEEP).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Out of reach of whoever kills our whole group.
        command.process_group(0).spawn().map(Self)
    }

    pub(super) fn directory(&mut self) -> Result<PathBuf, Error> {
        let mut report = Vec::new();
        if let Some(output) = &mut self.0.stdout {
            _ = BufReader::new(output).read_until(0, &mut report);
        }
        if report.pop_if(|last| *last == 0).is_some() {
            return Ok(OsString::from_vec(report).into());
        }
        let cause = format!("cannot make a temporary directory: {}", String::from_utf8_lossy(&report));
        Err(Error::new(cause, "check TMPDIR"))
    }

    pub(super) fn orders(&self) -> io::Result<Orders> {
        let input = self.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Orders(input.as_fd().try_clone_to_owned()?.into()))
    }
}

/// The sweeper's input. It does not sweep while one of these is open.
pub(super) struct Orders(File);

impl Orders {
    /// Replaces the order before it. It is one `write` and no more, so it may come between fork and exec.
    pub(super) fn end(&self, target: Option<Target>) {
        _ = (&self.0).write_all(&target.map_or(0, Target::number).to_ne_bytes());
    }
}

impl Drop for Sweeper {
    /// `wait` closes its input first.
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

pub(crate) fn sweep() -> ExitCode {
    let Err(error) = await_cue_and_sweep() else { return ExitCode::SUCCESS };
    _ = write!(io::stdout(), "{error}");
    ExitCode::FAILURE
}

fn await_cue_and_sweep() -> io::Result<()> {
    // A supervisor may signal every process of a job, and this one must be the last.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    let private = fs::Permissions::from_mode(0o700);
    let directory = tempfile::Builder::new().prefix("keelson-run-").permissions(private).tempdir()?;
    // A NUL ends a path, and no error has one.
    io::stdout().write_all(&[directory.path().as_os_str().as_bytes(), b"\0"].concat())?;
    io::stdout().flush()?;

    let mut orders = Vec::new();
    io::stdin().read_to_end(&mut orders)?;
    drop(directory);
    if let Some(target) =
        orders.last_chunk().and_then(|order| Target::from_number(i32::from_ne_bytes(*order)))
    {
        target.end(|| ());
    }
    Ok(())
}
