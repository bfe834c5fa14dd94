//! The stock Kubernetes programs that keelson is compared with and tested against.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

const PACKAGES: &[&str] = &[
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "kubernetes-helm=3.19.0",
    "etcd=3.4.16",
    "prometheus=2.34.0",
];

pub(crate) fn command() -> clap::Command {
    clap::Command::new("stock").about("Install the stock programs from conda-forge, and print their folder")
}

pub(crate) fn run() -> Result<()> {
    println!("{}", programs()?.display());
    Ok(())
}

/// The folder of kube-apiserver, its companions, etcd, kubectl, Helm and Prometheus. They are installed once.
pub(crate) fn programs() -> Result<PathBuf> {
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let prefix = cache.context("set HOME or XDG_CACHE_HOME")?.join("keelson/stock-1.34.3");
    let programs = prefix.join("bin");
    // The folder may be from before a package was added.
    if !["kube-apiserver", "prometheus"].iter().all(|name| programs.join(name).exists()) {
        let verb = if prefix.join("conda-meta").exists() { "install" } else { "create" };
        let status = Command::new("micromamba")
            .args([verb, "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .args(PACKAGES)
            .stdout(io::stderr())
            .status()
            .context("cannot run micromamba, which installs the stock programs")?;
        ensure!(status.success(), "micromamba could not install {}", PACKAGES.join(" "));
    }
    Ok(programs)
}
