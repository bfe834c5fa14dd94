//! What a server that has started says about itself. One that cannot start says only why.

use std::net::SocketAddr;

use keelson_insight::Retention;

use crate::Config;
use crate::config::Storage;

pub(crate) fn log(config: &Config, history: Option<&Retention>, address: SocketAddr) {
    tracing::info!(
        version = keelson_server::git_version(config.gates.release()),
        "keelson, a Kubernetes API server"
    );
    for notice in &config.notices {
        tracing::info!("{notice}");
    }
    match &config.storage {
        Some(Storage::Directory(directory)) => {
            tracing::info!(?directory, "objects are in the embedded store")
        }
        Some(Storage::Memory | Storage::Copy(_)) => {
            tracing::info!("objects are in memory, and last until the server stops")
        }
        None => tracing::info!(prefix = config.etcd.prefix, "objects are in etcd"),
    }
    if let Some(file) = &config.encryption.file {
        tracing::info!(?file, reloads = config.encryption.reloads, "encrypting at rest");
    }
    if let Some(Retention { age, bytes, directory }) = history {
        let directory = directory.clone().unwrap_or_else(std::env::temp_dir);
        tracing::info!(?age, bytes, ?directory, "keeping a history of changes");
    }

    let (authentication, admission) = (&config.authentication, &config.admission);
    let accounts = &authentication.service_accounts;
    tracing::info!(
        certificates = !authentication.client_ca_files.is_empty(),
        tokenFile = authentication.token_file.is_some(),
        bootstrapTokens = authentication.bootstrap_tokens,
        frontProxy = authentication.front_proxy.client_ca_file.is_some(),
        oidc = authentication.config_file.is_some() || !authentication.oidc.issuer_url.is_empty(),
        webhook = authentication.webhook.config_file.is_some(),
        "authenticating"
    );
    if let Some(issuer) = accounts.issuers.first() {
        tracing::info!(issuer, "accepting service account tokens");
    }
    match &config.authorization.config_file {
        Some(file) => tracing::info!(?file, "authorizing"),
        None => tracing::info!(modes = ?config.authorization.modes(), "authorizing"),
    }
    for (phase, names) in
        ["mutating", "validating"].into_iter().zip(admission.plugins(config.gates.release()))
    {
        tracing::info!(phase, plugins = names.join(","), "admitting");
    }
    let ports = format!("{}-{}", config.node_ports.start(), config.node_ports.end());
    tracing::info!(clusterIPs = ?config.service_ranges, nodePorts = ports, "allocating to Services");
    if let Some(address) = config.advertise_address {
        tracing::info!(%address, "advertising");
    }
    if let Some(controllers) = config.controllers.as_ref().filter(|names| !names.is_empty()) {
        tracing::info!(controllers = controllers.join(","), "keeping house");
    }
    if config.nodes > 0 {
        tracing::info!(nodes = config.nodes, "pretending to run Pods");
    }
    let certificate =
        config.serving.certificate.clone().unwrap_or_else(|| config.cert_dir.join("apiserver.crt"));
    tracing::info!(%address, ?certificate, http2 = !config.disable_http2, "serving HTTPS");
}
