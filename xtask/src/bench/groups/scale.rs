//! Kubernetes' largest cluster: what things cost at a tenth of it and at all of it, and its kubelets' latency.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use memchr::memmem;

use super::kubelets::{self, Kubelets};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::load::{Load, apart, each};
use crate::bench::objects::{self, PODS_PER_APP};
use crate::bench::report::Figure;
use crate::bench::rows::Unit;
use crate::bench::run::{Cost, Run};
use crate::cluster::{Call, Client};

pub(super) const PODS_PER_NODE: usize = 30;
const PODS_PER_NAMESPACE: usize = 1500;
/// Stock needs 4.5 GiB for so many.
const MOST_NODES_OF_STOCK: usize = 1000;
/// Of each phase of the kubelets' work.
const ROW_LENGTHS: u32 = 10;
const ALL: &str = "/api/v1/pods?resourceVersion=0";
/// Nothing listens there, and nothing is asked that would make a server dial it.
const KUBELET_PORT: u16 = 1;

/// The path of a Pod's namespace.
pub(super) fn scope(pod: usize) -> String {
    format!("/api/v1/namespaces/{}", namespace(pod))
}

fn namespace(pod: usize) -> String {
    format!("team-{:03}", pod / PODS_PER_NAMESPACE)
}

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let nodes = contender.options.nodes;
    if contender.is_stock && nodes > MOST_NODES_OF_STOCK {
        return contender.skip("scale/", "too large");
    }
    let cluster = contender.cluster()?;
    cluster.add_tokens(&kubelets::tokens(nodes))?;
    let mut run = Run::start(contender, cluster).await?;
    run.grant_cluster().await?;
    each(nodes, async |index| {
        let node = objects::node(index, KUBELET_PORT, &mut run.options.random(index));
        run.client.expect(Call::post("/api/v1/nodes", &node)).await.map(drop)
    })
    .await?;
    let (pods, tenth) = (nodes * PODS_PER_NODE, nodes / 10 * PODS_PER_NODE);
    for pod in (0..pods).step_by(PODS_PER_NAMESPACE) {
        run.add_namespace(&namespace(pod)).await?;
    }

    let empty = run.memory().await?;
    let (small, small_list) = costs(&run, 0..tenth, empty).await?;
    each(pods - 2 * tenth, async |index| {
        create(&run, tenth + index).await?;
        run.report_running(&scope(tenth + index), tenth + index).await
    })
    .await?;
    let (large, large_list) = costs(&run, pods - tenth..pods, empty).await?;
    for ((id, unit, small), (_, _, large)) in small.into_iter().zip(large) {
        contender.record(id, Figure::growth(unit, small, large))?;
    }
    let at_tenth = format!("{} for a tenth", Unit::Bytes.show(small_list as f64));
    contender.record("scale/list-memory", Figure::from(large_list).sized(pods).noting(at_tenth))?;

    with_kubelets(&run, pods).await?;
    if contender.wants("scale/restart") {
        contender.record("scale/restart", Figure::from(run.restart().await?).sized(pods))?;
        list_all(&run.client, Format::Protobuf, pods).await?;
    }
    Ok(())
}

async fn create(run: &Run<'_>, pod: usize) -> Result<()> {
    run.create_pod_in(&scope(pod), pod, pod / PODS_PER_NODE).await
}

