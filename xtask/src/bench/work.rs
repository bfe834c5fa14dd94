//! The work that is measured, in the order in which it runs on one server.

use anyhow::{Context, Result, ensure};
use http::Method;
use http::header::ACCEPT_ENCODING;
use keelson_object::{Value, json, protobuf, value};
use keelson_types::core::v1::POD;
use prost::encoding::{decode_key, decode_varint};

use super::objects::{self, PODS_PER_APP, PODS_PER_NODE};
use super::report::{Figure, Row};
use super::run::{IN_FLIGHT, Run, Size, check, json_items};
use crate::cluster::{ADMIN_TOKEN, Answer, Call, Cluster, USER_TOKEN};

pub(super) const CORE: &str = "/api/v1/namespaces/bench";
pub(super) const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/bench/leases";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/bench/deployments";

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

pub(super) const GROUPS: [&str; 10] =
    ["pods", "gets", "lists", "flood", "restart", "configmaps", "leases", "apply", "crds", "webhooks"];

pub(super) async fn measure(mut cluster: Cluster, size: Size, only: &[&str]) -> Result<Vec<Row>> {
    let ready = cluster.start().await?;
    let mut run = Run { client: cluster.connect(USER_TOKEN).await?, cluster, size, rows: Vec::new() };
    run.record("Start, empty: time to ready", Figure::Time(ready));
    run.memory("Memory, idle").await?;
    run.set_up().await?;
    if GROUPS[..5].iter().any(|group| only.contains(group)) {
        run.pods().await?;
        run.memory(&format!("Memory with {} Pods", size.pods)).await?;
    }
    for group in GROUPS.into_iter().filter(|group| only.contains(group)) {
        match group {
            "gets" => run.gets().await?,
            "lists" => run.lists().await?,
            "flood" => run.flood().await?,
            "restart" => run.restart().await?,
            "configmaps" => run.config_maps().await?,
            "leases" => run.leases().await?,
            "apply" => run.deployments().await?,
            "crds" => run.custom_resources().await?,
            "webhooks" => run.webhooks().await?,
            _ => {}
        }
    }
    Ok(run.rows)
}

impl Run {
    async fn restart(&mut self) -> Result<()> {
        let (pods, ready) = (self.size.pods, self.cluster.start().await?);
        self.record(&format!("Restart with {pods} Pods after a kill: time to ready"), Figure::Time(ready));
        self.client = self.cluster.connect(USER_TOKEN).await?;
        let survivors = self.client.expect(Call::get(format!("{CORE}/pods")).accept(PROTOBUF)).await?;
        check_list(&survivors, PROTOBUF, pods)
    }

