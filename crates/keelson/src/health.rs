//! The checks behind `/livez` and `/readyz`.

use std::time::Duration;

use keelson_registry::Objects;
use keelson_server::Check;
use keelson_store::{Collection, Store};
use tokio_util::sync::CancellationToken;

use crate::etcd::{EtcdConfig, Server};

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
    // Probes know the store's checks by these names, as in `/livez?exclude=etcd`.
    let kinds = [("etcd", false, etcd.health_timeout), ("etcd-readiness", true, etcd.readiness_timeout)];
    let of_store = |number: Option<usize>, holding: Option<Collection>| {
        kinds.map(|(group, is_for_readiness, limit)| {
            let (store, holding) = (objects.store().clone(), holding.clone());
            let name = match number {
                Some(number) => format!("{}-{number}", group.replace("etcd", "etcd-override")),
                None => group.into(),
            };
            Check {
                name,
                group: Some(group),
                is_for_readiness,
                run: Box::new(move || Box::pin(probe(store.clone(), holding.clone(), limit))),
            }
        })
    };
    let shutdown =
        move || if leaving.is_cancelled() { Err("the server is shutting down".into()) } else { Ok(()) };
    let answered = |name, is_for_readiness| Check::new(name, is_for_readiness, || Ok(()));
    let mut checks = vec![
        answered("ping", false),
        // There is no buffer to get stuck: a line is written by the thread that makes it.
        answered("log", false),
    ];
    checks.extend(of_store(None, None));
    for (number, holding) in overridden(objects, etcd).into_iter().enumerate() {
        checks.extend(of_store(Some(number), holding));
    }
    checks.push(answered("informer-sync", true));
    checks.extend(STARTED.iter().map(|name| answered(name, false)));
    checks.push(Check::new("shutdown", true, shutdown));
    checks
}

/// A collection from each set of servers in `--etcd-servers-overrides`, in the order that numbers their checks.
fn overridden(objects: &Objects, etcd: &EtcdConfig) -> Vec<Option<Collection>> {
    let mut sets: Vec<(&[Server], Option<Collection>)> = Vec::new();
    for (group, plural, servers) in &etcd.overrides {
        let prefix = objects.catalog().resource(group, plural).and_then(|resource| resource.prefix());
        let collection = prefix.map(|it| objects.store().collection(it));
        let is_same =
            |known: &[Server]| known.len() == servers.len() && known.iter().all(|it| servers.contains(it));
        match sets.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, first)) => *first = first.take().or(collection),
            None => sets.push((servers.as_slice(), collection)),
        }
    }
    sets.into_iter().map(|(_, collection)| collection).collect()
}

/// On etcd this is a consistent read of the main cluster, or of the one that holds a collection. So it also
/// shows that the index is keeping up.
async fn probe(store: Store, holding: Option<Collection>, limit: Duration) -> Result<(), String> {
    let read = async {
        match &holding {
            _ if !store.is_shared() => store.health(),
            Some(collection) => store.barrier_for(collection).await,
            None => store.main_barrier(None).await,
        }
    };
    let read = tokio::time::timeout(limit, read).await;
    read.map_err(|_| format!("etcd has not answered within {limit:?}"))?.map_err(|error| error.to_string())
}
