//! The stock Kubernetes programs that keelson is compared with and tested against.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

const PACKAGES: &[&str] =
    &["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "kubernetes-helm=3.19.0", "etcd=3.4.16"];

pub(crate) fn command() -> clap::Command {
    clap::Command::new("stock").about("Install the stock programs from conda-forge, and print their folder")
}

pub(crate) fn run() -> Result<()> {
    println!("{}", programs()?.display());
    Ok(())
}

/// The folder of kube-apiserver, its companions, etcd, kubectl and Helm. They are installed once.
pub(crate) fn programs() -> Result<PathBuf> {
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let prefix = cache.context("set HOME or XDG_CACHE_HOME")?.join("keelson/stock-1.34.3");
    let programs = prefix.join("bin");
    if !programs.join("kube-apiserver").exists() {
        let status = Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .args(PACKAGES)
            .stdout(io::stderr())
            .status()
            .context("cannot run micromamba, which installs the stock programs")?;
        ensure!(status.success(), "micromamba could not install {}", PACKAGES.join(" "));
    }
    Ok(programs)
}
