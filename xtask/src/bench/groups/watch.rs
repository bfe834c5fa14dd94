//! Watches of ConfigMaps, each on a connection of its own.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use keelson_object::value;
use tokio::sync::Mutex;

use super::writes::CONFIG_MAPS;
use crate::bench::check::{check, text};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::load::{IN_FLIGHT, Load, each};
use crate::bench::run::Run;
use crate::bench::watcher::Watcher;
use crate::cluster::Call;

pub(crate) const WATCHERS: usize = 500;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let run = contender.start().await?;
    each(IN_FLIGHT, async |index| run.create_config_map("watched", index).await.map(drop)).await?;
    // As a kubelet watches a ConfigMap that a Pod mounts.
    run.cpu("watch/connect", Load::timed(1000), async |index| {
        let name = format!("watched-{}", index % IN_FLIGHT);
        let path = format!("{CONFIG_MAPS}?fieldSelector=metadata.name%3D{name}");
        let mut watcher = Watcher::open(&run.client.reconnected().await?, &path, "0", Format::Json).await?;
        check(&watcher.next().await?.1, "metadata.name", name)
    })
    .await?;
    for (id, burst) in [("watch/burst", IN_FLIGHT), ("watch/lone", 1)] {
        if contender.wants(id) {
            fan_out(&run, id, burst).await?;
        }
    }
    Ok(())
}

/// Each round makes `burst` changes at once, and ends when every watcher has them all.
async fn fan_out(run: &Run<'_>, id: &str, burst: usize) -> Result<()> {
    let path = format!("{CONFIG_MAPS}?labelSelector=app%3Dbench");
    let list = run.client.object(Call::get(&path)).await?;
    let mut watchers = Vec::new();
    for _ in 0..WATCHERS {
        let client = run.client.reconnected().await?;
        watchers.push(
            Watcher::open(&client, &path, text(&list, "metadata.resourceVersion")?, Format::Json).await?,
        );
    }
    let watchers = Mutex::new(watchers);
    run.cpu(id, Load::timed(100).in_flight(1).units(burst * WATCHERS), async |round| {
        let patch = value!({"data": {"round": format!("{id} {round}")}});
        let change = async |index| {
            let changed =
                run.client.object(Call::patch(format!("{CONFIG_MAPS}/watched-{index}"), &patch)).await?;
            anyhow::Ok(text(&changed, "metadata.resourceVersion")?.parse::<u64>()?)
        };
        let versions: BTreeSet<_> = try_join_all((0..burst).map(change)).await?.into_iter().collect();
        let mut events: Vec<Bytes> = Vec::new();
        for watcher in &mut *watchers.lock().await {
            for (index, version) in versions.iter().enumerate() {
                let event = watcher.next_encoded().await?;
                match events.get(index) {
                    Some(first) => ensure!(event == first, "two watchers got different events"),
                    None => {
                        check(&watcher.decode(&event)?.1, "metadata.resourceVersion", version.to_string())?;
                        events.push(event);
                    }
                }
            }
        }
        Ok(())
    })
    .await
    .map(drop)
}
