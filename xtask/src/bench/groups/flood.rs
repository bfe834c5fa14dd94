//! One user's Lease renewals, while another floods the server with lists of all Pods.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use http::StatusCode;
use tokio::time::sleep;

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
const ROW_LENGTHS: u32 = 4;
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

/// Gives the mean time from one finished list to the next.
async fn list_for(client: &Client, expected: usize, length: Duration) -> Result<Duration> {
    let (began, lists) = (Instant::now(), Cell::new(0));
    let lister = async |_| {
        while began.elapsed() < length {
            let list = client.open(Call::get(ALL)).await?;
            let (status, bytes) = (list.status(), list.length().await?);
            if status == StatusCode::TOO_MANY_REQUESTS {
                sleep(PAUSE_AFTER_REFUSAL).await;
                continue;
            }
            // Its resourceVersion may have gained digits.
            ensure!(
                status.is_success() && bytes.abs_diff(expected) < 8,
                "a list ended with {status} and {bytes} bytes"
            );
            lists.set(lists.get() + 1);
        }
        Ok(())
    };
    try_join_all((0..IN_FLIGHT).map(lister)).await?;
    ensure!(lists.get() > 0, "the flood got no list");
    Ok(began.elapsed() / lists.get())
}
