//! A few requests with both servers on etcd, which is counted. `--on-etcd` gives all the other rows there.

use anyhow::Result;

use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::holder::Holder;
use crate::bench::load::{IN_FLIGHT, Load};
use crate::bench::objects::{CORE, NAMESPACE};
use crate::bench::run::Run;
use crate::cluster::{Cluster, Server};

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let options = contender.options;
    let (Server::Keelson(api_server) | Server::OnEtcd { api_server, .. }) = contender.server.clone();
    let cluster = Cluster::new(Server::OnEtcd { api_server, etcd: options.etcd()? }, &options.scratch)?;
    let (run, pods) = (Run::start(contender, cluster).await?, options.share(1500));
    run.cpu("etcd/create", Load::exactly(pods).needed(), async |index| run.create_pod(index).await).await?;
    run.cpu("etcd/get", Load::timed(3000), async |index| run.get_pod(CORE, index % pods, Format::Json).await)
        .await?;
    let holders = Holder::many(&run.client, NAMESPACE, "node", IN_FLIGHT).await?;
    run.cpu("etcd/lease", Load::timed(3000), async |index| {
        holders[index % IN_FLIGHT].renew(Format::Json).await
    })
    .await
    .map(drop)
}
