//! A heavy CRD, and its objects.

use anyhow::Result;
use keelson_object::Value;

use crate::bench::check::{Repeated, check, check_list};
use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::load::{Load, until};
use crate::bench::objects::{DEFINITIONS, routes};
use crate::cluster::Call;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (run, options) = (contender.start().await?, contender.options);
    run.grant_cluster().await?;
    let create = async |definition, index, query| {
        let route = routes::route(definition, &format!("route-{index}"), &mut options.random(index));
        check_route(&run.client.object(Call::post(routes::path(definition, "v1") + query, &route)).await?)
    };
    // The first use counts too, since that is when a server may compile the schema.
    let definitions = if contender.wants("crds/install") { options.share(16) } else { 1 };
    run.cpu("crds/install", Load::exactly(definitions).needed(), async |index| {
        run.client
            .expect(Call::post(DEFINITIONS, &routes::definition(index, &mut options.random(index))))
            .await?;
        until(async || create(index, 0, "?dryRun=All").await).await
    })
    .await?;
    let count = options.share(1500);
    run.cpu("crds/create", Load::exactly(count).needed(), async |index| create(0, index, "").await).await?;

    for (id, version, format) in [
        ("crds/list-json", "v1", Format::Json),
        ("crds/list-version", "v1beta1", Format::Json),
        ("crds/list-table", "v1", Format::Table),
    ] {
        let call = Call::get(routes::path(0, version) + "?resourceVersion=0").accept(format.media_type());
        let passes = |item: &Value| match item.get("object") {
            Some(metadata) => check(metadata, "kind", "PartialObjectMetadata"),
            None => {
                check(item, "apiVersion", format!("{}/{version}", routes::group(0))).and(check_route(item))
            }
        };
        let repeated = Repeated::default();
        let list = async || {
            let list = run.client.expect(call.clone()).await?.body;
            repeated.check(list, |list| check_list(list, format, count, passes))
        };
        if contender.wants(id) {
            until(&list).await?;
        }
        run.cpu(id, Load::timed(10).in_flight(1).sized(count), async |_| list().await).await?;
    }
    Ok(())
}

/// It got its defaults.
fn check_route(route: &Value) -> Result<()> {
    check(route, "spec.parent.kind", "Gateway")
}
