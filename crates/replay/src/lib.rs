//! Plays cases against an API server, and writes down its answers in a form that is the same on
//! every run. `cargo xtask record` does so with stock, and `cargo test` with keelson.
//! docs/cases.md describes the files.

mod answer;
mod case;
mod change;
mod placeholders;
mod play;
mod resources;
mod transcript;
mod variables;
mod writes;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, Response};

use crate::resources::Resources;
pub use crate::transcript::differences;
pub use crate::writes::{Write, writes};

/// The flags that the answers depend on, which both servers get.
pub const FLAGS: &[&str] = &[
    "--authorization-mode=Node,RBAC",
    "--enable-admission-plugins=NodeRestriction",
    "--allow-privileged=true",
    "--service-cluster-ip-range=10.96.0.0/12",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
];

/// A way to a server, with no credentials of its own. A request's URI is only a path and a query.
pub trait Connection {
    fn exchange(&self, request: Request<Bytes>) -> impl Future<Output = Result<Response<Bytes>>>;
}

pub struct Server<C> {
    pub connection: C,
    /// Of the user `admin`, in `system:masters`.
    pub token: String,
    /// Whether it decides from caches that trail its writes, as stock does.
    pub lags: bool,
}

impl<C: Connection> Server<C> {
    /// Plays the cases of a file in order, and returns the text of its answers.
    pub async fn play(&self, file: &Path) -> Result<String> {
        let played = async {
            let cases = case::read(file)?;
            let resources = Resources::discover(self).await?;
            let mut transcripts = Vec::new();
            for case in &cases {
                let lines = play::case(self, &resources, case).await;
                transcripts.push(transcript::of_case(&case.name, &lines.context(case.name.clone())?));
            }
            anyhow::Ok(transcripts.join("\n"))
        };
        played.await.with_context(|| file.display().to_string())
    }
}

/// The files of cases whose path in the cases' folder starts with `prefix`.
pub fn case_files(prefix: &str) -> Result<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("keelson").join("tests/cases");
    let (mut folders, mut files) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "yaml")
                && path.strip_prefix(&root)?.to_string_lossy().starts_with(prefix)
            {
                files.push(path);
            }
        }
    }
    anyhow::ensure!(!files.is_empty(), "no file in {} starts with {prefix:?}", root.display());
    files.sort();
    Ok(files)
}

/// The flags that a file of cases asks for besides [`FLAGS`]. In them `$here` is the file's folder.
pub fn own_flags(cases: &Path) -> Result<Vec<String>> {
    let folder = std::path::absolute(cases)?.with_file_name("");
    let flags = case::flags(&fs::read(cases)?).with_context(|| cases.display().to_string())?;
    Ok(flags.iter().map(|flag| flag.replace("$here/", &folder.to_string_lossy())).collect())
}

pub fn answers_file(cases: &Path) -> PathBuf {
    cases.with_extension("answers")
}
