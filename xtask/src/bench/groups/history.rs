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
/// Servers with and without take turns, and the least of each counts: noise only ever adds.
const ROUNDS: usize = 3;
/// Enough for several checkpoints, so that it is not chance which server pays for one.
const CONFIG_MAPS: usize = 30_000;
const PODS: usize = 5000;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    if contender.is_stock {
        return contender.skip("history/", "it keeps none");
    }
    let mut least = [[f64::INFINITY; ROWS.len()]; 2];
    for _ in 0..ROUNDS {
        for (least, is_on) in least.iter_mut().zip([false, true]) {
            for (least, cost) in least.iter_mut().zip(costs(contender, is_on).await?) {
                *least = least.min(cost);
            }
        }
    }
    let [off, on] = least;
    (ROWS.into_iter().zip(off).zip(on))
        .try_for_each(|((id, off), on)| contender.record(id, Figure::growth(Unit::Seconds, off, on)))
}

async fn costs(contender: &Contender<'_>, is_on: bool) -> Result<Vec<f64>> {
    let mut cluster = contender.cluster()?;
    if is_on {
        cluster.flags.extend(["--history=1h", "--history-dir=history"].map(String::from));
    }
    let (run, mut costs) = (Run::start(contender, cluster).await?, Vec::new());
    for (id, count) in ROWS.into_iter().zip([CONFIG_MAPS, PODS, PODS]) {
        let write = async |index| match id {
            "history/configmap" => run.create_config_map("kept", index).await.map(drop),
            "history/pod" => run.create_pod(index).await,
            _ => run.report_running(CORE, index).await,
        };
        costs.push(run.cost(id, Load::exactly(run.options.share(count)), write).await?.cpu.as_secs_f64());
    }
    if is_on {
        check_kept(&run).await?;
    }
    Ok(costs)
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
