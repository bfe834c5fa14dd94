//! The directory of a server that makes its own credentials, as `keelson up` does.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use crate::config::{CERT_DIR, KeyFiles, Storage};
use crate::kubeconfig::Kubeconfig;
use crate::pki::{Identity, Pki, Purpose};
use crate::{Config, Error, Server, files, history, keys};

const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";
/// How often a running server looks for certificates that are due.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// What we put in the directory, as `.gitignore` patterns.
const OURS: [&str; 5] = ["/data", "/history", "/kubeconfig", "/lock", "/pki"];

/// A running server with its own CA, and an administrator's kubeconfig.
pub struct LocalCluster {
    server: Server,
    kubeconfig: PathBuf,
    _renewal: AbortOnDropHandle<()>,
    _lock: File,
}

impl LocalCluster {
    /// Starts a server in `directory`, which is made if it is missing, and resumed if it is not.
    ///
    /// Whatever `config` leaves unset suits a developer's machine: it listens on 127.0.0.1, keeps
    /// its objects in the directory, keeps a day's history, runs all the housekeeping, and allows privileged containers.
    pub async fn start(directory: impl AsRef<Path>, mut config: Config) -> Result<Self, Error> {
        if config.cert_dir != Path::new(CERT_DIR) {
            return Err(Error::new(
                "`keelson up` keeps its certificates under --dir",
                "leave out --cert-dir",
            ));
        }
        let directory = directory.as_ref();
        let directory =
            std::path::absolute(directory).map_err(|error| Error::file("find", directory, &error))?;
        let lock = claim(&directory)?;
        let kubeconfig = Kubeconfig::read(directory.join("kubeconfig"))?;

        config.history.turn_on_unless_set();
        if config.storage.is_none() {
            config.history.usual_directory = Some(directory.join(history::FOLDER));
        }
        if config.etcd.servers.is_empty() {
            config.storage.get_or_insert_with(|| Storage::Directory(directory.join("data")));
        }
        suit_a_developer(&mut config)?;

        let given = config.clone();
        let (server_roots, admin) = credentials(&directory, &mut config)?;
        let server = Server::start(config).await?;
        let kubeconfig = kubeconfig.write(&server.url(), &server_roots, &admin)?;
        let renewal = tokio::spawn(renew(directory, given, server.url(), RENEWAL_INTERVAL));
        Ok(Self { server, kubeconfig, _renewal: AbortOnDropHandle::new(renewal), _lock: lock })
    }

    /// The server itself.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The absolute path of the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Stops the server as [`Server::shutdown`] does, and releases the directory.
    pub async fn shutdown(self) {
        self.server.shutdown().await;
    }
}

pub(crate) fn suit_a_developer(config: &mut Config) -> Result<(), Error> {
    config.bind_address.get_or_insert(Ipv4Addr::LOCALHOST.into());
    config.controllers.get_or_insert_with(|| vec!["*".into()]);
    config.allow_privileged.get_or_insert(true);
    config.is_for_developer = true;
    config.resolve_advertise_address().map(drop)
}

fn credentials(directory: &Path, config: &mut Config) -> Result<(String, Identity), Error> {
    issue_credentials(&Pki::open(&directory.join("pki"))?, config)
}

/// Issues whatever is missing or due, and points `config` at it. Returns what clients must trust, and
/// the administrator.
pub(crate) fn issue_credentials(pki: &Pki, config: &mut Config) -> Result<(String, Identity), Error> {
    let authority = pki.identity("ca", "keelson-ca", Purpose::Authority, None)?;
    let admin =
        pki.identity("admin", "admin", Purpose::Client { group: "system:masters" }, Some(&authority))?;
    // Beside any that `--client-ca-file` names, or the kubeconfig would not work.
    config.authentication.client_ca_files.insert(0, authority.certificate_file.clone());
    sign_service_account_tokens(pki, config)?;
    act_as_front_proxy(pki, config)?;
    let server_roots = serving_certificate(pki, &authority, config)?;
    Ok((server_roots, admin))
}

/// The server reloads the files that change, as it would anyone's.
async fn renew(directory: PathBuf, given: Config, url: String, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        let (directory, mut config, url) = (directory.clone(), given.clone(), url.clone());
        let renewal = spawn_blocking(move || {
            let (server_roots, admin) = credentials(&directory, &mut config)?;
            Kubeconfig::read(directory.join("kubeconfig"))?.write(&url, &server_roots, &admin)
        });
        if let Ok(Err(error)) = renewal.await {
            tracing::warn!(%error, "cannot renew the certificates, and will try again");
        }
    }
}

/// Makes the directory, hides it from other users and from git, and locks it.
fn claim(directory: &Path) -> Result<File, Error> {
    files::create_private_dir(directory)?;
    let is_empty =
        fs::read_dir(directory).map_err(|error| Error::file("read", directory, &error))?.next().is_none();
    let path = directory.join("lock");
    let lock = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .map_err(|error| Error::file("write", &path, &error))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::new(
            format_args!("{directory:?} is in use by another keelson"),
            "stop that one, or give another --dir",
        ),
        TryLockError::Error(error) => Error::file("lock", &path, &error),
    })?;

    // A directory that holds other things keeps its mode, and those things stay visible to git.
    if is_empty {
        fs::set_permissions(directory, Permissions::from_mode(0o700))
            .map_err(|error| Error::file("protect", directory, &error))?;
    }
    hide_from_git(&directory.join(".gitignore"), is_empty)?;
    Ok(lock)
}

