//! Measuring work on one server, and checking its answers.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use keelson_object::Value;
use serde_json::value::RawValue;

use super::report::{Figure, Row};
use crate::cluster::{Client, Cluster};

pub(super) const IN_FLIGHT: usize = 32;
/// Long enough for start-up work and garbage collection to end, so that no row is charged for them.
const SETTLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) pods: usize,
    pub(super) seed: u64,
}

pub(super) struct Run {
    pub(super) cluster: Cluster,
    pub(super) client: Client,
    pub(super) size: Size,
    pub(super) rows: Vec<Row>,
}

impl Run {
    /// Records the server's CPU for each of `count` requests. Each of `in_flight` clients sends its
    /// own indices in order: those that leave its number when divided by `in_flight`.
    pub(super) async fn cpu(
        &mut self,
        work: &str,
        count: usize,
        in_flight: usize,
        request: impl AsyncFn(&Client, usize) -> Result<()>,
    ) -> Result<()> {
        tokio::time::sleep(SETTLE).await;
        let before = self.cluster.cpu()?;
        let client = async |first| {
            for index in (first..count).step_by(in_flight) {
                request(&self.client, index).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..in_flight).map(client)).await.with_context(|| format!("cannot {work}"))?;
        let each = (self.cluster.cpu()? - before) / u32::try_from(count)?;
        self.record(&format!("CPU: {work}"), Figure::Time(each));
        Ok(())
    }

    pub(super) async fn memory(&mut self, work: &str) -> Result<()> {
        tokio::time::sleep(SETTLE).await;
        self.record(work, Figure::Bytes(self.cluster.memory()?));
        Ok(())
    }

    pub(super) fn record(&mut self, work: &str, figure: Figure) {
        eprintln!("{work}: {figure}");
        self.rows.push(Row { work: work.into(), figure });
    }

    /// A generator for each index, so that both servers get the same objects in any order.
    pub(super) fn random(&self) -> impl Fn(usize) -> Rng + use<> {
        let seed = self.size.seed;
        move |index| Rng::with_seed(seed.rotate_left(32) ^ index as u64)
    }
}

pub(super) fn check(object: &Value, path: &str, expected: impl Into<Value>) -> Result<()> {
    let (found, expected) = (object.at(path.split('.')).unwrap_or(&Value::Null), expected.into());
    ensure!(*found == expected, "{path} is {found}, not {expected}");
    Ok(())
}

pub(super) fn json_items(list: &[u8]) -> Result<Vec<&[u8]>> {
    let members: HashMap<&str, &RawValue> = serde_json::from_slice(list)?;
    let items = members.get("items").or(members.get("rows")).context("the list has no items")?;
    let items: Vec<&RawValue> = serde_json::from_str(items.get())?;
    Ok(items.into_iter().map(|item| item.get().as_bytes()).collect())
}
