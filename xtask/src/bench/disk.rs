//! A disk for one server's data alone, which can be stalled and whose writes are counted: ext4 on a loop device.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const BYTES: u64 = 4 << 30;
const SECTOR: u64 = 512;

/// It is mounted nowhere, and is reached through this open folder. So it goes when this program ends in any way.
pub(super) struct Disk(File);

impl Disk {
    pub(super) fn new(scratch: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch)?;
        let (image, mount) = (folder.path().join("image"), folder.path().join("mount"));
        File::create(&image)?.set_len(BYTES)?;
        fs::create_dir(&mount)?;
        succeed(Command::new("mkfs.ext4").args(["-qF", "-Elazy_journal_init=1"]).arg(&image))?;
        succeed(Command::new("mount").arg("-oloop,noatime,noinit_itable").args([&image, &mount]))?;
        let root = File::open(&mount);
        succeed(Command::new("umount").arg("--lazy").arg(&mount))?;
        let root = root?;
        // Or a stall would be that of the whole machine.
        ensure!(root.metadata()?.dev() != scratch.metadata()?.dev(), "the image was not mounted");
        Ok(Self(root))
    }

    pub(super) fn data(&self) -> PathBuf {
        format!("/proc/{}/fd/{}/data", std::process::id(), self.0.as_raw_fd()).into()
    }

    /// Returns once writes block. The child lets them go on after `length`, even if this program is interrupted.
    pub(super) fn stall(&self, length: Duration) -> Result<Child> {
        let script =
            r#"trap "" PIPE; fsfreeze -f /dev/stdin && { echo; sleep "$0"; fsfreeze -u /dev/stdin; }"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, &length.as_secs_f64().to_string()]).process_group(0);
        let mut child = shell.stdin(self.0.try_clone()?).stdout(Stdio::piped()).spawn()?;
        child.stdout.as_mut().context("no pipe")?.read_exact(&mut [0]).context("fsfreeze failed")?;
        Ok(child)
    }

    /// The bytes that have reached the device, once all that waits has been sent.
    pub(super) fn written(&self) -> Result<u64> {
        succeed(Command::new("sync").args(["--file-system", "/dev/stdin"]).stdin(self.0.try_clone()?))?;
        let device = self.0.metadata()?.dev() as libc::dev_t;
        let counts = fs::read_to_string(format!(
            "/sys/dev/block/{}:{}/stat",
            libc::major(device),
            libc::minor(device)
        ))?;
        Ok(counts.split_whitespace().nth(6).context("the device counts no writes")?.parse::<u64>()? * SECTOR)
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or(&program)
    );
    Ok(())
}
