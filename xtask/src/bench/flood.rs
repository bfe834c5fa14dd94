//! One user's Lease renewals, while another floods the server with lists of all Pods.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use http::{Method, StatusCode};
use keelson_object::json;
use tokio::time::{sleep, sleep_until};

use super::objects;
use super::report::Figure;
use super::run::{IN_FLIGHT, Run, check, json_items};
use super::work::{CORE, LEASES};
use crate::cluster::{Call, Client, OTHER_TOKEN};

/// For the flood to fill its queues.
const WARM_UP: Duration = Duration::from_secs(2);
/// Long enough for seats to be borrowed, twice.
const LENGTH: Duration = Duration::from_secs(25);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(50);

impl Run {
    /// Both users fall under `global-default`, so only fairness within a level tells them apart.
    pub(super) async fn flood(&mut self) -> Result<()> {
        let (pods, list) = (self.size.pods, Call::get(format!("{CORE}/pods?resourceVersion=0")));
        let whole = self.client.expect(list.clone()).await?.body;
        ensure!(json_items(&whole)?.len() == pods, "the list lacks Pods");

        let (begins, connect) = (Instant::now() + WARM_UP, self.cluster.connect(OTHER_TOKEN));
        let ends = begins + LENGTH;
        // On a thread of its own, or the time to read the lists would count as the renewals' latency.
        let flooder = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async { list_until(&connect.await?, &list, whole.len(), ends).await })
        });
        let latencies = RefCell::new(Vec::new());
        try_join_all((0..IN_FLIGHT).map(|holder| renew(&self.client, holder, begins..ends, &latencies)))
            .await?;
        let each_list = flooder.await??;

        let mut latencies = latencies.into_inner();
        latencies.sort();
        let p99 = latencies[(latencies.len() - 1) * 99 / 100];
        self.record(
            &format!("p99 of Lease renewals, while another user floods lists of {pods} Pods"),
            Figure::Time(p99),
        );
        // So that a server cannot win by starving the flood.
        self.record("Time between the lists that the flood got", Figure::Time(each_list));
        Ok(())
    }
}

/// Gives the mean time from one finished list to the next.
async fn list_until(client: &Client, list: &Call, length: usize, ends: Instant) -> Result<Duration> {
    let (began, lists) = (Instant::now(), Cell::new(0));
    let lister = async |_| {
        while Instant::now() < ends {
            let (status, bytes) = client.count_bytes(list.clone()).await?;
            if status == StatusCode::TOO_MANY_REQUESTS {
                sleep(PAUSE_AFTER_REFUSAL).await;
                continue;
            }
            // Its resourceVersion may have gained digits.
            ensure!(
                status.is_success() && bytes.abs_diff(length) < 8,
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

/// A renewal that is refused is sent again, and all of that is its latency.
async fn renew(
    client: &Client,
    holder: usize,
    during: std::ops::Range<Instant>,
    latencies: &RefCell<Vec<Duration>>,
) -> Result<()> {
    let name = format!("flooded-{holder}");
    let mut lease = client.expect(Call::post(LEASES, &objects::lease(&name))).await?.json()?;
    let mut due = during.start + RENEWAL_INTERVAL.mul_f64(holder as f64 / IN_FLIGHT as f64);
    for count in 1.. {
        sleep_until(due.into()).await;
        let (time, began) = (objects::renew_time(count), Instant::now());
        lease.ensure_map().entry("spec").ensure_map().insert("renewTime", &time);
        let call =
            Call::new(Method::PUT, format!("{LEASES}/{name}")).body("application/json", json::to_vec(&lease));
        let mut answer = client.send(call.clone()).await?;
        while answer.status == StatusCode::TOO_MANY_REQUESTS && Instant::now() < during.end + LENGTH {
            sleep(PAUSE_AFTER_REFUSAL).await;
            answer = client.send(call.clone()).await?;
        }
        latencies.borrow_mut().push(began.elapsed());
        lease = answer.json()?;
        check(&lease, "spec.renewTime", &time)?;
        due = (due + RENEWAL_INTERVAL).max(Instant::now());
        if due >= during.end {
            break;
        }
    }
    Ok(())
}
