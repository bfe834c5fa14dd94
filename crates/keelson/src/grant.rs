//! `keelson kubeconfig`: credentials for one more user of a server that `up` runs.

use std::path::Path;
use std::time::Duration;

use rcgen::KeyPair;

use crate::Error;
use crate::kubeconfig::{self, Kubeconfig};
use crate::pki::{self, Pki};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

#[derive(Debug, Default)]
pub(crate) struct Grant {
    pub(crate) user: String,
    pub(crate) groups: Vec<String>,
    pub(crate) lifetime: Option<Duration>,
    pub(crate) server: Option<String>,
}

impl Grant {
    /// A kubeconfig with the only copy of a new key. It writes nothing, so the server may be running.
    pub(crate) fn issue(&self, directory: &Path) -> Result<String, Error> {
        if self.user.is_empty() {
            return Err(Error::new("there is no --user", "give one, such as --user=alice"));
        }
        let administrator = Kubeconfig::read(directory.join("kubeconfig"))?;
        let (url, roots) = administrator.cluster().ok_or_else(|| {
            let cause = format_args!("{directory:?} is not a directory of `keelson up`");
            Error::new(cause, "run that first, or give its --dir")
        })?;
        let authority = Pki::existing(&directory.join("pki"), "ca")?;
        let key = KeyPair::generate().map_err(pki::cannot_issue)?;
        let certificate = authority.certify(&key, &self.user, &self.groups, self.lifetime.unwrap_or(YEAR))?;
        Ok(kubeconfig::for_user(self.server.as_deref().unwrap_or(url), roots, &self.user, &certificate, &key))
    }
}
