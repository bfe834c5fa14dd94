//! What `/version` says.

use std::env::consts::{ARCH, OS};

use keelson_kinds::Release;
use keelson_object::{Value, value};

/// The release of Kubernetes that is served. Ours follows as build metadata, which comparisons ignore.
pub fn git_version(release: Release) -> String {
    format!("v{release}.{}+keelson.{}", release.patch(), env!("CARGO_PKG_VERSION"))
}

pub(crate) fn info(release: Release) -> Value {
    // Clients know platforms by Go's names.
    let in_go = |name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        same => same,
    };
    // Generated clients require every field, so those that a build does not know are empty.
    let minor = release.minor();
    let mut info = value!({
        "major": "1", "minor": minor.to_string(),
        "gitVersion": git_version(release), "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
        "compiler": "rustc", "platform": format!("{}/{}", in_go(OS), in_go(ARCH)),
    });
    for (name, minor) in
        [("emulation", minor), ("minCompatibility", minor - 1)].into_iter().filter(|_| minor >= 33)
    {
        info.ensure_map().insert(format!("{name}Major"), "1");
        info.ensure_map().insert(format!("{name}Minor"), minor.to_string());
    }
    info
}
