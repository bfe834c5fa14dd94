//! One API server, stock or keelson, on loopback with its own data and the same flags.

mod client;
mod process;
mod stream;

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
pub(crate) use client::{Call, Client};
use keelson_object::{json, value};
use process::Process;
use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::CertificateDer;
pub(crate) use stream::Stream;
use tempfile::TempDir;

pub(crate) const ADMIN_TOKEN: &str = "admin-token";
/// The token of `user`, who is in no group and may do nothing until a role says so.
pub(crate) const USER_TOKEN: &str = "user-token";
/// That of `other`, who is like `user`.
pub(crate) const OTHER_TOKEN: &str = "other-token";

const START_LIMIT: Duration = Duration::from_secs(120);

const FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    // A documentation address: stock refuses loopback, and only writes this one down.
    "--advertise-address=192.0.2.1",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--token-auth-file=tokens.csv",
    "--service-account-key-file=accounts.key",
    "--service-account-signing-key-file=accounts.key",
];

#[derive(Clone)]
pub(crate) enum Server {
    /// Stock, or keelson.
    OnEtcd {
        api_server: PathBuf,
        etcd: PathBuf,
    },
    Keelson(PathBuf),
}

impl Server {
    pub(crate) fn stock() -> Result<Self> {
        let programs = crate::stock::programs()?;
        Ok(Self::OnEtcd { api_server: programs.join("kube-apiserver"), etcd: programs.join("etcd") })
    }
}

/// Dropping it kills its processes and removes its data.
pub(crate) struct Cluster {
    server: Server,
    /// Besides those that every cluster has.
    pub(crate) flags: Vec<String>,
    /// Whether CPU and memory include etcd's.
    pub(crate) counts_etcd: bool,
    /// The folder of the store's files. By default it is beside the logs and keys.
    pub(crate) data: PathBuf,
    /// The API server is the last.
    processes: Vec<Process>,
    address: SocketAddr,
    certificate: CertificateDer<'static>,
    directory: TempDir,
}

impl Cluster {
    /// Prepares a cluster whose data is under `parent`. It is not started.
    pub(crate) fn new(server: Server, parent: &Path) -> Result<Self> {
        let directory = tempfile::tempdir_in(parent)?;
        let CertifiedKey { cert, signing_key } =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let tokens =
            format!("{ADMIN_TOKEN},admin,1,system:masters\n{USER_TOKEN},user,2\n{OTHER_TOKEN},other,3\n");
        for (name, content) in [
            ("server.crt", cert.pem()),
            ("server.key", signing_key.serialize_pem()),
            ("accounts.key", KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256)?.serialize_pem()),
            ("tokens.csv", tokens),
        ] {
            fs::write(directory.path().join(name), content)?;
        }
        Ok(Self {
            server,
            flags: Vec::new(),
            counts_etcd: true,
            data: directory.path().join("data"),
            processes: Vec::new(),
            address: free_address()?,
            certificate: cert.into(),
            directory,
        })
    }

    /// A path in the server's working directory.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Adds lines to the token file, for the next start.
    pub(crate) fn add_tokens(&self, lines: &str) -> Result<()> {
        Ok(fs::File::options().append(true).open(self.file("tokens.csv"))?.write_all(lines.as_bytes())?)
    }

    /// Writes a kubeconfig file, and gives its path.
    pub(crate) fn kubeconfig(&self, token: &str, namespace: &str) -> Result<PathBuf> {
        let cluster =
            value!({"server": format!("https://{}", self.address), "certificate-authority": "server.crt"});
        let config = value!({
            "apiVersion": "v1", "kind": "Config", "current-context": "only",
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": {"token": token}}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only", "namespace": namespace}}],
        });
        fs::write(self.file("kubeconfig"), json::to_vec(&config))?;
        Ok(self.file("kubeconfig"))
    }

    /// Starts the server, after killing it if it runs, and gives the time until `/readyz` passes.
    /// Its etcd is started first, and is not counted.
    pub(crate) async fn start(&mut self) -> Result<Duration> {
        self.processes.clear();
        let (program, storage) = match self.server.clone() {
            Server::Keelson(program) => (program, format!("--data-dir={}", self.data.display())),
            Server::OnEtcd { api_server, etcd } => {
                (api_server, format!("--etcd-servers={}", self.start_etcd(&etcd).await?))
            }
        };
        let mut command = Command::new(program);
        command
            .args(FLAGS)
            .args(keelson_replay::FLAGS)
            .args(&self.flags)
            .arg(storage)
            .arg(format!("--secure-port={}", self.address.port()));
        let started = Instant::now();
        self.processes.push(Process::spawn(command, self.directory.path(), "server")?);
        loop {
            if let Ok(client) = self.connect(ADMIN_TOKEN).await
                && client.send(Call::get("/readyz")).await.is_ok_and(|answer| answer.status == 200)
            {
                return Ok(started.elapsed());
            }
            // Often enough to time a quick start, and seldom enough not to slow a long one.
            self.wait_while_starting(started, started.elapsed() / 50).await?;
        }
    }

    /// The connection belongs to the runtime that awaits this.
    pub(crate) fn connect(&self, token: &'static str) -> impl Future<Output = Result<Client>> + use<> {
        Client::connect(self.address, self.certificate.clone(), token)
    }

    /// The user and system time of the server and its etcd.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        self.counted().map(Process::cpu).sum()
    }

    /// The resident bytes of the server and its etcd.
    pub(crate) fn memory(&self) -> Result<u64> {
        self.counted().map(Process::memory).sum()
    }

    /// The most that each of them has had resident.
    pub(crate) fn peak_memory(&self) -> Result<u64> {
        self.counted().map(Process::peak_memory).sum()
    }

    /// The bytes of the pages that they have sent to storage, whichever of them holds the data.
    pub(crate) fn written(&self) -> Result<u64> {
        self.processes.iter().map(Process::written).sum()
    }

    pub(crate) fn data_bytes(&self) -> Result<u64> {
        folder_bytes(&self.data)
    }

    pub(crate) fn server_id(&self) -> Option<u32> {
        self.processes.last().map(Process::id)
    }

    fn counted(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().rev().take(if self.counts_etcd { usize::MAX } else { 1 })
    }

    async fn start_etcd(&mut self, program: &Path) -> Result<String> {
        let clients = free_address()?;
        let (url, peer) = (format!("http://{clients}"), format!("http://{}", free_address()?));
        let mut command = Command::new(program);
        command.arg("--data-dir").arg(&self.data).arg("--quota-backend-bytes=8589934592");
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        command.arg(format!("--initial-cluster=default={peer}"));
        let started = Instant::now();
        self.processes.push(Process::spawn(command, self.directory.path(), "etcd")?);
        while !client::etcd_is_healthy(clients).await.unwrap_or(false) {
            self.wait_while_starting(started, Duration::from_millis(20)).await?;
        }
        Ok(url)
    }

    async fn wait_while_starting(&mut self, started: Instant, pause: Duration) -> Result<()> {
        self.processes.iter_mut().try_for_each(Process::ensure_running)?;
        if started.elapsed() > START_LIMIT {
            bail!("the server was not ready within {START_LIMIT:?}");
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

fn folder_bytes(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // A file may be gone by now.
        bytes += if path.is_dir() { folder_bytes(&path)? } else { path.metadata().map_or(0, |it| it.len()) };
    }
    Ok(bytes)
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
