//! What a crowd of CRDs, namespaces and RoleBindings adds to requests that have nothing to do with them.

use anyhow::Result;
use keelson_object::{Value, value};

use super::writes::{CONFIG_MAPS, get_config_map};
use crate::bench::check::{check, check_list};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::load::{Load, each, until};
use crate::bench::objects::{self, DEFINITIONS, NAMESPACE, RBAC, stack};
use crate::bench::report::Figure;
use crate::bench::rows::Unit;
use crate::bench::run::Run;
use crate::cluster::Call;

const SCHEMA_NODES: usize = 60;
const DEFINITIONS_PER_GROUP: usize = 10;
/// Enough for each round to have several checkpoints. With few, it is chance which round pays for one.
const WRITES: usize = 30_000;
const LISTED: usize = 20;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let run = contender.start().await?;
    let (definitions, namespaces) = (run.options.nodes * 2 / 5, run.options.nodes * 2);
    each(LISTED, async |index| run.create_config_map("read", index).await.map(drop)).await?;
    let own = define(&run, "own", 0).await?;
    until(async || create(&run, &own, "first").await).await?;

    // The first round warms the server up.
    costs(&run, &own).await?;
    let alone = costs(&run, &own).await?;
    let operator = |index| format!("operator-{}", index / DEFINITIONS_PER_GROUP);
    each(definitions, async |index| define(&run, &operator(index), index).await.map(drop)).await?;
    each(namespaces, async |index| {
        let name = format!("tenant-{index}");
        run.add_namespace(&name).await?;
        let binding = objects::binding("RoleBinding", "owner", "admin", &[&name]);
        run.admin
            .expect(Call::post(format!("{RBAC}/namespaces/{name}/rolebindings"), &binding))
            .await
            .map(drop)
    })
    .await?;
    each(definitions, async |index| {
        let (_, object) = custom(&run, &operator(index), index);
        until(async || create(&run, &object, "first").await).await
    })
    .await?;
    contender.record("crowd/memory", run.memory().await?)?;
    for ((id, alone), (_, crowded)) in alone.into_iter().zip(costs(&run, &own).await?) {
        contender.record(id, Figure::growth(Unit::Seconds, alone, crowded).sized(definitions))?;
    }
    Ok(())
}

/// The writes are deleted after each round, so that the crowd is all that differs.
async fn costs(run: &Run<'_>, own: &Value) -> Result<Vec<(&'static str, f64)>> {
    let mut costs = Vec::new();
    let writes = Load::exactly(WRITES);
    for (id, load) in [
        ("crowd/get", Load::timed(7000)),
        ("crowd/list", Load::timed(2000)),
        ("crowd/create", writes),
        ("crowd/custom", writes),
    ] {
        let request = async |index| match id {
            "crowd/get" => get_config_map(&run.client, "read-0").await,
            "crowd/list" => {
                let list = run.client.expect(Call::get(format!("{CONFIG_MAPS}?resourceVersion=0"))).await?;
                check_list(&list.body, Format::Json, LISTED, |it| check(it, "metadata.labels.app", "bench"))
            }
            "crowd/create" => run.create_config_map("passing", index).await.map(drop),
            _ => create(run, own, &format!("passing-{index}")).await,
        };
        let cost = run.cost(id, load, request).await?;
        costs.push((id, cost.cpu.as_secs_f64()));
        let written = match id {
            "crowd/create" => CONFIG_MAPS.to_owned(),
            "crowd/custom" => stack::collection_path(&named(own, "")),
            _ => continue,
        };
        each(WRITES, async |index| {
            run.client.expect(Call::delete(format!("{written}/passing-{index}"))).await.map(drop)
        })
        .await?;
    }
    Ok(costs)
}

fn custom(run: &Run<'_>, operator: &str, number: usize) -> (Value, Value) {
    stack::custom(operator, number, SCHEMA_NODES, &mut run.options.random(number))
}

/// Gives an object of the new CRD.
async fn define(run: &Run<'_>, operator: &str, number: usize) -> Result<Value> {
    let (definition, object) = custom(run, operator, number);
    run.admin.expect(Call::post(DEFINITIONS, &definition)).await?;
    Ok(object)
}

fn named(object: &Value, name: &str) -> Value {
    let mut object = object.clone();
    object.ensure_map().insert("metadata", value!({"name": name, "namespace": NAMESPACE}));
    object
}

async fn create(run: &Run<'_>, object: &Value, name: &str) -> Result<()> {
    let object = named(object, name);
    check(
        &run.client.object(Call::post(stack::collection_path(&object), &object)).await?,
        "metadata.name",
        name,
    )
}
