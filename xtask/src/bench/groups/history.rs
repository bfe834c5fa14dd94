//! What keeping a history adds to the CPU of a write.

use anyhow::{Context, Result};
use keelson_object::Value;

use crate::bench::check::check;
use crate::bench::contender::Contender;
use crate::bench::load::Load;
use crate::bench::objects::{self, CORE, NAMESPACE};
use crate::bench::report::Figure;
use crate::bench::rows::Unit;
use crate::bench::run::Run;
use crate::cluster::Call;

const ROWS: [&str; 3] = ["history/configmap", "history/pod", "history/status"];
/// The two servers take turns, so that a slow spell of the machine meets both.
const TURNS: usize = 20;
/// In each turn. In all that is many checkpoints, so that it is not chance which server pays for one.
const WRITES: [usize; ROWS.len()] = [5000, 1000, 1000];

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    if contender.is_stock {
        return contender.skip("history/", "it keeps none");
    }
    let (without, mut with) = (contender.cluster()?, contender.cluster()?);
    with.flags.extend(["--history=1h", "--history-size=1Gi", "--history-dir=history"].map(String::from));
    let runs = [Run::start(contender, without).await?, Run::start(contender, with).await?];
    for (id, count) in ROWS.into_iter().zip(WRITES) {
        let mut totals = [0.0; 2];
        for turn in 0..TURNS {
            for (run, total) in runs.iter().zip(&mut totals) {
                *total += cost(run, id, turn, run.options.share(count)).await?;
            }
        }
        let [off, on] = totals.map(|total| total / TURNS as f64);
        contender.record(id, Figure::growth(Unit::Seconds, off, on))?;
    }
    check_kept(&runs[1]).await
}

async fn cost(run: &Run<'_>, id: &'static str, turn: usize, count: usize) -> Result<f64> {
    let write = async |index| match (id, turn * count + index) {
        ("history/configmap", index) => run.create_config_map("kept", index).await.map(drop),
        ("history/pod", index) => run.create_pod(index).await,
        (_, index) => run.report_running(CORE, index).await,
    };
    Ok(run.cost(id, Load::exactly(count), write).await?.cpu.as_secs_f64())
}

/// A history that skipped changes would be cheap. A search for one name still shows every gap.
async fn check_kept(run: &Run<'_>) -> Result<()> {
    for (name, changes) in [("kept-0".into(), 1), (objects::pod_name(0), 2)] {
        let page = run
            .client
            .object(Call::get(format!("/keelson/history?namespace={NAMESPACE}&name={name}")))
            .await?;
        let items = page.get("items").and_then(Value::as_list).filter(|items| items.len() == changes);
        let items = items.with_context(|| format!("the history of {name} is {page}"))?;
        items.iter().try_for_each(|item| check(item, "user", "user"))?;
    }
    Ok(())
}