    /// Makes the namespace, and gives the ordinary users their rights through RBAC.
    async fn set_up(&self) -> Result<()> {
        let admin = self.cluster.connect(ADMIN_TOKEN).await?;
        let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/bench";
        let named = |name| value!({"metadata": {"name": name}});
        let role = value!({"metadata": {"name": "all"}, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]});
        let binding = value!({
            "metadata": {"name": "all"}, "roleRef": {"kind": "Role", "name": "all"}, "subjects": [{"kind": "User", "name": "user"}, {"kind": "User", "name": "other"}],
        });
        admin.expect(Call::post("/api/v1/namespaces", &named("bench"))).await?;
        admin.expect(Call::post(format!("{CORE}/serviceaccounts"), &named("default"))).await?;
        admin.expect(Call::post(format!("{rbac}/roles"), &role)).await?;
        admin.expect(Call::post(format!("{rbac}/rolebindings"), &binding)).await?;
        Ok(())
    }

    async fn pods(&mut self) -> Result<()> {
        let (count, random) = (self.size.pods, self.random());
        self.cpu("create a Pod", count, IN_FLIGHT, async |client, index| {
            let pod = objects::pod(index, &mut random(index));
            let created = client.expect(Call::post(format!("{CORE}/pods"), &pod)).await?.json()?;
            check(&created, "status.qosClass", "Burstable")
        })
        .await?;
        self.cpu("patch a Pod's status", count, IN_FLIGHT, async |client, index| {
            let patch = json::to_vec(&objects::running_status(index, &mut random(index)));
            let call = Call::new(
                Method::PATCH,
                format!("{CORE}/pods/{}/status?fieldManager=kubelet", objects::pod_name(index)),
            );
            let patched =
                client.expect(call.body("application/strategic-merge-patch+json", patch)).await?.json()?;
            check(&patched, "status.phase", "Running")
        })
        .await
    }

    async fn gets(&mut self) -> Result<()> {
        let pods = self.size.pods;
        for (format, media_type) in [("JSON", JSON), ("protobuf", PROTOBUF)] {
            self.cpu(&format!("get a Pod as {format}"), 20_000, IN_FLIGHT, async |client, index| {
                let name = objects::pod_name(index % pods);
                let answer =
                    client.expect(Call::get(format!("{CORE}/pods/{name}")).accept(media_type)).await?;
                let pod = match media_type {
                    PROTOBUF => protobuf::decode(protobuf::Envelope::open(&answer.body)?.message, &POD)?,
                    _ => answer.json()?,
                };
                check(&pod, "metadata.name", &name)
            })
            .await?;
        }
        Ok(())
    }

    /// With resourceVersion 0, stock lists from its cache whatever its etcd.
    async fn lists(&mut self) -> Result<()> {
        let (pods, path) = (self.size.pods, format!("{CORE}/pods?resourceVersion=0"));
        let formats = [
            ("JSON", JSON, "identity"),
            ("protobuf", PROTOBUF, "identity"),
            ("a table", TABLE, "identity"),
            ("gzipped JSON", JSON, "gzip"),
        ];
        for (format, media_type, encoding) in formats {
            self.cpu(&format!("list {pods} Pods as {format}"), 8, 1, async |client, _| {
                let call = Call::get(&path).accept(media_type).header(ACCEPT_ENCODING, encoding);
                check_list(&client.expect(call).await?, media_type, pods)
            })
            .await?;
        }
        let selections = [
            ("label", "labelSelector=app%3Dapp-", PODS_PER_APP),
            ("node", "fieldSelector=spec.nodeName%3Dnode-", PODS_PER_NODE),
        ];
        for (by, selector, size) in selections {
            self.cpu(&format!("list {size} of them by {by}"), 2000, IN_FLIGHT, async |client, index| {
                let call = Call::get(format!("{path}&{selector}{}", index % (pods / size))).accept(PROTOBUF);
                check_list(&client.expect(call).await?, PROTOBUF, size)
            })
            .await?;
        }
        Ok(())
    }

    async fn config_maps(&mut self) -> Result<()> {
        let random = self.random();
        for (work, count, in_flight) in
            [("create a ConfigMap, one at a time", 4000, 1), ("create a ConfigMap", 10_000, IN_FLIGHT)]
        {
            self.cpu(work, count, in_flight, async |client, index| {
                let name = format!("config-{in_flight}-{index}");
                let call =
                    Call::post(format!("{CORE}/configmaps"), &objects::config_map(&name, &mut random(index)));
                check(&client.expect(call).await?.json()?, "metadata.name", &name)
            })
            .await?;
        }
        Ok(())
    }

    async fn leases(&mut self) -> Result<()> {
        let mut leases = Vec::new();
        for index in 0..IN_FLIGHT {
            let created =
                self.client.expect(Call::post(LEASES, &objects::lease(&format!("node-{index}")))).await?;
            leases.push(std::cell::RefCell::new(created.json()?));
        }
        self.cpu("renew a Lease", 20_000, IN_FLIGHT, async |client, index| {
            let (holder, time) = (index % IN_FLIGHT, objects::renew_time(index + 1));
            let mut lease = leases[holder].take();
            lease.ensure_map().entry("spec").ensure_map().insert("renewTime", &time);
            let call =
                Call::new(Method::PUT, format!("{LEASES}/node-{holder}")).body(JSON, json::to_vec(&lease));
            let renewed = client.expect(call).await?.json()?;
            leases[holder].replace(renewed.clone());
            check(&renewed, "spec.renewTime", &time)
        })
        .await
    }

    /// Each Deployment is created by its first apply, and changed by the nine that follow.
    async fn deployments(&mut self) -> Result<()> {
        let (deployments, random) = (10 * IN_FLIGHT, self.random());
        self.cpu("apply a Deployment", 10 * deployments, IN_FLIGHT, async |client, index| {
            let name = format!("web-{}", index % deployments);
            let configuration = json::to_vec(&objects::deployment(&name, &mut random(index)));
            let call = Call::new(Method::PATCH, format!("{DEPLOYMENTS}/{name}?fieldManager=bench"));
            let applied =
                client.expect(call.body("application/apply-patch+yaml", configuration)).await?.json()?;
            check(&applied, "metadata.generation", (index / deployments + 1) as i64)
        })
        .await
    }
}

/// Every Pod is there, and is running. Items are decoded one by one, as a list is too large for one tree.
fn check_list(answer: &Answer, media_type: &str, expected: usize) -> Result<()> {
    let items =
        if media_type == PROTOBUF { protobuf_items(&answer.body)? } else { json_items(&answer.body)? };
    ensure!(items.len() == expected, "the list has {} Pods, not {expected}", items.len());
    for item in items {
        let item = if media_type == PROTOBUF { protobuf::decode(item, &POD)? } else { json::parse(item)? };
        match item.get("cells").and_then(Value::as_list) {
            Some(cells) => ensure!(cells.contains(&"Running".into()), "a row is not running: {item}"),
            None => check(&item, "status.phase", "Running")?,
        }
    }
    Ok(())
}

/// A list's message is its metadata in field 1, then each item in field 2.
fn protobuf_items(list: &[u8]) -> Result<Vec<&[u8]>> {
    let mut message = protobuf::Envelope::open(list)?.message;
    let mut items = Vec::new();
    while !message.is_empty() {
        let (number, _) = decode_key(&mut message)?;
        let length = usize::try_from(decode_varint(&mut message)?)?;
        let payload = message.split_off(..length).context("the list is cut short")?;
        items.extend((number == 2).then_some(payload));
    }
    Ok(items)
}
