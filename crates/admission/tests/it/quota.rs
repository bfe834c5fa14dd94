//! A quota under writers that race.

use std::time::Duration;

use keelson_object::{Reason, Value, value};
use keelson_registry::{Registry, Request, WriteOptions};
use tokio::task::JoinSet;

use crate::cluster::Cluster;

const LIMIT: usize = 60;

async fn start() -> Cluster {
    let mut cluster = Cluster::start().await;
    for quota in ["first", "second"] {
        let status = format!(
            "{{status: {{hard: {{configmaps: {LIMIT}, resourcequotas: 9}}, used: {{configmaps: 0, resourcequotas: 0}}}}}}"
        );
        cluster.send(&format!("admin post resourcequotas/{quota} {{}}")).await.unwrap();
        cluster.send(&format!("admin patch resourcequotas/{quota}/status {status}")).await.unwrap();
    }
    cluster
}

/// Gives the reason of a refusal, and how often the write was tried.
async fn create(registry: Registry, name: String) -> (Option<Reason>, usize) {
    let request = Request::internal(registry.objects().catalog().require("", "configmaps").unwrap(), "a", "");
    // Each try warns of the repeated owner.
    let owner = value!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"});
    let object = value!({"metadata": {"name": name, "ownerReferences": [&owner, &owner]}});
    let outcome = registry.create(&request, object, &WriteOptions::default()).await;
    (outcome.err().map(|status| status.reason), request.warnings.take().len())
}

#[track_caller]
fn assert_usage_is_true(cluster: &Cluster) -> usize {
    let stored = keelson_registry::Lookup::new(cluster.registry.objects(), "", "configmaps").all().count();
    for quota in ["resourcequotas/first", "resourcequotas/second"] {
        let quota = cluster.stored(&cluster.route(quota));
        assert_eq!(quota.at(["status", "used", "configmaps"]), Some(&Value::from(stored.to_string())));
    }
    stored
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn it_is_exact_and_nobody_retries() {
    let cluster = start().await;
    // Every name is taken twice, and the loser must not be charged.
    let writers = (0..4 * LIMIT).map(|number| create(cluster.registry.clone(), format!("n{}", number / 2)));
    let outcomes = writers.collect::<JoinSet<_>>().join_all().await;

    assert_eq!(assert_usage_is_true(&cluster), LIMIT);
    assert_eq!(outcomes.iter().filter(|(refusal, _)| refusal.is_none()).count(), LIMIT);
    for (refusal, tries) in outcomes {
        assert!(matches!(refusal, None | Some(Reason::Forbidden | Reason::AlreadyExists)), "{refusal:?}");
        assert_eq!(tries, 1);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn it_is_exact_when_clients_hang_up_and_the_quota_changes() {
    let mut cluster = start().await;
    let mut writers = JoinSet::new();
    for number in 0..4 * LIMIT {
        let mut write = Box::pin(create(cluster.registry.clone(), format!("n{number}")));
        // A third are dropped at their first wait: for their turn, or for their commit.
        writers.spawn(async move {
            if number % 3 == 0 {
                tokio::select! { biased; _ = &mut write => {}, () = async {} => {} }
            } else {
                tokio::time::timeout(Duration::from_secs(60), write).await.unwrap();
            }
        });
        if number % 8 == 0 {
            // It may lose its own race.
            _ = cluster
                .send(&format!(
                    "admin patch resourcequotas/second {{metadata: {{labels: {{a: n{number}}}}}}}"
                ))
                .await;
        }
    }
    writers.join_all().await;
    assert_eq!(assert_usage_is_true(&cluster), LIMIT);
}

#[tokio::test]
async fn a_quota_that_counts_quotas_can_be_created_again() {
    let refusal = start().await.send("admin post resourcequotas/first {}").await.unwrap_err();
    assert_eq!(refusal.reason, Reason::AlreadyExists);
}
