//! Reads of a Lease, while its renewal waits for a disk that does not answer.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::bench::check::check;
use crate::bench::contender::Contender;
use crate::bench::disk::Disk;
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::{latency, paced, percentile};
use crate::bench::objects::NAMESPACE;
use crate::bench::run::Run;
use crate::cluster::Call;

const STALL: Duration = Duration::from_millis(700);
const STALLS: usize = 4;
const PERIOD: Duration = Duration::from_millis(5);

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let disk = match Disk::new(&contender.options.scratch) {
        Ok(disk) => disk,
        Err(error) => return contender.skip("stall/", &format!("it needs root and a loop device: {error}")),
    };
    let mut cluster = contender.cluster()?;
    cluster.data = disk.data();
    let run = Run::start(contender, cluster).await?;
    let (holder, mut latencies) = (Holder::new(&run.client, NAMESPACE, "leader").await?, Vec::new());
    let read =
        async || check(&run.client.object(Call::get(&holder.path)).await?, "spec.holderIdentity", "leader");
    for _ in 0..STALLS {
        run.settle().await?;
        let mut stall = disk.stall(STALL)?;
        let reads = paced(PERIOD, STALL, async |_| latency(read()).await);
        let (renewal, reads) = tokio::join!(latency(holder.renew(Format::Json)), reads);
        ensure!(stall.wait()?.success(), "the disk was not thawed");
        let renewal = renewal?;
        ensure!(renewal > STALL / 2, "a renewal took only {renewal:?} of the stall");
        latencies.extend(reads?);
    }
    contender.record("stall/reads", percentile(99, latencies)?)
}
