//! Builds the static program, and learns from it what its image must say.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use elf::endian::AnyEndian;
use elf::{ElfBytes, abi};
use serde_json::Value;

/// Only the last link differs from a plain build's, so the two share every library.
pub(super) fn build(profile: &str) -> Result<PathBuf> {
    let built = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["rustc", "--locked", "--package=keelson", "--bin=keelson", "--profile", profile])
        .args(["--message-format=json-render-diagnostics", "--", "-Ctarget-feature=+crt-static"])
        .arg("-Cstrip=debuginfo")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(built.status.success(), "the static build failed");
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    let program = messages.flatten().find_map(|message| message["executable"].as_str().map(PathBuf::from));
    program.context("cargo named no program")
}

/// By the name that images use. The image has no C library, so a program that needs one is refused.
pub(super) fn architecture(program: &[u8]) -> Result<&'static str> {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(program).context("it is not a program for Linux")?;
    let needs_loader = elf.segments().into_iter().flatten().any(|segment| segment.p_type == abi::PT_INTERP);
    ensure!(!needs_loader, "it is linked dynamically: leave out --binary to have a static one built");
    match elf.ehdr.e_machine {
        abi::EM_X86_64 => Ok("amd64"),
        abi::EM_AARCH64 => Ok("arm64"),
        _ => bail!("it is for neither x86-64 nor arm64"),
    }
}

/// What the program says at `/version` when it runs with `flag`.
pub(super) fn version(program: &Path, flag: Option<&str>) -> Result<String> {
    let answer = Command::new(program).arg("--version").args(flag).output();
    let answer = answer.with_context(|| format!("cannot run {program:?} to learn its version"))?;
    ensure!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr).trim());
    let text = String::from_utf8_lossy(&answer.stdout);
    let version = text.trim().strip_prefix("Kubernetes ").filter(|version| version.contains("+keelson."));
    Ok(version.with_context(|| format!("{program:?} is not keelson"))?.into())
}

/// By a rename, since the file that it replaces may be running.
pub(super) fn install(program: &[u8], path: &Path) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(program)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
    file.persist(path)?;
    Ok(())
}
