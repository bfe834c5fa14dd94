//! The flags for keeping objects in etcd, and sharing it with other servers.

use std::time::Duration;

use keelson_controllers::Reconciler;
use keelson_store::etcd::Format;

use crate::etcd::Server;
use crate::flags::row::{Flag, flags};
use crate::flags::values::{duration, list, number, path, time_limit};

pub(super) const FLAGS: &[Flag] = flags! {
    "etcd-servers" "LIST", "The members of the etcd cluster that keeps the objects, in place of --data-dir.",
        |o, text| o.config.etcd.servers.extend(servers(list(text)?)?);
    "etcd-servers-overrides" "LIST", "Other clusters for some built-in resources, each as GROUP/RESOURCE#URL;URL.",
        |o, text| o.config.etcd.overrides.extend(overrides(text)?);
    "etcd-prefix" "TEXT" = "/registry", "What every key begins with. Encrypted values are bound to it.",
        |o, text| o.config.etcd.prefix = text.into();
    "etcd-cafile" "FILE", "The authorities that issue etcd's certificates. If unset, this machine's.",
        |o, text| o.config.etcd.ca_file = path(text);
    "etcd-certfile" "FILE", "The client certificate for etcd.",
        |o, text| o.config.etcd.client.certificate = path(text);
    "etcd-keyfile" "FILE", "The key of --etcd-certfile.",
        |o, text| o.config.etcd.client.key = path(text);
    "etcd-compaction-interval" "DURATION" = "5m", "How often one of the servers has etcd drop old revisions. With 0, this one never does.",
        |o, text| o.config.etcd.settings.compaction_interval = duration(text)?;
    "etcd-healthcheck-timeout" "DURATION" = "2s", "How long etcd has to answer for the health check `etcd`.",
        |o, text| o.config.etcd.health_timeout = time_limit(text)?;
    "etcd-readycheck-timeout" "DURATION" = "2s", "How long etcd has to answer for the check `etcd-readiness`.",
        |o, text| o.config.etcd.readiness_timeout = time_limit(text)?;
    "etcd-db-metric-poll-interval" "DURATION" = "30s", "How often the size of etcd's database is measured. With 0, never.",
        |o, text| o.config.etcd.settings.size_poll_interval = duration(text)?;
    "etcd-count-metric-poll-period" "DURATION" = "1m", "Objects are counted in memory, when metrics are read.",
        unused |_, text| duration(text)?;
    "lease-reuse-duration-seconds" "N" = "60", "The most by which an Event outlives --event-ttl, so that it can share an etcd lease.",
        |o, text| o.config.etcd.settings.lease_reuse = Duration::from_secs(number(text)?);
    "storage-initialization-timeout" "DURATION" = "1m", "How long the start waits for etcd to answer.",
        |o, text| o.config.etcd.settings.start_timeout = duration(text)?;
    "storage-backend" "TEXT" = "etcd3", "The API by which etcd is reached. There is only this one.",
        |_, text| matches!(text, "" | "etcd3").then_some(()).ok_or("give etcd3")?;
    "storage-media-type" "TEXT" = "application/vnd.kubernetes.protobuf", "How built-in objects are written to etcd. It can also be application/json or application/yaml.",
        |o, text| o.config.etcd.settings.format = format(text)?;
    "endpoint-reconciler-type" "TEXT" = "lease", "How servers list themselves in the kubernetes Service: lease, master-count or none.",
        |o, text| o.config.etcd.reconciler = reconciler(text)?;
    "apiserver-count" "N" = "1", "How many servers are listed, with --endpoint-reconciler-type=master-count.",
        |o, text| o.config.etcd.server_count = Some(number(text)?).filter(|count| *count > 0).ok_or("give at least 1")?;
};

fn servers(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Server>, String> {
    urls.into_iter().map(|url| Server::parse(url.as_ref())).collect()
}

fn overrides(text: &str) -> Result<Vec<(String, String, Vec<Server>)>, String> {
    let read = |item: &String| {
        let parts = item.split_once('#').and_then(|(resource, urls)| Some((resource.split_once('/')?, urls)));
        let ((group, plural), urls) = parts.ok_or("give items such as /events#https://10.0.0.1:2379")?;
        Ok((group.trim().into(), plural.into(), servers(urls.split(';'))?))
    };
    list(text)?.iter().map(read).collect()
}

fn format(text: &str) -> Result<Format, &'static str> {
    match text {
        "" | "application/vnd.kubernetes.protobuf" => Ok(Format::Protobuf),
        "application/json" => Ok(Format::Json),
        "application/yaml" => Ok(Format::Yaml),
        _ => Err("give application/vnd.kubernetes.protobuf, application/json or application/yaml"),
    }
}

fn reconciler(text: &str) -> Result<Reconciler, &'static str> {
    match text {
        "lease" => Ok(Reconciler::Lease),
        "" | "master-count" => Ok(Reconciler::Count(1)),
        "none" => Ok(Reconciler::None),
        _ => Err("give lease, master-count or none"),
    }
}
