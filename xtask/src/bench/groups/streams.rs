//! Output that is relayed from a kubelet.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use keelson_object::json;

use crate::bench::check::check;
use crate::bench::contender::Contender;
use crate::bench::load::{Load, latency, percentile, until};
use crate::bench::mock::kubelet;
use crate::bench::objects::{self, CORE};
use crate::bench::run::Run;
use crate::cluster::{Call, Client};

const OUTPUT_BYTES: usize = 16 << 20;
const STDOUT: u8 = 1;
const STATUS: u8 = 3;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (run, mut random) = (contender.start().await?, contender.options.random(0));
    let output = Bytes::from(objects::prose(&mut random, OUTPUT_BYTES));
    let kubelet = kubelet::start(output.clone())?;
    run.admin
        .expect(Call::post("/api/v1/nodes", &objects::node(0, kubelet.address.port(), &mut random)))
        .await?;
    run.add_running_pod(0).await?;
    let pod = super::pods::path(CORE, 0);
    relay(&run, "streams/log", async || log(&run.client, &pod, &output).await).await?;
    relay(&run, "streams/exec", async || exec(&run.client, &pod, &output).await).await
}

async fn relay(run: &Run<'_>, id: &str, transfer: impl AsyncFn() -> Result<()>) -> Result<()> {
    if !run.options.wants_any(id) {
        return Ok(());
    }
    until(&transfer).await?;
    let times = RefCell::new(Vec::new());
    run.cpu(id, Load::timed(10).in_flight(1).needed(), async |_| {
        latency(transfer()).await.map(|time| times.borrow_mut().push(time))
    })
    .await?;
    run.contender.record(&format!("{id}-time"), percentile(50, times.take())?)
}

async fn log(client: &Client, pod: &str, mut expected: &[u8]) -> Result<()> {
    let mut log = client.open(Call::get(format!("{pod}/log?container=app"))).await?;
    ensure!(log.status().is_success(), "the log got {}", log.status());
    while let Some(chunk) = log.chunk().await? {
        expected = expected.strip_prefix(&chunk[..]).context("the log came changed")?;
    }
    ensure!(expected.is_empty(), "the log was cut short");
    Ok(())
}

async fn exec(client: &Client, pod: &str, mut expected: &[u8]) -> Result<()> {
    let path = format!("{pod}/exec?container=app&command=cat&stdout=true");
    let mut socket = client.websocket(&path, "v5.channel.k8s.io").await?;
    while let Some(message) = socket.next().await.transpose()? {
        match message.into_data().split_first() {
            Some((&STDOUT, chunk)) => {
                client.traffic().received.fetch_add(chunk.len(), Relaxed);
                expected = expected.strip_prefix(chunk).context("the output came changed")?;
            }
            Some((&STATUS, status)) => {
                ensure!(expected.is_empty(), "the output was cut short: {}", String::from_utf8_lossy(status));
                return check(&json::parse(status)?, "status", "Success");
            }
            _ => {}
        }
    }
    bail!("the command ended with no status")
}
