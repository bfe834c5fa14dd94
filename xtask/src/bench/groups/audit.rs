//! Requests to a server that writes an audit log.

use std::fs;

use anyhow::{Result, ensure};
use keelson_object::{json, value};

use super::writes::get_config_map;
use crate::bench::check::{check, text};
use crate::bench::contender::Contender;
use crate::bench::load::{Load, until};
use crate::bench::run::Run;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let rule = |level, verb| value!({"level": level, "users": ["user"], "verbs": [verb]});
    let policy = value!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [rule("RequestResponse", "create"), rule("Metadata", "get")],
    });
    let mut cluster = contender.cluster()?;
    fs::write(cluster.file("audit.json"), json::to_vec(&policy))?;
    let flags =
        ["--audit-policy-file=audit.json", "--audit-log-path=audit.log", "--audit-log-maxsize=100000"];
    cluster.flags.extend(flags.map(String::from));
    let run = Run::start(contender, cluster).await?;

    run.create_config_map("read", 0).await?;
    let create = async |index| run.create_config_map("audited", index).await.map(drop);
    let creates = 1 + run.cpu("audit/create", Load::timed(4000), create).await?;
    let gets = run
        .cpu("audit/get", Load::timed(7000), async |_| get_config_map(&run.client, "read-0").await)
        .await?;
    until(async || {
        let mut logged = (0, 0);
        for line in fs::read_to_string(run.cluster.file("audit.log"))?.lines() {
            let event = json::parse(line.as_bytes())?;
            if text(&event, "verb")? == "create" {
                check(&event, "responseObject.metadata.name", text(&event, "requestObject.metadata.name")?)?;
                logged.0 += 1;
            } else {
                check(&event, "objectRef.name", "read-0")?;
                logged.1 += 1;
            }
        }
        ensure!(logged == (creates, gets), "of {creates} creates and {gets} gets, the log has {logged:?}");
        Ok(())
    })
    .await
}
