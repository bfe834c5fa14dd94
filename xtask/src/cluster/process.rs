//! A child process that ends with its handle, and what it has used. The figures are Linux's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub(super) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(super) fn spawn(mut command: Command, directory: &Path, name: &str) -> Result<Self> {
        let log = directory.join(name).with_extension("log");
        let output = File::create(&log)?;
        let child = command.current_dir(directory).stdout(output.try_clone()?).stderr(output).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot run {:?}", command.get_program()))?, log })
    }

    pub(super) fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            None => Ok(()),
            Some(status) => bail!("a server ended with {status}:\n{}", fs::read_to_string(&self.log)?),
        }
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    /// To the nanosecond, with that of threads which have ended. /proc gives only one or the other.
    #[expect(unsafe_code, reason = "a tick of /proc is the cost of 500 requests")]
    pub(super) fn cpu(&self) -> Result<Duration> {
        // Linux's name for the clock of a process's scheduled time.
        let clock = (!self.id() << 3 | 2) as libc::clockid_t;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only to `time`, and refuses a clock that does not exist.
        let result = unsafe { libc::clock_gettime(clock, &raw mut time) };
        ensure!(result == 0, "cannot read a server's CPU: {}", io::Error::last_os_error());
        Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
    }

    pub(super) fn memory(&self) -> Result<u64> {
        Ok(self.number("status", "VmRSS:")? * 1024)
    }

    pub(super) fn peak_memory(&self) -> Result<u64> {
        Ok(self.number("status", "VmHWM:")? * 1024)
    }

    pub(super) fn written(&self) -> Result<u64> {
        self.number("io", "write_bytes:")
    }

    fn number(&self, file: &str, label: &str) -> Result<u64> {
        let path = format!("/proc/{}/{file}", self.id());
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let number = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
        Ok(number.with_context(|| format!("{path} has no {label}"))?.parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
