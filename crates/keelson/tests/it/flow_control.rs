//! Priority and fairness, and the plain limits. A request is held in its seat by a body that never comes.

use std::time::Duration;

use keelson_object::{Value, value};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::harness::frames::{self, Frames};
use crate::harness::{Answer, CONFIG_MAPS, Cluster, Protocol, config_map, soon, text};
use crate::metrics::{await_sample, sample};

const FLOW_CONTROL: &str = "/apis/flowcontrol.apiserver.k8s.io/v1";
const SMALL: [&str; 2] = ["--max-requests-inflight=1", "--max-mutating-requests-inflight=1"];
const EXECUTING: &str = "apiserver_flowcontrol_current_executing_requests flow_schema=tight";
const WAITING: &str = "apiserver_flowcontrol_current_inqueue_requests flow_schema=tight";

/// Everyone may do anything.
async fn open_cluster(flags: &[&str]) -> Cluster {
    let cluster = Cluster::start(flags).await;
    let binding = value!({
        "metadata": {"name": "everyone"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
    });
    cluster.admin.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).await;
    cluster
}

/// Puts all but the administrator in the level `tight`, which has one seat. Gives the schema.
async fn tighten(cluster: &Cluster, response: Value) -> Value {
    let limited =
        value!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": response});
    let level = value!({"metadata": {"name": "tight"}, "spec": {"type": "Limited", "limited": limited}});
    cluster.admin.create(&format!("{FLOW_CONTROL}/prioritylevelconfigurations"), &level).await;
    let rule = value!({
        "subjects": [{"kind": "Group", "group": {"name": "system:authenticated"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
    });
    let spec = value!({
        "matchingPrecedence": 50, "priorityLevelConfiguration": {"name": "tight"},
        "distinguisherMethod": {"type": "ByUser"}, "rules": [rule],
    });
    cluster
        .admin
        .create(
            &format!("{FLOW_CONTROL}/flowschemas"),
            &value!({"metadata": {"name": "tight"}, "spec": spec}),
        )
        .await
}

fn queuing(length: i64) -> Value {
    value!({"type": "Queue", "queuing": {"queues": 1_000_000, "handSize": 1, "queueLengthLimit": length}})
}

async fn get_as(cluster: &Cluster, user: &str, path: &str) -> Answer {
    cluster.admin.get(path).header("impersonate-user", user).send().await
}

/// A create whose body is still to come.
struct Stalled(TlsStream<TcpStream>);

impl Stalled {
    const BODY: &str = r#"{"metadata":{"generateName":"stalled-"}}"#;

    async fn begin(cluster: &Cluster, user: &str) -> Self {
        let mut stream = cluster.endpoint.open(Protocol::Http1).await.unwrap();
        let length = Self::BODY.len();
        let head = format!(
            "POST {CONFIG_MAPS} HTTP/1.1\r\nImpersonate-User: {user}\r\nContent-Length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
        Self(stream)
    }

    async fn finish(mut self) {
        self.0.write_all(Self::BODY.as_bytes()).await.unwrap();
        self.0.flush().await.unwrap();
        let mut line = [0; 12];
        soon(self.0.read_exact(&mut line)).await.unwrap();
        assert_eq!(str::from_utf8(&line), Ok("HTTP/1.1 201"));
    }
}

async fn dump(cluster: &Cluster, name: &str) -> Vec<Vec<String>> {
    let answer =
        cluster.admin.get(&format!("/debug/api_priority_and_fairness/{name}")).send().await.expect(200);
    let rows = str::from_utf8(&answer.body).unwrap().lines().filter(|line| line.starts_with("tight,"));
    rows.map(|line| line.split(',').map(|cell| cell.trim().to_owned()).collect()).collect()
}

#[tokio::test]
async fn a_level_that_rejects_does_so_only_while_it_is_full() {
    let cluster = open_cluster(&SMALL).await;
    let schema = tighten(&cluster, value!({"type": "Reject"})).await;
    let stalled = Stalled::begin(&cluster, "ann").await;
    await_sample(&cluster, EXECUTING, 1.0).await;

    let refused = get_as(&cluster, "bob", CONFIG_MAPS).await.expect(429);
    assert_eq!(refused.header("retry-after"), "1");
    assert_eq!(refused.header("x-kubernetes-pf-flowschema-uid"), text(&schema, "metadata.uid"));
    for counted in [
        "apiserver_flowcontrol_rejected_requests_total flow_schema=tight reason=concurrency-limit",
        "apiserver_request_total code=429 verb=LIST resource=configmaps scope=namespace",
        "apiserver_request_terminations_total code=429",
    ] {
        assert_eq!(sample(&cluster, counted).await, 1.0, "{counted}");
    }
    // Another level, the administrator and a Pod's log need no seat of this one.
    get_as(&cluster, "bob", "/version").await.expect(200);
    cluster.admin.get(CONFIG_MAPS).send().await.expect(200);
    get_as(&cluster, "bob", "/api/v1/namespaces/default/pods/none/log").await.expect(404);

    stalled.finish().await;
    get_as(&cluster, "bob", CONFIG_MAPS).await.expect(200);
}

#[tokio::test]
async fn a_full_queue_refuses_its_own_flow_and_not_another() {
    let cluster = open_cluster(&SMALL).await;
    tighten(&cluster, queuing(2)).await;
    let first = Stalled::begin(&cluster, "ann").await;
    await_sample(&cluster, EXECUTING, 1.0).await;
    let queued = [Stalled::begin(&cluster, "ann").await, Stalled::begin(&cluster, "ann").await];
    await_sample(&cluster, WAITING, 2.0).await;
    get_as(&cluster, "ann", CONFIG_MAPS).await.expect(429);

    // Ann's waiting requests would keep the seat for ever, so Bob's answer shows that he went first.
    let (answer, ()) = tokio::join!(get_as(&cluster, "bob,\tby", CONFIG_MAPS), async {
        await_sample(&cluster, WAITING, 3.0).await;
        assert_eq!(
            dump(&cluster, "dump_priority_levels").await[0][1..8],
            ["2", "false", "false", "3", "1", "1", "1"]
        );
        let requests = dump(&cluster, "dump_requests?includeRequestDetails=1").await;
        assert_eq!(requests[3][10..14], [r"bob\u{2c}\tby", "list", CONFIG_MAPS, "default"]);
        assert_eq!(dump(&cluster, "dump_queues").await.iter().filter(|row| row[2] != "0").count(), 2);
        tokio::time::sleep(Duration::from_millis(5)).await;
        first.finish().await;
    });
    answer.expect(200);
    futures_util::future::join_all(queued.map(Stalled::finish)).await;
}

#[tokio::test]
async fn a_wait_ends_with_its_time_or_its_client() {
    let cluster = open_cluster(&SMALL).await;
    tighten(&cluster, queuing(5)).await;
    let stalled = Stalled::begin(&cluster, "ann").await;
    await_sample(&cluster, EXECUTING, 1.0).await;

    get_as(&cluster, "bob", &format!("{CONFIG_MAPS}?timeout=40ms")).await.expect(429);
    tokio::select! {
        _ = get_as(&cluster, "bob", CONFIG_MAPS) => panic!("there was no seat"),
        () = await_sample(&cluster, WAITING, 1.0) => {}
    }
    for reason in ["time-out", "cancelled"] {
        await_sample(
            &cluster,
            &format!("apiserver_flowcontrol_rejected_requests_total reason={reason}"),
            1.0,
        )
        .await;
    }
    drop(stalled);
    await_sample(&cluster, EXECUTING, 0.0).await;
}

#[tokio::test]
async fn those_who_wait_outlive_their_level() {
    let cluster = open_cluster(&SMALL).await;
    tighten(&cluster, queuing(5)).await;
    let stalled = Stalled::begin(&cluster, "ann").await;
    await_sample(&cluster, EXECUTING, 1.0).await;
    let (answer, ()) = tokio::join!(get_as(&cluster, "bob", CONFIG_MAPS), async {
        await_sample(&cluster, WAITING, 1.0).await;
        cluster
            .admin
            .request("DELETE", &format!("{FLOW_CONTROL}/prioritylevelconfigurations/tight"))
            .send()
            .await
            .expect(200);
        get_as(&cluster, "eve", CONFIG_MAPS).await.expect(200);
        assert_eq!(dump(&cluster, "dump_priority_levels").await[0][3], "true");
        stalled.finish().await;
    });
    answer.expect(200);
}

#[tokio::test]
async fn a_list_holds_its_seats_until_it_is_sent_and_a_watch_only_for_its_list() {
    const SEATS: &str = "apiserver_flowcontrol_current_executing_seats flow_schema=global-default";
    let cluster = open_cluster(&[]).await;
    // Far more than HTTP/2 lets a server send to a client that does not read.
    for index in 0..24 {
        cluster.admin.create(CONFIG_MAPS, &config_map(&format!("large-{index}"), &"x".repeat(300_000))).await;
    }
    let client = cluster.endpoint.connect(Protocol::Http2).await;
    let unread = client.get(CONFIG_MAPS).header("impersonate-user", "ann").begin().await.unwrap();
    assert_eq!(sample(&cluster, SEATS).await, 8.0);
    drop(unread);
    await_sample(&cluster, SEATS, 0.0).await;

    let client = cluster.endpoint.connect(Protocol::Http2).await;
    let mut watch =
        client.get(&format!("{CONFIG_MAPS}?watch=1")).header("impersonate-user", "ann").lines().await;
    assert_eq!(sample(&cluster, SEATS).await, 8.0);
    for _ in 0..24 {
        watch.next().await.unwrap();
    }
    await_sample(&cluster, SEATS, 0.0).await;
    assert_eq!(sample(&cluster, "apiserver_longrunning_requests verb=WATCH resource=configmaps").await, 1.0);
}

#[tokio::test]
async fn a_default_is_restored_until_it_is_taken_over() {
    let cluster = Cluster::start(&[]).await;
    let edit = async |name: &str, verdict: Option<&str>| {
        let annotations = value!({"apf.kubernetes.io/autoupdate-spec": verdict});
        let patch = value!({"metadata": {"annotations": annotations}, "spec": {"matchingPrecedence": 777}});
        let path = format!("{FLOW_CONTROL}/flowschemas/{name}");
        let call =
            cluster.admin.request("PATCH", &path).header("content-type", "application/merge-patch+json");
        let patched = call.body(keelson_object::json::to_vec(&patch)).send().await.expect(200).json();
        let since = text(&patched, "metadata.resourceVersion");
        let watch = format!("{FLOW_CONTROL}/flowschemas?watch=1&resourceVersion={since}");
        let event = cluster.admin.get(&watch).lines().await.next().await.unwrap();
        let verdict = event.at(["object", "metadata", "annotations", "apf.kubernetes.io/autoupdate-spec"]);
        value!([verdict.cloned(), event.at(["object", "spec", "matchingPrecedence"]).cloned()])
    };
    assert_eq!(edit("probes", Some("true")).await, value!(["true", 2]));
    assert_eq!(edit("system-nodes", None).await, value!(["false", 777]));
}

#[tokio::test]
async fn a_search_that_gives_way_misses_nothing() {
    let cluster = Cluster::start(&[]).await;
    for index in 0..90 {
        let labels = value!({"rare": (index % 40 == 5).to_string()});
        cluster
            .admin
            .create(CONFIG_MAPS, &value!({"metadata": {"name": format!("n{index:02}"), "labels": labels}}))
            .await;
    }
    // So many requirements that a turn ends after a dozen objects.
    let absent: String = (0..350).map(|index| format!(",!k{index}")).collect();
    let path = format!("{CONFIG_MAPS}?labelSelector=rare%3Dtrue{absent}");
    let page = async |more: &str| {
        let list = cluster.admin.get(&format!("{path}&limit=2{more}")).send().await.expect(200).json();
        let items = list.get("items").unwrap().as_list().unwrap();
        let names: Vec<_> = items.iter().map(|item| text(item, "metadata.name")).collect();
        (names.join(" "), text(&list, "metadata.continue").to_owned())
    };
    let (first, token) = page("").await;
    assert_eq!(first, "n05 n45");
    assert_eq!(page(&format!("&continue={token}")).await, ("n85".into(), String::new()));

    let mut watch = cluster.admin.get(&format!("{path}&watch=1")).lines().await;
    for name in ["n05", "n45", "n85"] {
        assert_eq!(text(&watch.next().await.unwrap(), "object.metadata.name"), name);
    }
}

#[tokio::test]
async fn without_fairness_reads_and_writes_have_a_limit_each() {
    let cluster = open_cluster(&[SMALL[0], SMALL[1], "--enable-priority-and-fairness=false"]).await;
    let stalled = Stalled::begin(&cluster, "ann").await;
    let write = async |user| {
        let call = cluster.admin.request("DELETE", &format!("{CONFIG_MAPS}/none"));
        call.header("impersonate-user", user).send().await
    };
    // Until Ann's request is in, Bob's may take the place, and so cannot be what shows that it is.
    soon(async {
        let is_in =
            "apiserver_flowcontrol_read_vs_write_current_requests_sum phase=executing request_kind=mutating";
        while sample(&cluster, is_in).await == sample(&cluster, is_in).await {}
    })
    .await;
    let refused = write("bob").await.expect(429);
    assert_eq!((refused.header("retry-after"), refused.header("x-kubernetes-pf-flowschema-uid")), ("1", ""));
    get_as(&cluster, "bob", CONFIG_MAPS).await.expect(200);
    cluster.admin.create(CONFIG_MAPS, &config_map("by-the-administrator", "")).await;
    stalled.finish().await;
    write("bob").await.expect(404);
}

#[tokio::test]
async fn queued_bodies_do_not_hold_up_the_others_on_their_connection() {
    let cluster = open_cluster(&SMALL).await;
    tighten(&cluster, queuing(10)).await;
    let stalled = Stalled::begin(&cluster, "ann").await;
    await_sample(&cluster, EXECUTING, 1.0).await;
    let padded = format!("{}{}", Stalled::BODY, " ".repeat(600_000));
    let queued = (0..8).map(|_| {
        cluster
            .admin
            .request("POST", CONFIG_MAPS)
            .header("impersonate-user", "bob")
            .body(padded.clone())
            .send()
    });
    let (answers, ()) = tokio::join!(futures_util::future::join_all(queued), async {
        await_sample(&cluster, WAITING, 8.0).await;
        cluster.admin.request("POST", CONFIG_MAPS).body(padded.clone()).send().await.expect(201);
        assert_eq!(sample(&cluster, WAITING).await, 8.0);
        stalled.finish().await;
    });
    assert!(answers.iter().all(|answer| answer.code == 201));
}

#[tokio::test]
async fn a_large_object_holds_its_seat_until_it_is_sent() {
    let cluster = open_cluster(&SMALL).await;
    tighten(&cluster, value!({"type": "Reject"})).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", &"x".repeat(1_000_000))).await;
    let path = format!("{CONFIG_MAPS}/a");
    let mut deaf = Frames::open(&cluster.endpoint, 0).await;
    assert!(deaf.send(&frames::head(1, "GET", &path, &[("impersonate-user", "ann")])).await);
    deaf.next_of(&[frames::HEADERS]).await.unwrap();
    get_as(&cluster, "bob", &path).await.expect(429);
    drop(deaf);
    await_sample(&cluster, EXECUTING, 0.0).await;
    let answer = get_as(&cluster, "bob", &path).await.expect(200);
    assert_eq!(answer.header("content-length"), answer.body.len().to_string());
}
