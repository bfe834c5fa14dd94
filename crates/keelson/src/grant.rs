//! `keelson kubeconfig`: credentials for one more user of a server that `up` runs.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use rcgen::KeyPair;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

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
    /// A kubeconfig with the only copy of a new key. It changes no file, so the server may be running.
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
        let url = self.server.as_deref().unwrap_or(url);
        // Not an error: the server may get the name later, or have it from `--tls-sni-cert-key`.
        if let Some(host) = uncertified_host(url, &directory.join("pki/apiserver.crt")) {
            _ = writeln!(
                io::stderr(),
                "Warning: clients will refuse the serving certificate, which does not name {host}; \
                 run `keelson up` with --tls-san={host}"
            );
        }
        Ok(kubeconfig::for_user(url, roots, &self.user, &certificate, &key))
    }
}

/// The URL's host, if the certificate in the file is known not to be valid for it.
fn uncertified_host(url: &str, file: &Path) -> Option<String> {
    let url: http::Uri = url.parse().ok()?;
    let host = url.host()?.trim_matches(['[', ']']);
    let certificate = CertificateDer::from_pem_file(file).ok()?;
    let certificate = ParsedCertificate::try_from(&certificate).ok()?;
    let name = ServerName::try_from(host).ok()?;
    rustls::client::verify_server_name(&certificate, &name).is_err().then(|| host.into())
}
