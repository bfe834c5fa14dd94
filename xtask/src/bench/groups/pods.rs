//! A server that holds many Pods.

use anyhow::{Result, ensure};
use http::header::ACCEPT_ENCODING;
use keelson_object::protobuf::Envelope;

use crate::bench::check::{Repeated, check, check_list, check_running};
use crate::bench::contender::Contender;
use crate::bench::format::{Format, field, fields};
use crate::bench::load::{IN_FLIGHT, Load};
use crate::bench::objects::{self, CORE, PODS_PER_APP};
use crate::bench::report::Figure;
use crate::bench::run::Run;
use crate::cluster::Call;

const PODS_PER_NODE: usize = 5;
const POD_BYTES: std::ops::Range<usize> = 11_500..13_000;
const PAGE: usize = 500;

/// With resourceVersion 0, stock lists from its cache whatever its etcd.
pub(super) const ALL: &str = "/api/v1/namespaces/bench/pods?resourceVersion=0";

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (mut run, pods) = (contender.start().await?, contender.options.pods);
    run.cpu("pods/create", Load::exactly(pods).needed(), async |index| run.create_pod(index).await).await?;
    run.cpu("pods/status", Load::exactly(pods).needed(), async |index| run.report_running(CORE, index).await)
        .await?;
    let bytes = run.client.expect(Call::get(path(CORE, 0))).await?.body.len();
    ensure!(POD_BYTES.contains(&bytes), "a Pod has {bytes} bytes of JSON");
    if contender.wants("pods/memory") {
        contender.record("pods/memory", Figure::from(run.memory().await?).sized(pods))?;
    }
    for (id, format) in [
        ("pods/get-json", Format::Json),
        ("pods/get-protobuf", Format::Protobuf),
        ("pods/get-yaml", Format::Yaml),
    ] {
        run.cpu(id, Load::timed(5000), async |index| run.get_pod(CORE, index % pods, format).await).await?;
    }
    whole_lists(&run).await?;
    selections(&run).await?;
    if contender.options.wants_any("pods/flood") {
        super::flood::measure(&run).await?;
    }
    if contender.wants("pods/restart") {
        contender.record("pods/restart", Figure::from(run.restart().await?).sized(pods))?;
        let survivors =
            run.client.expect(Call::get(format!("{CORE}/pods")).accept(Format::Protobuf.media_type()));
        check_list(&survivors.await?.body, Format::Protobuf, pods, check_running)?;
    }
    let deletions = Load::exactly(contender.options.share(2000));
    run.cpu("pods/delete", deletions, async |index| run.delete_pod(index).await).await.map(drop)
}

async fn whole_lists(run: &Run<'_>) -> Result<()> {
    let pods = run.options.pods;
    let load = Load::timed(20).in_flight(1).sized(pods);
    for (id, format, encoding) in [
        ("pods/list-json", Format::Json, "identity"),
        ("pods/list-protobuf", Format::Protobuf, "identity"),
        ("pods/list-table", Format::Table, "identity"),
        ("pods/list-gzip", Format::Json, "gzip"),
        ("pods/list-metadata", Format::Metadata, "identity"),
    ] {
        let call = Call::get(ALL).accept(format.media_type()).header(ACCEPT_ENCODING, encoding);
        let repeated = Repeated::default();
        run.cpu(id, load, async |_| {
            let list = run.client.expect(call.clone()).await?.in_encoding(encoding)?;
            repeated.check(list, |list| check_list(list, format, pods, check_running))
        })
        .await?;
    }
    run.cpu("pods/list-pages", load, async |_| {
        let mut token = String::new();
        for first in (0..pods).step_by(PAGE) {
            let call = Call::get(format!("{CORE}/pods?limit={PAGE}&continue={token}"));
            let page = run.client.expect(call.accept(Format::Protobuf.media_type())).await?.body;
            check_list(&page, Format::Protobuf, PAGE.min(pods - first), check_running)?;
            let list = Envelope::open(&page)?.message;
            let name = field(field(fields(list, 2)?[0], 1)?, 1)?;
            ensure!(name == objects::pod_name(first).as_bytes(), "a page begins with the wrong Pod");
            token = str::from_utf8(field(field(list, 1)?, 3)?)?.to_owned();
        }
        ensure!(token.is_empty(), "the last page has a token");
        Ok(())
    })
    .await
    .map(drop)
}

