//! Writes of ConfigMaps, Leases and Deployments.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::ACCEPT_ENCODING;
use keelson_object::{Value, value};

use crate::bench::check::{Repeated, check, check_list};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::{IN_FLIGHT, Load, each};
use crate::bench::objects::{self, CORE, NAMESPACE};
use crate::bench::run::Run;
use crate::cluster::{Call, Client};

pub(super) const CONFIG_MAPS: &str = "/api/v1/namespaces/bench/configmaps";
const COLLECTION: usize = 100;
const DEPLOYMENTS: usize = 4 * IN_FLIGHT;
const LARGE_BYTES: usize = 1 << 20;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let run = contender.start().await?;
    if contender.wants("writes/collection") {
        collections(&run).await?;
    }
    for (id, in_flight) in [("writes/lone", 1), ("writes/configmap", IN_FLIGHT)] {
        run.cpu(id, Load::timed(5000).in_flight(in_flight), async |index| {
            run.create_config_map(&format!("config-{in_flight}"), index).await.map(drop)
        })
        .await?;
    }
    let holders = Holder::many(&run.client, NAMESPACE, "node", IN_FLIGHT).await?;
    for (id, format) in [("writes/lease-json", Format::Json), ("writes/lease-protobuf", Format::Protobuf)] {
        run.cpu(id, Load::timed(7000), async |index| holders[index % IN_FLIGHT].renew(format).await).await?;
    }
    for (id, format) in [("writes/apply-json", Format::Json), ("writes/apply-yaml", Format::Yaml)] {
        if contender.wants(id) {
            deployments(&run, id, format).await?;
        }
    }
    large(&run).await?;
    secrets(&run).await
}

async fn collections(run: &Run<'_>) -> Result<()> {
    let count = run.options.share(15);
    each(count * COLLECTION, async |index| {
        let mut object = objects::config_map(&format!("doomed-{index}"), &mut run.options.random(index));
        let labels = value!({"batch": (index / COLLECTION).to_string()});
        object.ensure_map().entry("metadata").ensure_map().insert("labels", labels);
        run.client.expect(Call::post(CONFIG_MAPS, &object)).await.map(drop)
    })
    .await?;
    run.cpu("writes/collection", Load::exactly(count).in_flight(1), async |batch| {
        let deleted =
            run.client.expect(Call::delete(format!("{CONFIG_MAPS}?labelSelector=batch%3D{batch}"))).await?;
        check_list(&deleted.body, Format::Json, COLLECTION, |it| {
            check(it, "metadata.labels.batch", batch.to_string())
        })
    })
    .await?;
    check_list(&run.client.expect(Call::get(CONFIG_MAPS)).await?.body, Format::Json, 0, |_| Ok(()))
}

/// Each measured apply changes a Deployment that an earlier one made.
async fn deployments(run: &Run<'_>, id: &str, format: Format) -> Result<()> {
    let apply = async |index| {
        let name = format!("{}-{}", id.replace('/', "-"), index % DEPLOYMENTS);
        let configuration = format.encode(&objects::deployment(&name, &mut run.options.random(index)))?;
        let call =
            Call::apply(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}"), configuration);
        check(&run.client.object(call).await?, "metadata.generation", i64::try_from(index / DEPLOYMENTS + 1)?)
    };
    each(DEPLOYMENTS, &apply).await?;
    run.cpu(id, Load::timed(1500), async |index| apply(DEPLOYMENTS + index).await).await.map(drop)
}

async fn large(run: &Run<'_>) -> Result<()> {
    let text = Value::from(objects::prose(&mut run.options.random(0), LARGE_BYTES - "file".len()));
    let is_whole = |object: &Value| {
        ensure!(object.at(["data", "file"]) == Some(&text), "a large ConfigMap came back changed");
        Ok(())
    };
    let create = async |name: String| {
        let object = value!({"metadata": {"name": name}, "data": {"file": &text}});
        is_whole(&run.client.object(Call::post(CONFIG_MAPS, &object)).await?)
    };
    create("large".into()).await?;
    run.cpu("writes/large-create", Load::timed(30).in_flight(4), async |index| {
        create(format!("large-{index}")).await
    })
    .await?;
    let repeated = Repeated::default();
    run.cpu("writes/large-get", Load::timed(200).in_flight(4), async |_| {
        let answer = run.client.expect(Call::get(format!("{CONFIG_MAPS}/large"))).await?;
        repeated.check(answer.body, |body| is_whole(&Format::Json.decode(body)?))
    })
    .await
    .map(drop)
}

/// As large as Helm's, and as hard to compress.
async fn secrets(run: &Run<'_>) -> Result<()> {
    if !run.options.wants_any("writes/secrets") {
        return Ok(());
    }
    let (path, count) = (format!("{CORE}/secrets"), run.options.share(60));
    for index in 0..count {
        let mut noise = vec![0; 300_000];
        run.options.random(index).fill(&mut noise);
        let secret = value!({"metadata": {"name": format!("release-{index}")}, "data": {"release": BASE64_STANDARD.encode(noise)}});
        run.client.expect(Call::post(&path, &secret)).await?;
    }
    for (id, format, encoding) in [
        ("writes/secrets-table", Format::Table, "identity"),
        ("writes/secrets-gzip", Format::Protobuf, "gzip"),
    ] {
        let call = Call::get(format!("{path}?resourceVersion=0"))
            .accept(format.media_type())
            .header(ACCEPT_ENCODING, encoding);
        let repeated = Repeated::default();
        run.cpu(id, Load::timed(2000).in_flight(1).sized(count), async |_| {
            let list = run.client.expect(call.clone()).await?.in_encoding(encoding)?;
            repeated.check(list, |list| check_list(list, format, count, |_| Ok(())))
        })
        .await?;
    }
    Ok(())
}

impl Run<'_> {
    pub(super) async fn create_config_map(&self, prefix: &str, index: usize) -> Result<Value> {
        let object = objects::config_map(&format!("{prefix}-{index}"), &mut self.options.random(index));
        let created = self.client.object(Call::post(CONFIG_MAPS, &object)).await?;
        check(&created, "data", object.get("data"))?;
        Ok(created)
    }
}

pub(super) async fn get_config_map(client: &Client, name: &str) -> Result<()> {
    check(&client.object(Call::get(format!("{CORE}/configmaps/{name}"))).await?, "metadata.name", name)
}
