//! `keelson envtest`: lets controller-runtime's envtest run on keelson.
//!
//! envtest runs `etcd` and then `kube-apiserver` from a folder. `assets` writes a script of each name,
//! which runs keelson as [`etcd`] or as [`api_server`]. The first only owns a directory, for as long as
//! envtest thinks that the data lives. The second asks it where that is, and keeps its store there.

pub(crate) mod api_server;
pub(crate) mod assets;
pub(crate) mod etcd;

use std::path::PathBuf;

use crate::{Error, parent};

/// The commands that the scripts run. They are not for people, so the help leaves them out.
pub(crate) const AS_ETCD: &str = "envtest-etcd";
pub(crate) const AS_API_SERVER: &str = "envtest-kube-apiserver";

/// The server's flags that a test run can set from outside, since envtest would not pass them.
const SETTINGS: [&str; 3] = ["controllers", "emulated-version", "nodes"];

/// What `keelson envtest` is told.
#[derive(Debug, Default)]
pub(crate) struct Envtest {
    pub(crate) folder: Option<PathBuf>,
    /// Some of [`SETTINGS`], with their values.
    pub(crate) settings: Vec<(&'static str, String)>,
}

/// envtest gives each program a process group of its own, so not even Ctrl-C would reach it.
pub(crate) async fn while_test_runs(work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let test_ended = parent::ended().map_err(Error::cannot_run)?;
    tokio::select! {
        outcome = work => outcome,
        () = test_ended => Ok(()),
    }
}

/// The environment variable for one of [`SETTINGS`].
fn variable(setting: &str) -> String {
    format!("KEELSON_{}", setting.to_uppercase().replace('-', "_"))
}