/// A `.gitignore` that is there already gains the lines that it lacks, or keys could be committed.
fn hide_from_git(path: &Path, is_all_ours: bool) -> Result<(), Error> {
    let Some(present) = files::read_if_present(path)? else {
        let patterns = if is_all_ours { "*".into() } else { format!("/.gitignore\n{}", OURS.join("\n")) };
        return files::write_durable(path, &(patterns + "\n"));
    };
    let is_hidden = |pattern: &&str| present.lines().any(|line| line == "*" || line == *pattern);
    let missing: Vec<_> = OURS.into_iter().filter(|pattern| !is_hidden(pattern)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let appended = File::options().append(true).open(path);
    let appended = appended.and_then(|mut file| writeln!(file, "\n{}", missing.join("\n")));
    appended.map_err(|error| Error::file("write", path, &error))
}

fn sign_service_account_tokens(pki: &Pki, config: &mut Config) -> Result<(), Error> {
    let accounts = &mut config.authentication.service_accounts;
    if accounts.issuers.is_empty() {
        accounts.issuers.push(ISSUER.into());
    }
    if accounts.signing_endpoint.is_some() {
        return Ok(());
    }
    let signing_key = match accounts.signing_key_file.take() {
        Some(given) => given,
        None => pki.key("service-account")?.1,
    };
    accounts.key_files.push(signing_key.clone());
    accounts.signing_key_file = Some(signing_key);
    Ok(())
}

/// Lets aggregated servers learn from this one who is asking, unless the flags arrange that.
fn act_as_front_proxy(pki: &Pki, config: &mut Config) -> Result<(), Error> {
    const CLIENT: &str = "front-proxy-client";
    let (proxy, given) = (&mut config.authentication.front_proxy, &config.proxy_client);
    if proxy.client_ca_file.is_some() || given.certificate.is_some() || given.key.is_some() {
        return Ok(());
    }
    // Under the clients' CA, anyone who can have a certificate signed could speak for everyone.
    let authority = pki.identity("front-proxy-ca", "keelson-front-proxy-ca", Purpose::Authority, None)?;
    let client = pki.identity(CLIENT, CLIENT, Purpose::Client { group: "keelson" }, Some(&authority))?;
    proxy.client_ca_file = Some(authority.certificate_file);
    for (list, standard) in [
        (&mut proxy.allowed_names, CLIENT),
        (&mut proxy.username_headers, "X-Remote-User"),
        (&mut proxy.uid_headers, "X-Remote-Uid"),
        (&mut proxy.group_headers, "X-Remote-Group"),
        (&mut proxy.extra_header_prefixes, "X-Remote-Extra-"),
    ] {
        list.push(standard.into());
    }
    config.proxy_client = KeyFiles { certificate: Some(client.certificate_file), key: Some(client.key_file) };
    Ok(())
}

/// Issues a serving certificate unless one is given. Returns what clients must trust.
fn serving_certificate(pki: &Pki, authority: &Identity, config: &mut Config) -> Result<String, Error> {
    if let Some(given) = keys::given_serving_certificates(config)? {
        config.root_ca_file = config.root_ca_file.take().or(config.serving.certificate.clone());
        return Ok(given);
    }
    let serving = pki.identity(
        "apiserver",
        "keelson",
        Purpose::Server { hosts: config.host_names() },
        Some(authority),
    )?;
    config.extra_host_names.clear();
    config.serving = KeyFiles { certificate: Some(serving.certificate_file), key: Some(serving.key_file) };
    config.root_ca_file.get_or_insert_with(|| authority.certificate_file.clone());
    Ok(authority.certificate.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_certificate_that_falls_due_is_issued_again_without_a_restart() {
        let directory = tempfile::tempdir().unwrap();
        let (_, admin) = credentials(directory.path(), &mut Config::default()).unwrap();
        let mut due = rcgen::CertificateParams::default();
        due.not_after = (std::time::SystemTime::now() + RENEWAL_INTERVAL).into();
        let authority = Pki::existing(&directory.path().join("pki"), "ca").unwrap();
        let issuer = rcgen::Issuer::from_ca_cert_pem(&authority.certificate, &authority.key).unwrap();
        let due = due.signed_by(&admin.key, &issuer).unwrap().pem();
        fs::write(&admin.certificate_file, &due).unwrap();

        let (pause, url) = (Duration::from_millis(5), "https://127.0.0.1:1".to_owned());
        let _renewal = AbortOnDropHandle::new(tokio::spawn(renew(
            directory.path().into(),
            Config::default(),
            url,
            pause,
        )));
        let written = async {
            while !directory.path().join("kubeconfig").exists() {
                tokio::time::sleep(pause).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), written).await.unwrap();
        assert_ne!(fs::read_to_string(&admin.certificate_file).unwrap(), due);
    }
}
