//! The checks behind `/livez` and `/readyz`.

use keelson_registry::Objects;
use keelson_server::Check;
use tokio_util::sync::CancellationToken;

pub(crate) fn checks(objects: &Objects, leaving: &CancellationToken) -> Vec<Check> {
    let (objects, leaving) = (objects.clone(), leaving.clone());
    let store = move || objects.store().health().map_err(|error| error.to_string());
    let shutdown =
        move || if leaving.is_cancelled() { Err("the server is shutting down".into()) } else { Ok(()) };
    vec![
        Check { name: "ping", is_for_readiness: false, run: Box::new(|| Ok(())) },
        // Probes know the store's check by this name, as in `/livez?exclude=etcd`.
        Check { name: "etcd", is_for_readiness: false, run: Box::new(store) },
        Check { name: "shutdown", is_for_readiness: true, run: Box::new(shutdown) },
    ]
}
