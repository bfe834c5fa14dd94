//! The `keelson` program, run as a user runs it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use super::Endpoint;

/// `keelson up` on a free port. Dropping it is a `kill -9`.
pub(crate) struct Process {
    child: Child,
    pub(crate) kubeconfig: PathBuf,
    pub(crate) endpoint: Endpoint,
}

impl Process {
    pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_keelson");

    pub(crate) fn up(directory: &Path) -> Self {
        Self::up_after("true", directory)
    }

    /// Runs a shell command first, such as `ulimit`.
    pub(crate) fn up_after(setup: &str, directory: &Path) -> Self {
        Self::up_with(setup, "", directory)
    }

    pub(crate) fn up_with(setup: &str, flags: &str, directory: &Path) -> Self {
        let script = format!(r#"{setup} && exec "$0" up --secure-port=0 {flags} --dir "$1""#);
        let mut command = Command::new("sh");
        command
            .args(["-c", &script, Self::PROGRAM])
            .arg(directory)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();

        let line =
            BufReader::new(child.stdout.take().unwrap()).lines().next().expect("it did not start").unwrap();
        let exported =
            Command::new("sh").args(["-c", r#"eval "$0"; printenv KUBECONFIG"#, &line]).output().unwrap();
        let kubeconfig = PathBuf::from(String::from_utf8(exported.stdout).unwrap().trim_end());
        Self { child, endpoint: Endpoint::from_kubeconfig(&kubeconfig), kubeconfig }
    }

    /// The most bytes that it has had resident. Only Linux tells.
    pub(crate) fn peak_memory(&self) -> Option<usize> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Some(peak.unwrap().trim().parse::<usize>().unwrap() << 10)
    }

    pub(crate) fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub(crate) async fn exit(mut self) -> ExitStatus {
        super::soon(async {
            loop {
                if let Some(status) = self.child.try_wait().unwrap() {
                    return status;
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
