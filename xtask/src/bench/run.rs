//! A running server with its ordinary users, and the measuring of work on it.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use keelson_object::value;
use tokio::time::sleep;

use super::contender::Contender;
use super::load::{Load, until};
use super::objects::{self, CORE, NAMESPACE, RBAC};
use super::options::Options;
use super::report::Figure;
use super::rows;
use crate::cluster::{ADMIN_TOKEN, Call, Client, Cluster, USER_TOKEN};

const QUIET_WINDOW: Duration = Duration::from_millis(100);
const QUIET_CPU: Duration = Duration::from_millis(8);
const MOST_WINDOWS: usize = 30;
const BEFORE_MEMORY: Duration = Duration::from_secs(2);

pub(super) struct Run<'a> {
    pub(super) contender: &'a Contender<'a>,
    pub(super) options: &'a Options,
    pub(super) cluster: Cluster,
    /// An ordinary user, with all rights in one namespace.
    pub(super) client: Client,
    pub(super) admin: Client,
}

/// Of one unit of work.
pub(super) struct Cost {
    pub(super) cpu: Duration,
    pub(super) sent: usize,
    pub(super) received: usize,
    /// Of all the work.
    pub(super) requests: usize,
}

impl<'a> Run<'a> {
    pub(super) async fn start(contender: &'a Contender<'a>, mut cluster: Cluster) -> Result<Self> {
        cluster.start().await?;
        let (client, admin) = (cluster.connect(USER_TOKEN).await?, cluster.connect(ADMIN_TOKEN).await?);
        let run = Self { contender, options: contender.options, cluster, client, admin };
        run.add_namespace(NAMESPACE).await?;
        let binding = objects::binding("RoleBinding", "bench", "cluster-admin", &["user", "other"]);
        run.admin.expect(Call::post(format!("{RBAC}/namespaces/{NAMESPACE}/rolebindings"), &binding)).await?;
        until(async || run.client.expect(Call::get(format!("{CORE}/configmaps"))).await).await?;
        Ok(run)
    }

    /// Kills the server, and gives the time until it is ready again.
    pub(super) async fn restart(&mut self) -> Result<Duration> {
        let ready = self.cluster.start().await?;
        (self.client, self.admin) = (self.client.reconnected().await?, self.admin.reconnected().await?);
        Ok(ready)
    }

    /// With the account that its Pods need.
    pub(super) async fn add_namespace(&self, name: &str) -> Result<()> {
        let named = |name| value!({"metadata": {"name": name}});
        self.admin.expect(Call::post("/api/v1/namespaces", &named(name))).await?;
        let accounts = format!("/api/v1/namespaces/{name}/serviceaccounts");
        self.admin.expect(Call::post(accounts, &named("default"))).await.map(drop)
    }

    /// Gives the user all rights everywhere. They still come through RBAC, and flow control still applies.
    pub(super) async fn grant_cluster(&self) -> Result<()> {
        let binding = objects::binding("ClusterRoleBinding", "bench", "cluster-admin", &["user"]);
        self.admin.expect(Call::post(format!("{RBAC}/clusterrolebindings"), &binding)).await?;
        until(async || self.client.expect(Call::get("/api/v1/namespaces/default")).await).await.map(drop)
    }

    /// Records the server's CPU for each unit of work, and the floor's. Gives how many requests were sent.
    pub(super) async fn cpu(
        &self,
        id: &str,
        load: Load,
        request: impl AsyncFn(usize) -> Result<()>,
    ) -> Result<usize> {
        let (row, length) = (rows::find(id)?, self.options.row_length);
        if !self.contender.wants(id) {
            return if load.is_needed { load.drive(length, request).await } else { Ok(0) };
        }
        let cost = self.cost(id, load, request).await?;
        let mut figure = Figure { size: load.size, ..cost.cpu.into() };
        if let Some(floor) = row.floor.filter(|_| !self.contender.is_stock) {
            figure.floor = Some(floor.measure(load, &cost, self.options).await?.as_secs_f64());
        }
        self.contender.record(id, figure)?;
        Ok(cost.requests)
    }

    /// What the server does afterwards, such as a checkpoint or a collection, is part of the cost.
    pub(super) async fn cost(
        &self,
        id: &str,
        load: Load,
        request: impl AsyncFn(usize) -> Result<()>,
    ) -> Result<Cost> {
        let (attached, traffic) = (self.attach(id).await?, self.client.traffic());
        let before = (self.settle().await?, traffic.sent.load(Relaxed), traffic.received.load(Relaxed));
        let requests = load.drive(self.options.row_length, request).await.with_context(|| id.to_owned())?;
        let (cpu, units) = (self.settle().await? - before.0, (requests * load.units).max(1));
        attached.map(|mut child| child.wait()).transpose()?;
        Ok(Cost {
            cpu: cpu / u32::try_from(units)?,
            sent: (traffic.sent.load(Relaxed) - before.1) / units,
            received: (traffic.received.load(Relaxed) - before.2) / units,
            requests,
        })
    }

    /// Waits until the server is quiet, and gives the CPU that it has used.
    pub(super) async fn settle(&self) -> Result<Duration> {
        for _ in 0..MOST_WINDOWS {
            let before = self.cluster.cpu()?;
            sleep(QUIET_WINDOW).await;
            if self.cluster.cpu()? - before < QUIET_CPU {
                break;
            }
        }
        self.cluster.cpu()
    }

    pub(super) async fn memory(&self) -> Result<u64> {
        sleep(BEFORE_MEMORY).await;
        self.cluster.memory()
    }

    async fn attach(&self, id: &str) -> Result<Option<Child>> {
        let Some(command) = self.options.attach.as_ref().filter(|_| !self.contender.is_stock) else {
            return Ok(None);
        };
        let process = self.cluster.server_id().context("the server does not run")?;
        let variables = [("PID", process.to_string()), ("ROW", id.replace('/', "-"))];
        let child = Command::new("sh").args(["-c", command]).envs(variables).stdin(Stdio::piped()).spawn()?;
        // For a profiler to begin.
        sleep(Duration::from_secs(1)).await;
        Ok(Some(child))
    }
}
