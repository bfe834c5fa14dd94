//! One user's Lease renewals, while another floods the server with lists of all Pods.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use http::StatusCode;
use tokio::time::{sleep, timeout};

use super::pods::ALL;
use crate::bench::check::{check_list, check_running};
use crate::bench::format::Format;
use crate::bench::holder::{Holder, PAUSE_AFTER_REFUSAL};
use crate::bench::load::{IN_FLIGHT, apart, latency, paced, percentile};
use crate::bench::objects::NAMESPACE;
use crate::bench::run::Run;
use crate::cluster::{Call, Client, OTHER_TOKEN};

/// For the flood to fill its queues.
const WARM_UP: Duration = Duration::from_secs(2);
/// By default long enough for seats to be borrowed.
const ROW_LENGTHS: u32 = 6;
const PERIOD: Duration = Duration::from_millis(20);
/// So that a slow renewal seldom holds up the next of its Lease.
const HOLDERS: usize = 250;

/// Both users fall under `global-default`, so only fairness within a level tells them apart.
pub(super) async fn measure(run: &Run<'_>) -> Result<()> {
    let whole = run.client.expect(Call::get(ALL)).await?.body;
    check_list(&whole, Format::Json, run.options.pods, check_running)?;
    let holders = Holder::many(&run.client, NAMESPACE, "flooded", HOLDERS).await?;

    let (length, other) = (run.options.row_length * ROW_LENGTHS, run.client.with_token(OTHER_TOKEN));
    let flood =
        apart(async move || list_for(&other.reconnected().await?, whole.len(), WARM_UP + length).await);
    let renewals = async {
        sleep(WARM_UP).await;
        paced(PERIOD, length, async |index| latency(holders[index % HOLDERS].renew(Format::Json)).await).await
    };
    let (each_list, latencies) = tokio::try_join!(flood, renewals)?;
    run.contender.record("pods/flood", percentile(99, latencies)?)?;
    // So that a server cannot win by starving the flood.
    run.contender.record("pods/flood-lists", each_list)
}

/// Gives the time in which a list's worth of bytes came. The lists that are under way at the end are dropped.
async fn list_for(client: &Client, expected: usize, length: Duration) -> Result<Duration> {
    let received = Cell::new(0);
    let lister = async |_| -> Result<()> {
        loop {
            let (mut list, mut bytes) = (client.open(Call::get(ALL)).await?, 0);
            if list.status() == StatusCode::TOO_MANY_REQUESTS {
                sleep(PAUSE_AFTER_REFUSAL).await;
                continue;
            }
            ensure!(list.status().is_success(), "a list got {}", list.status());
            while let Some(chunk) = list.chunk().await? {
                bytes += chunk.len();
                received.update(|all| all + chunk.len());
            }
            // Its resourceVersion may have gained digits.
            ensure!(bytes.abs_diff(expected) < 8, "a list has {bytes} bytes, not {expected}");
        }
    };
    timeout(length, try_join_all((0..IN_FLIGHT).map(lister))).await.ok().transpose()?;
    ensure!(received.get() > 0, "the flood got nothing");
    Ok(length.mul_f64(expected as f64 / received.get() as f64))
}
