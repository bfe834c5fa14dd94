//! A child process that ends with its handle, and what it has used. The figures come from Linux's /proc.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// The unit of the times in /proc, which the kernel's interface fixes.
const TICK: Duration = Duration::from_millis(10);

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

    pub(super) fn cpu(&self) -> Result<Duration> {
        let stat = self.read("stat")?;
        let (_, after_name) = stat.rsplit_once(") ").context("stat has no name")?;
        let user_and_system = after_name.split(' ').skip(11).take(2).map(str::parse::<u32>);
        Ok(TICK * user_and_system.sum::<Result<u32, _>>()?)
    }

    pub(super) fn memory(&self) -> Result<u64> {
        let status = self.read("status")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        Ok(resident.context("status has no VmRSS")?.trim().parse::<u64>()? * 1024)
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.child.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