/// Adds the last Pods of a size. Gives what one object costs there, and the memory that a whole list adds.
async fn costs(
    run: &Run<'_>,
    added: Range<usize>,
    empty: u64,
) -> Result<(Vec<(&'static str, Unit, f64)>, u64)> {
    let (pods, mut costs) = (added.end, Vec::new());
    // Each reads all over the cluster.
    let any = |index: usize, among: usize| index * 7919 % among;
    let mut note = |id, cost: Cost| costs.push((id, Unit::Seconds, cost.cpu.as_secs_f64()));
    macro_rules! cost {
        ($id:literal, $load:expr, $request:expr) => {
            note($id, run.cost($id, $load, $request).await?)
        };
    }
    let adding = Load::exactly(added.len());
    cost!("scale/create", adding, async |index| create(run, added.start + index).await);
    cost!("scale/status", adding, async |index| run
        .report_running(&scope(added.start + index), added.start + index)
        .await);
    let held = run.memory().await?.saturating_sub(empty);
    cost!("scale/get", Load::timed(5000), async |index| run
        .get_pod(&scope(any(index, pods)), any(index, pods), Format::Protobuf)
        .await);
    cost!("scale/select-node", Load::timed(500), async |index| {
        run.select_node("/api/v1", any(index, pods / PODS_PER_NODE), PODS_PER_NODE, Format::Protobuf).await
    });
    cost!("scale/select-label", Load::timed(500), async |index| {
        let app = any(index, pods / PODS_PER_APP);
        run.select_app(&scope(app * PODS_PER_APP), app).await
    });
    let rise = Cell::new(0);
    cost!("scale/list", Load::exactly(1).units(pods), async |_| {
        rise.set(memory_added(run, list_all(&run.client, Format::Json, pods)).await?.1);
        Ok(())
    });
    costs.push(("scale/pod-memory", Unit::Bytes, held as f64 / pods as f64));
    Ok((costs, rise.get()))
}

async fn with_kubelets(run: &Run<'_>, pods: usize) -> Result<()> {
    let (contender, kubelets) = (run.contender, Kubelets::connect(run).await?);
    let length = run.options.row_length * ROW_LENGTHS;
    let steady = Cell::new(None);
    let cost = run.cost("scale/cpu", Load::exactly(1), async |_| {
        kubelets.work(length).await.map(|it| steady.set(Some(it)))
    });
    contender.record(
        "scale/cpu",
        Figure::from(cost.await?.cpu.div_f64(length.as_secs_f64())).sized(run.options.nodes),
    )?;
    if let Some(steady) = steady.take() {
        for (kind, p99) in
            [("renew", steady.renew), ("patch", steady.patch), ("get", steady.get), ("event", steady.event)]
        {
            contender.record(&format!("scale/p99-{kind}"), p99)?;
        }
    }

    let lister = run.client.clone();
    let lists = apart(async move || {
        let (began, lister) = (Instant::now(), lister.reconnected().await?);
        while began.elapsed() < length {
            list_all(&lister, Format::Json, pods).await?;
        }
        Ok(())
    });
    contender.record("scale/p99-listing", tokio::try_join!(kubelets.work(length), lists)?.0.worst())?;

    let while_stuck = async {
        let mut unread = Vec::new();
        for path in [ALL.to_owned(), format!("{ALL}&watch=true")] {
            let stream = run.client.reconnected().await?.open(Call::get(&path)).await?;
            ensure!(stream.status().is_success(), "{path} got {}", stream.status());
            unread.push(stream);
        }
        kubelets.work(length).await
    };
    let (latencies, added) = memory_added(run, while_stuck).await?;
    contender.record("scale/p99-slow", latencies.worst())?;
    contender.record("scale/slow-memory", added)?;
    let now = format!("{} at the end", Unit::Bytes.show(run.cluster.memory()? as f64));
    contender.record("scale/memory", Figure::from(run.cluster.peak_memory()?).sized(pods).noting(now))
}

/// The list is too large to keep, so the running Pods are counted as it passes.
async fn list_all(client: &Client, format: Format, expected: usize) -> Result<()> {
    let mark: &[u8] = if format == Format::Json { br#""phase":"Running""# } else { b"\x0a\x07Running" };
    let mut list = client.open(Call::get(ALL).accept(format.media_type())).await?;
    let (finder, mut window, mut running) = (memmem::Finder::new(mark), Vec::new(), 0);
    while let Some(chunk) = list.chunk().await? {
        window.drain(..window.len().saturating_sub(mark.len() - 1));
        window.extend_from_slice(&chunk);
        running += finder.find_iter(&window).count();
    }
    ensure!(running == expected, "a list got {}, with {running} running Pods of {expected}", list.status());
    Ok(())
}

/// Gives also by how much memory rose at most during the work.
async fn memory_added<T>(run: &Run<'_>, work: impl Future<Output = Result<T>>) -> Result<(T, u64)> {
    let (before, mut work) = (run.cluster.memory()?, std::pin::pin!(work));
    let mut most = before;
    loop {
        let outcome = tokio::time::timeout(Duration::from_millis(20), &mut work).await;
        most = most.max(run.cluster.memory()?);
        if let Ok(outcome) = outcome {
            return Ok((outcome?, most - before));
        }
    }
}
