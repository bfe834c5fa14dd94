//! An etcd of the test's own. `KEELSON_TEST_ETCD` names the program.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use keelson_client::grpc::Channel;
use keelson_client::{Options, Origin, Scheme, Trust};
use keelson_store::Backend;
use keelson_store::etcd::{Client, Operation, Settings, Txn};
use tempfile::TempDir;

const VARIABLE: &str = "KEELSON_TEST_ETCD";

pub(crate) struct Etcd {
    folder: TempDir,
    pub(crate) address: SocketAddr,
    peer: SocketAddr,
    process: Option<Child>,
}

impl Etcd {
    pub(crate) fn if_named() -> Option<Self> {
        std::env::var_os(VARIABLE).map(|_| Self::new())
    }

    pub(crate) fn new() -> Self {
        let mut etcd = Self {
            folder: tempfile::tempdir().unwrap(),
            address: free_address(),
            peer: free_address(),
            process: None,
        };
        etcd.start();
        etcd
    }

    /// It does not wait: clients do.
    pub(crate) fn start(&mut self) {
        let (client, peer) = (format!("http://{}", self.address), format!("http://{}", self.peer));
        let mut command = Command::new(std::env::var_os(VARIABLE).expect(VARIABLE));
        command.current_dir(self.folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
        command.args([
            "--data-dir=data",
            "--max-txn-ops=1000",
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ]);
        command.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
        command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        self.process = Some(command.arg(format!("--initial-cluster=default={peer}")).spawn().unwrap());
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Replaces one data directory, such as `data`, by a copy of another.
    pub(crate) fn copy(&self, from: &str, to: &str) {
        let (from, to) = (self.folder.path().join(from), self.folder.path().join(to));
        drop(std::fs::remove_dir_all(&to));
        copy_tree(&from, &to);
    }

    pub(crate) fn members(&self) -> Vec<Channel> {
        vec![channel(self.address)]
    }

    pub(crate) fn backend(&self) -> Backend {
        Backend::Etcd(Settings::new(self.members()))
    }

    pub(crate) async fn client(&self) -> Client {
        let client = Client::new(&self.members());
        while client.txn(&Txn::default()).await.is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        client
    }

    /// Writes a key, or deletes it, as some other program would. It gives the revision.
    pub(crate) async fn set(&self, key: &'static str, value: Option<&'static [u8]>) -> u64 {
        let then = vec![
            value.map_or(Operation::delete(key.into()), |value| Operation::put(key.into(), value.into(), 0)),
        ];
        self.client().await.txn(&Txn { then, ..Txn::default() }).await.unwrap().header.revision
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn channel(address: SocketAddr) -> Channel {
    let options = Options { trust: Trust::Anyone, identity: None, connect_timeout: Duration::from_secs(10) };
    Channel::tcp(Origin::at(Scheme::Http, address), options).unwrap()
}

/// Below the ports of outgoing connections, which could take it during a restart.
pub(crate) fn free_address() -> SocketAddr {
    let bind = || TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..20_000))).ok();
    std::iter::repeat_with(bind).flatten().next().unwrap().local_addr().unwrap()
}

fn copy_tree(from: &Path, to: &Path) {
    std::fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &target)
        } else {
            _ = std::fs::copy(entry.path(), target).unwrap();
        }
    }
}
