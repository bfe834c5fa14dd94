//! The bytes that an idle cluster of one Node writes. Small machines run on SD cards.

use std::time::Duration;

use anyhow::Result;
use keelson_object::value;

use crate::bench::check::check;
use crate::bench::contender::Contender;
use crate::bench::disk::Disk;
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::paced;
use crate::bench::objects;
use crate::bench::report::Figure;
use crate::bench::run::Run;
use crate::cluster::Call;

const LEADER_PERIOD: Duration = Duration::from_secs(2);
const NODE_PERIOD: Duration = Duration::from_secs(10);
const STATUS_PERIOD: Duration = Duration::from_mins(5);
const PROBE_PERIOD: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (mut cluster, disk) = (contender.cluster()?, Disk::new(&contender.options.scratch));
    match &disk {
        Ok(disk) => cluster.data = disk.data(),
        Err(error) => contender.skip("wear/device", &format!("it needs root and a loop device: {error}"))?,
    }
    let (run, length) = (Run::start(contender, cluster).await?, contender.options.long_length);
    run.grant_cluster().await?;
    let client = &run.client;
    client.expect(Call::post("/api/v1/nodes", &objects::node(0, 1, &mut run.options.random(0)))).await?;
    let leaders = Holder::many(client, "kube-system", "leader", 2).await?;
    let node = Holder::new(client, "kube-node-lease", "node-0").await?;
    run.settle().await?;

    let written = || anyhow::Ok((disk.as_ref().ok().map(Disk::written).transpose()?, run.cluster.written()?));
    let before = written()?;
    tokio::try_join!(
        // The controller manager and the scheduler are not in step, so their writes share no sync.
        paced(LEADER_PERIOD / 2, length, async |index| leaders[index % 2].renew(Format::Protobuf).await),
        paced(NODE_PERIOD, length, async |_| {
            tokio::time::sleep(LEADER_PERIOD / 4).await;
            node.renew(Format::Protobuf).await
        }),
        paced(STATUS_PERIOD, length, async |index| {
            let time = format!("2025-01-01T{:02}:{:02}:30Z", index / 60 % 24, index % 60);
            let patch = value!({"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": time}]}});
            check(&client.object(Call::patch("/api/v1/nodes/node-0/status", &patch)).await?, "kind", "Node")
        }),
        paced(PROBE_PERIOD, length, async |_| client.expect(Call::get("/readyz")).await.map(drop)),
    )?;
    let after = written()?;
    let hourly = |bytes: u64| {
        let figure = Figure::from((bytes as f64 * HOUR.div_duration_f64(length)) as u64);
        if length == HOUR { figure } else { figure.noting(format!("from {} minutes", length.as_secs() / 60)) }
    };
    if let (Some(before), Some(after)) = (before.0, after.0) {
        contender.record("wear/device", hourly(after - before))?;
    }
    contender.record("wear/files", hourly(after.1 - before.1))
}
