//! What `/version` says.

use std::env::consts::{ARCH, OS};

use keelson_object::{Value, value};

/// The release of Kubernetes that is served. Ours follows as build metadata, which comparisons ignore.
pub const VERSION: &str = concat!("v1.34.3+keelson.", env!("CARGO_PKG_VERSION"));

pub(crate) fn info() -> Value {
    // Clients know platforms by Go's names.
    let in_go = |name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        same => same,
    };
    // Generated clients require every field, so those that a build does not know are empty.
    value!({
        "major": "1", "minor": "34",
        "emulationMajor": "1", "emulationMinor": "34",
        "minCompatibilityMajor": "1", "minCompatibilityMinor": "33",
        "gitVersion": VERSION, "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
        "compiler": "rustc", "platform": format!("{}/{}", in_go(OS), in_go(ARCH)),
    })
}
