//! Installing a stack with the requests of `kubectl apply --server-side`, and the documents that then describe it.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use http::header::ACCEPT_ENCODING;
use keelson_object::{Value, json};

use crate::bench::check::{Repeated, check, check_contains, text};
use crate::bench::contender::Contender;
use crate::bench::load::{Load, until};
use crate::bench::objects::stack::{self, CHARTS};
use crate::bench::report::Figure;
use crate::bench::run::Run;
use crate::cluster::{Call, Client};

const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const OPENAPI_V2: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (run, options) = (contender.start().await?, contender.options);
    run.grant_cluster().await?;
    let charts: Vec<_> =
        (0..options.share(CHARTS)).map(|index| stack::chart(index, &mut options.random(index))).collect();
    // All CRDs come first, because stock delays each create for a while after its CRD is established.
    let files =
        charts.iter().map(|chart| &chart.definitions).chain(charts.iter().map(|chart| &chart.objects));
    run.cost("stack/cpu", Load::exactly(1), async |_| {
        let mut described = HashSet::new();
        for objects in files.clone() {
            install(&run.client, objects, &mut described).await?;
        }
        Ok(())
    })
    .await?;
    contender.record("stack/cpu", Figure::from(run.cluster.cpu()?).sized(files.map(Vec::len).sum()))?;
    contender.record("stack/memory", run.memory().await?)?;
    documents(&run, &format!("Thing{}", charts.len() - 1)).await
}

/// Applies objects, and then again, which must change nothing. `described` is kubectl's cache of OpenAPI.
async fn install(client: &Client, objects: &[Value], described: &mut HashSet<String>) -> Result<()> {
    for path in ["/api", "/apis"] {
        check(&client.object(compressed(path, DISCOVERY)).await?, "kind", "APIGroupDiscoveryList")?;
    }
    for group in objects.iter().map(stack::group_path).filter(|group| described.insert(group.clone())) {
        let describe = async || {
            let index = client.object(compressed("/openapi/v3", "application/json")).await?;
            let entry = index.at(["paths", &group]).with_context(|| format!("OpenAPI lacks {group}"))?;
            client.expect(compressed(text(entry, "serverRelativeURL")?, "application/json")).await
        };
        check_contains(&until(describe).await?.body, &format!("\"/{group}/"))?;
    }
    let path =
        |object| anyhow::Ok(format!("{}/{}", stack::collection_path(object), text(object, "metadata.name")?));
    let apply = async |object| client.object(Call::apply(&path(object)?, json::to_vec(object))).await;
    for object in objects {
        check(&apply(object).await?, "metadata.name", text(object, "metadata.name")?)?;
    }
    for object in objects {
        let settled = until(async || {
            let stored = client.object(Call::get(path(object)?)).await?;
            ensure!(is_established(&stored), "{} is not established", path(object)?);
            Ok(stored)
        });
        let version = text(&settled.await?, "metadata.resourceVersion")?.to_owned();
        check(&apply(object).await?, "metadata.resourceVersion", &version)
            .with_context(|| path(object).unwrap_or_default())?;
        check(&client.object(Call::get(path(object)?)).await?, "metadata.resourceVersion", &version)?;
    }
    Ok(())
}

fn is_established(object: &Value) -> bool {
    let conditions = object.at(["status", "conditions"]).and_then(Value::as_list).unwrap_or_default();
    check(object, "kind", "CustomResourceDefinition").is_err()
        || conditions
            .iter()
            .any(|it| check(it, "type", "Established").and(check(it, "status", "True")).is_ok())
}

async fn documents(run: &Run<'_>, last_kind: &str) -> Result<()> {
    for (id, load, path, media_type, expected) in [
        ("stack/discovery", Load::timed(500), "/apis", DISCOVERY, last_kind),
        (
            "stack/openapi-v3",
            Load::timed(100).in_flight(4),
            "/openapi/v3/apis/apps/v1",
            "application/json",
            "StatefulSetSpec",
        ),
        ("stack/openapi-first", Load::exactly(1).in_flight(1).needed(), "/openapi/v2", OPENAPI_V2, last_kind),
        ("stack/openapi-v2", Load::timed(20).in_flight(1), "/openapi/v2", OPENAPI_V2, last_kind),
    ] {
        let repeated = Repeated::default();
        run.cpu(id, load, async |_| {
            let document = run.client.expect(compressed(path, media_type)).await?.body;
            repeated.check(document, |document| check_contains(document, expected))
        })
        .await?;
    }
    Ok(())
}

/// Go's client offers gzip unless it is told not to.
fn compressed(path: &str, media_type: &str) -> Call {
    Call::get(path).accept(media_type).header(ACCEPT_ENCODING, "gzip")
}
