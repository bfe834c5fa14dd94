//! Runs the campaigns on real processes, which are Go tests in `interop/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::Counts;

pub(super) struct Campaign<'a> {
    pub(super) test: &'static str,
    /// What the names of the test's flags start with.
    pub(super) prefix: &'static str,
    pub(super) seed: u64,
    /// Each is `NAME=VALUE`.
    pub(super) flags: &'a [String],
}

impl Campaign<'_> {
    pub(super) fn run(&self, keelson: Option<&Path>) -> Result<Counts> {
        let keelson = keelson.map_or_else(release_build, |program| Ok(std::path::absolute(program)?))?;
        let report = tempfile::NamedTempFile::new()?;
        let shared = [format!("seed={}", self.seed), format!("report={}", report.path().display())];
        let status = Command::new("go")
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop"))
            .env("KEELSON", keelson)
            .args(["test", "-count=1", "-timeout=0", &format!("-run=^{}$", self.test)])
            .args(shared.iter().chain(self.flags).map(|flag| format!("-{}.{flag}", self.prefix)))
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
