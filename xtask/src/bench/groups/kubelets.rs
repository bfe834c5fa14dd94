//! The kubelets of a large cluster. Each has its own connection and identity, watches its Pods and renews its Lease.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use keelson_object::value;
use tokio::sync::Mutex;

use super::scale::{PODS_PER_NODE, scope};
use crate::bench::check::{check, text};
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::{each, latency, paced, percentile};
use crate::bench::objects::{self, node_name};
use crate::bench::run::Run;
use crate::bench::watcher::Watcher;
use crate::cluster::{Call, Client};

const RENEWAL_PERIOD: Duration = Duration::from_secs(10);
/// Between two changes of Pods in the whole cluster, and between two gets.
const POD_PERIOD: Duration = Duration::from_millis(10);

pub(super) struct Kubelets {
    /// By their Nodes' numbers.
    all: Vec<Kubelet>,
    changes: Cell<usize>,
}

struct Kubelet {
    node: usize,
    client: Client,
    holder: Holder,
    watcher: Mutex<Watcher>,
}

/// The p99 of each kind of request.
pub(super) struct Latencies {
    pub(super) renew: Duration,
    pub(super) patch: Duration,
    pub(super) get: Duration,
    pub(super) event: Duration,
}

impl Latencies {
    pub(super) fn worst(&self) -> Duration {
        self.renew.max(self.patch).max(self.get).max(self.event)
    }
}

/// Lines for the token file.
pub(super) fn tokens(nodes: usize) -> String {
    (0..nodes)
        .map(node_name)
        .map(|name| format!("token-{name},system:node:{name},{name},system:nodes\n"))
        .collect()
}

impl Kubelets {
    pub(super) async fn connect(run: &Run<'_>) -> Result<Self> {
        let list = run.client.object(Call::get("/api/v1/pods?limit=1")).await?;
        let (version, all) = (text(&list, "metadata.resourceVersion")?, RefCell::new(Vec::new()));
        each(run.options.nodes, async |node| {
            let name = node_name(node);
            let client = run.client.with_token(&format!("token-{name}")).reconnected().await?;
            let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name}");
            let watcher = Watcher::open(&client, &path, version, Format::Protobuf).await?.into();
            let holder = Holder::new(&client, "kube-node-lease", &name).await?;
            all.borrow_mut().push(Kubelet { node, client, holder, watcher });
            Ok(())
        })
        .await?;
        let mut all = all.take();
        all.sort_by_key(|kubelet| kubelet.node);
        Ok(Self { all, changes: Cell::new(0) })
    }

    pub(super) async fn work(&self, length: Duration) -> Result<Latencies> {
        let kubelet = |index: usize| &self.all[index % self.all.len()];
        let pod = |index: usize| kubelet(index).node * PODS_PER_NODE + index / self.all.len() % PODS_PER_NODE;
        let renewals = paced(RENEWAL_PERIOD / u32::try_from(self.all.len())?, length, async |index| {
            latency(kubelet(index).holder.renew(Format::Protobuf)).await
        });
        let changes = paced(POD_PERIOD, length, async |_| {
            let change = self.changes.replace(self.changes.get() + 1);
            kubelet(change).change(pod(change), change).await
        });
        let gets = paced(POD_PERIOD, length, async |index| latency(kubelet(index).get(pod(index))).await);
        let (renewals, changes, gets) = tokio::try_join!(renewals, changes, gets)?;
        Ok(Latencies {
            renew: percentile(99, renewals)?,
            patch: percentile(99, changes.iter().map(|times| times.0))?,
            get: percentile(99, gets)?,
            event: percentile(99, changes.iter().map(|times| times.1))?,
        })
    }
}

impl Kubelet {
    /// Gives the times until the answer and until the event.
    async fn change(&self, pod: usize, number: usize) -> Result<(Duration, Duration)> {
        let (mut watcher, message) = (self.watcher.lock().await, format!("change {number}"));
        let path = format!("{}/status?fieldManager=kubelet", super::pods::path(&scope(pod), pod));
        let call = Call::patch(path, &value!({"status": {"message": &message}}))
            .accept(Format::Protobuf.media_type());
        let began = Instant::now();
        let patched = self.client.expect(call).await?.body;
        let answered = began.elapsed();
        let (kind, seen) = watcher.next().await?;
        let times = (answered, began.elapsed());
        check(&seen, "status.message", message)?;
        ensure!(
            kind == "MODIFIED" && seen == Format::Protobuf.decode(&patched)?,
            "an event differs from its answer"
        );
        Ok(times)
    }

    async fn get(&self, pod: usize) -> Result<()> {
        let call = Call::get(super::pods::path(&scope(pod), pod)).accept(Format::Protobuf.media_type());
        check(
            &Format::Protobuf.decode(&self.client.expect(call).await?.body)?,
            "metadata.name",
            objects::pod_name(pod),
        )
    }
}
