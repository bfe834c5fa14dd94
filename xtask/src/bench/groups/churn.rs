//! A cluster of constant size whose objects keep being replaced. Its memory and its data should stay level.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::select;
use keelson_object::value;

use super::writes::CONFIG_MAPS;
use crate::bench::check::{check, check_contains, text};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::{each, paced, until};
use crate::bench::objects::{self, CORE, DEFINITIONS, NAMESPACE, stack};
use crate::bench::report::Figure;
use crate::bench::rows::Unit;
use crate::bench::run::Run;
use crate::bench::watcher::Watcher;
use crate::cluster::Call;

const SAMPLES: u32 = 120;
const HOLDERS: usize = 200;
const POD_PERIOD: Duration = Duration::from_millis(200);
const RENEWAL_PERIOD: Duration = Duration::from_millis(50);
const VISIT_PERIOD: Duration = Duration::from_secs(1);
const OPERATOR_PERIOD: Duration = Duration::from_secs(20);

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let mut cluster = contender.cluster()?;
    // By default Events pile up for an hour.
    cluster.flags.push("--event-ttl=2m".into());
    let run = Run::start(contender, cluster).await?;
    run.grant_cluster().await?;
    let (pods, length) = (run.options.share(1000).max(200), run.options.long_length);
    each(pods, async |index| run.add_running_pod(index).await).await?;
    let holders = Holder::many(&run.client, NAMESPACE, "node", HOLDERS).await?;
    let all = format!("{CORE}/pods?labelSelector=tier");
    let version =
        text(&run.client.object(Call::get(format!("{all}&limit=1"))).await?, "metadata.resourceVersion")?
            .to_owned();
    let mut watcher = Watcher::open(&run.client, &all, &version, Format::Protobuf).await?;

    let (replaced, seen) = (Cell::new(0), Cell::new(0));
    let watch = async {
        loop {
            let (kind, object) = watcher.next().await?;
            ensure!(kind != "ERROR", "the watch ended: {object}");
            seen.set(seen.get() + usize::from(kind == "DELETED"));
        }
    };
    let work = async {
        let (samples, ..) = tokio::try_join!(
            paced(length / SAMPLES, length, async |_| Ok([run.cluster.memory()?, run.cluster.data_bytes()?])),
            paced(POD_PERIOD, length, async |index| replace_pod(&run, index, pods)
                .await
                .map(|()| replaced.update(|it| it + 1))),
            paced(RENEWAL_PERIOD, length, async |index| holders[index % HOLDERS]
                .renew(Format::Protobuf)
                .await),
            paced(VISIT_PERIOD, length, async |index| visit(&run, index).await),
            paced(OPERATOR_PERIOD, length, async |index| try_operator(&run, index).await),
        )?;
        until(async || {
            ensure!(seen == replaced, "the watch saw {} of {} deletions", seen.get(), replaced.get());
            Ok(())
        })
        .await?;
        anyhow::Ok(samples)
    };
    let samples = select(Box::pin(work), Box::pin(watch)).await.factor_first().0?;
    for (column, id) in ["churn/memory", "churn/data"].into_iter().enumerate() {
        let series: Vec<_> = samples.iter().map(|sample| sample[column] as f64).collect();
        let most = |quarter| {
            series.chunks(series.len() / 4).nth(quarter).into_iter().flatten().copied().fold(0.0, f64::max)
        };
        let figure = Figure::growth(Unit::Bytes, most(1), most(3)).sized(length.as_secs() as usize / 60);
        contender.record(id, Figure { series, ..figure })?;
    }
    Ok(())
}

async fn replace_pod(run: &Run<'_>, oldest: usize, pods: usize) -> Result<()> {
    run.add_running_pod(oldest + pods).await?;
    let name = objects::pod_name(oldest + pods);
    let event = value!({
        "metadata": {"generateName": format!("{name}.")}, "type": "Normal", "reason": "Started",
        "involvedObject": {"kind": "Pod", "namespace": NAMESPACE, "name": name},
        "message": objects::prose(&mut run.options.random(oldest), 80),
    });
    check(&run.client.object(Call::post(format!("{CORE}/events"), &event)).await?, "reason", "Started")?;
    run.delete_pod(oldest).await
}

/// A client that comes, watches a ConfigMap of its own, and goes.
async fn visit(run: &Run<'_>, index: usize) -> Result<()> {
    let (client, name) = (run.client.reconnected().await?, format!("visit-{index}"));
    let path = format!("{CONFIG_MAPS}?fieldSelector=metadata.name%3D{name}");
    let mut watcher = Watcher::open(&client, &path, "0", Format::Json).await?;
    run.create_config_map("visit", index).await?;
    check(&watcher.next().await?.1, "metadata.name", &name)?;
    client.expect(Call::delete(format!("{CONFIG_MAPS}/{name}"))).await.map(drop)
}

/// A CRD that is installed, used and removed, and a list of all Pods.
async fn try_operator(run: &Run<'_>, index: usize) -> Result<()> {
    let (definition, mut object) =
        stack::custom(&format!("trial-{index}"), index, 300, &mut run.options.random(index));
    run.client.expect(Call::post(DEFINITIONS, &definition)).await?;
    object.ensure_map().insert("metadata", value!({"name": "only", "namespace": NAMESPACE}));
    until(async || run.client.expect(Call::post(stack::collection_path(&object), &object)).await).await?;
    run.client.expect(Call::delete(format!("{DEFINITIONS}/{}", text(&definition, "metadata.name")?))).await?;
    let list = run.client.expect(Call::get(super::pods::ALL).accept(Format::Table.media_type())).await?;
    check_contains(&list.body, "\"Running\"")
}
