//! The checks behind `/livez` and `/readyz`.

use std::time::Duration;

use keelson_registry::Objects;
use keelson_server::Check;
use tokio_util::sync::CancellationToken;

use crate::etcd::EtcdConfig;

/// The steps of stock's start, by which probes and tests ask. Ours ends before the port answers.
const STARTED: &[&str] = &[
    "poststarthook/start-apiserver-admission-initializer",
    "poststarthook/generic-apiserver-start-informers",
    "poststarthook/priority-and-fairness-config-consumer",
    "poststarthook/priority-and-fairness-filter",
    "poststarthook/storage-object-count-tracker-hook",
    "poststarthook/start-apiextensions-informers",
    "poststarthook/start-apiextensions-controllers",
    "poststarthook/crd-informer-synced",
    "poststarthook/start-system-namespaces-controller",
    "poststarthook/start-cluster-authentication-info-controller",
    "poststarthook/start-kube-apiserver-identity-lease-controller",
    "poststarthook/start-kube-apiserver-identity-lease-garbage-collector",
    "poststarthook/start-legacy-token-tracking-controller",
    "poststarthook/start-service-ip-repair-controllers",
    "poststarthook/rbac/bootstrap-roles",
    "poststarthook/scheduling/bootstrap-system-priority-classes",
    "poststarthook/priority-and-fairness-config-producer",
    "poststarthook/bootstrap-controller",
    "poststarthook/start-kubernetes-service-cidr-controller",
    "poststarthook/aggregator-reload-proxy-client-cert",
    "poststarthook/start-kube-aggregator-informers",
    "poststarthook/apiservice-status-local-available-controller",
    "poststarthook/apiservice-status-remote-available-controller",
    "poststarthook/apiservice-registration-controller",
    "poststarthook/apiservice-discovery-controller",
    "poststarthook/kube-apiserver-autoregistration",
    "poststarthook/apiservice-openapi-controller",
    "poststarthook/apiservice-openapiv3-controller",
    "autoregister-completion",
];

pub(crate) fn checks(objects: &Objects, etcd: &EtcdConfig, leaving: &CancellationToken) -> Vec<Check> {
    let leaving = leaving.clone();
    let store = |name, is_for_readiness, limit| {
        let objects = objects.clone();
        Check { name, is_for_readiness, run: Box::new(move || Box::pin(probe(objects.clone(), limit))) }
    };
    let shutdown =
        move || if leaving.is_cancelled() { Err("the server is shutting down".into()) } else { Ok(()) };
    let answered = |name, is_for_readiness| Check::new(name, is_for_readiness, || Ok(()));
    let mut checks = vec![
        answered("ping", false),
        // There is no buffer to get stuck: a line is written by the thread that makes it.
        answered("log", false),
        // Probes know the store's check by this name, as in `/livez?exclude=etcd`.
        store("etcd", false, etcd.health_timeout),
        store("etcd-readiness", true, etcd.readiness_timeout),
        answered("informer-sync", true),
    ];
    checks.extend(STARTED.iter().map(|name| answered(name, false)));
    checks.push(Check::new("shutdown", true, shutdown));
    checks
}

/// On etcd this is a consistent read, so it also shows that the index is keeping up.
async fn probe(objects: Objects, limit: Duration) -> Result<(), String> {
    let read = tokio::time::timeout(limit, objects.store().barrier()).await;
    let read = read.map_err(|_| format!("etcd has not answered within {limit:?}"))?;
    read.and(objects.store().health()).map_err(|error| error.to_string())
}
