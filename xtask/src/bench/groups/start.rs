//! A server that is asked nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use crate::bench::contender::Contender;
use crate::bench::load::percentile;

const STARTS: usize = 3;
const AFTER_START: Duration = Duration::from_secs(3);
/// The period of both servers' commonest chores.
const IDLE: Duration = Duration::from_secs(10);

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (mut cluster, mut times) = (contender.cluster()?, Vec::new());
    for _ in 0..if contender.wants("start/ready") { STARTS } else { 1 } {
        cluster = contender.cluster()?;
        times.push(cluster.start().await?);
    }
    contender.record("start/ready", percentile(50, times)?)?;
    sleep(AFTER_START).await;
    if contender.wants("start/cpu") {
        let (began, before) = (Instant::now(), cluster.cpu()?);
        sleep(IDLE).await;
        contender.record("start/cpu", (cluster.cpu()? - before).div_f64(began.elapsed().as_secs_f64()))?;
    }
    contender.record("start/memory", cluster.memory()?)
}
