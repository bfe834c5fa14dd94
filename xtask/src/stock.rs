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

const OLDER: &[&str] = &["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4"];

pub(crate) fn command() -> clap::Command {
    clap::Command::new("stock")
        .about("Install the stock programs from conda-forge, and print their folder")
        .arg(
            clap::Arg::new("release")
                .long("release")
                .help("Only the kube-apiserver of an older release, such as 1.29"),
        )
}

pub(crate) fn run(arguments: &clap::ArgMatches) -> Result<()> {
    let folder = match arguments.get_one::<String>("release").filter(|release| *release != "1.34") {
        Some(release) => older_server(release)?.with_file_name(""),
        None => programs()?,
    };
    println!("{}", folder.display());
    Ok(())
}

/// The folder of kube-apiserver, its companions, etcd, kubectl, Helm and Prometheus. They are installed once.
pub(crate) fn programs() -> Result<PathBuf> {
    install("1.34.3", PACKAGES)
}

/// The kube-apiserver of an older release, such as `1.29`.
pub(crate) fn older_server(release: &str) -> Result<PathBuf> {
    let version = OLDER.iter().find(|version| version.rsplit_once('.').is_some_and(|it| it.0 == release));
    let version = version.with_context(|| format!("conda-forge has no kube-apiserver {release}"))?;
    let package = format!("kubernetes-server={version}");
    Ok(install(&format!("{version}-server"), &["--no-deps", &package])?.join("kube-apiserver"))
}

fn install(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let prefix = cache.context("set HOME or XDG_CACHE_HOME")?.join(format!("keelson/stock-{name}"));
    let programs = prefix.join("bin");
    // The folder may be from before a package was added.
    let last = if packages == PACKAGES { "prometheus" } else { "kube-apiserver" };
    if !["kube-apiserver", last].iter().all(|name| programs.join(name).exists()) {
        let verb = if prefix.join("conda-meta").exists() { "install" } else { "create" };
        let status = Command::new("micromamba")
            .args([verb, "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .args(packages)
            .stdout(io::stderr())
            .status()
            .context("cannot run micromamba, which installs the stock programs")?;
        ensure!(status.success(), "micromamba could not install {}", packages.join(" "));
    }
    Ok(programs)
}