async fn selections(run: &Run<'_>) -> Result<()> {
    let pods = run.options.pods;
    run.cpu("pods/select-label", Load::timed(1000), async |index| {
        run.select_app(CORE, index % (pods / PODS_PER_APP)).await
    })
    .await?;
    for (id, format, in_flight) in
        [("pods/select-node", Format::Protobuf, IN_FLIGHT), ("pods/select-yaml", Format::Yaml, 8)]
    {
        run.cpu(id, Load::timed(2000).in_flight(in_flight), async |index| {
            run.select_node(CORE, index % (pods / PODS_PER_NODE), PODS_PER_NODE, format).await
        })
        .await?;
    }
    Ok(())
}

/// `scope` is the path of a namespace.
pub(super) fn path(scope: &str, index: usize) -> String {
    format!("{scope}/pods/{}", objects::pod_name(index))
}

/// Requests about Pods, with their checks.
impl Run<'_> {
    pub(super) async fn create_pod(&self, index: usize) -> Result<()> {
        self.create_pod_in(CORE, index, index / PODS_PER_NODE).await
    }

    pub(super) async fn create_pod_in(&self, scope: &str, index: usize, node: usize) -> Result<()> {
        let pod = objects::pod(index, node, &mut self.options.random(index));
        check(
            &self.client.object(Call::post(format!("{scope}/pods"), &pod)).await?,
            "status.qosClass",
            "Burstable",
        )
    }

    pub(super) async fn report_running(&self, scope: &str, index: usize) -> Result<()> {
        let patch = objects::running_status(index, &mut self.options.random(!index));
        let call = Call::patch(format!("{}/status?fieldManager=kubelet", path(scope, index)), &patch);
        check_running(&self.client.object(call).await?)
    }

    pub(super) async fn add_running_pod(&self, index: usize) -> Result<()> {
        self.create_pod(index).await?;
        self.report_running(CORE, index).await
    }

    pub(super) async fn get_pod(&self, scope: &str, index: usize, format: Format) -> Result<()> {
        let answer = self.client.expect(Call::get(path(scope, index)).accept(format.media_type())).await?;
        check(&format.decode(&answer.body)?, "metadata.name", objects::pod_name(index))
    }

    pub(super) async fn delete_pod(&self, index: usize) -> Result<()> {
        let deleted =
            self.client.object(Call::delete(format!("{}?gracePeriodSeconds=0", path(CORE, index)))).await?;
        check(&deleted, "metadata.deletionGracePeriodSeconds", 0)
    }

    pub(super) async fn select_app(&self, scope: &str, app: usize) -> Result<()> {
        let call = Call::get(format!("{scope}/pods?resourceVersion=0&labelSelector=app%3Dapp-{app}"));
        let list = self.client.expect(call.accept(Format::Protobuf.media_type())).await?.body;
        check_list(&list, Format::Protobuf, PODS_PER_APP, |pod| {
            check(pod, "metadata.labels.app", format!("app-{app}"))
        })
    }

    pub(super) async fn select_node(
        &self,
        scope: &str,
        node: usize,
        count: usize,
        format: Format,
    ) -> Result<()> {
        let node = objects::node_name(node);
        let call = Call::get(format!("{scope}/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D{node}"));
        let list = self.client.expect(call.accept(format.media_type())).await?.body;
        check_list(&list, format, count, |pod| check(pod, "spec.nodeName", &node))
    }
}
