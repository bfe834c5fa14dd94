//! Runs the campaigns on real processes, which are Go tests in `interop/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::Counts;

pub(super) struct Campaign {
    pub(super) test: &'static str,
    pub(super) seed: u64,
    pub(super) faults: u64,
    pub(super) operations: u64,
    /// No fault then lasts long enough for a call to etcd to time out.
    pub(super) is_short: bool,
}

impl Campaign {
    pub(super) fn run(&self, keelson: Option<&Path>) -> Result<Counts> {
        let keelson = keelson.map_or_else(release_build, |program| Ok(std::path::absolute(program)?))?;
        let report = tempfile::NamedTempFile::new()?;
        let status = Command::new("go")
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop"))
            .env("KEELSON", keelson)
            .args(["test", "-count=1", "-timeout=0", &format!("-run=^{}$", self.test)])
            .args([format!("-history.seed={}", self.seed), format!("-history.faults={}", self.faults)])
            .arg(format!("-history.operations={}", self.operations))
            .arg(format!("-history.longest={}", if self.is_short { "1500ms" } else { "12s" }))
            .arg(format!("-history.report={}", report.path().display()))
            .status()
            .context("cannot run go")?;
        ensure!(status.success(), "{} failed", self.test);
        Ok(Counts(serde_json::from_slice(&fs::read(report.path())?).context("the test left no counts")?))
    }
}

fn release_build() -> Result<PathBuf> {
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let built = Command::new(cargo).args(["build", "--release", "--package=keelson"]).status()?;
    ensure!(built.success(), "the release build failed");
    Ok(env::current_exe()?.with_file_name("../release/keelson"))
}
