//! Watches, on each transport and in each encoding.

use bytes::Buf;
use futures_util::{SinkExt, StreamExt};
use http_body_util::BodyExt;
use keelson_object::protobuf::{self, Envelope, TypeMeta};
use keelson_object::{Value, json};
use tokio_tungstenite::tungstenite::{Bytes, Message};

use crate::harness::{CONFIG_MAPS, Cluster, Lines, PROTOBUF, Process, Protocol, config_map, soon, text};

const STREAMING_LIST: &str =
    "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

fn watch(query: &str) -> String {
    format!("{CONFIG_MAPS}?watch=1&{query}")
}

fn summary(event: &Value) -> String {
    format!("{} {} {}", text(event, "type"), text(event, "object.kind"), text(event, "object.metadata.name"))
}

async fn expect(events: &mut Lines, expected: &str) -> Value {
    let event = events.next().await.expect("the watch has ended");
    assert_eq!(summary(&event).trim_end(), expected);
    event
}

/// The frame that shows an object as a GET returns it.
async fn protobuf_frame(cluster: &Cluster, event_type: &str, name: &str) -> Bytes {
    let object = cluster.admin.get(&format!("{CONFIG_MAPS}/{name}")).header("accept", PROTOBUF).send().await;
    let (type_meta, mut frame) = (TypeMeta { api_version: "v1", kind: "ConfigMap" }, Vec::new());
    protobuf::watch_event(event_type, type_meta, Envelope::open(&object.body).unwrap().message, &mut frame);
    frame.into()
}

#[tokio::test]
async fn each_watcher_gets_the_same_change_in_its_own_form() {
    let cluster = Cluster::start(&[]).await;
    let admin = &cluster.admin;
    let old_client = cluster.endpoint.connect(Protocol::Http1).await;
    let shaped = |kind| format!("application/json;as={kind};g=meta.k8s.io;v=v1");
    let mut watchers = Vec::new();
    for (client, accept, kind) in [
        (admin, "application/json".into(), "ConfigMap"),
        (&old_client, "*/*".into(), "ConfigMap"),
        (admin, shaped("PartialObjectMetadata"), "PartialObjectMetadata"),
    ] {
        watchers.push((client.get(&watch("")).header("accept", &accept).lines().await, kind));
    }
    let mut tables = admin.get(&watch("")).header("accept", &shaped("Table")).lines().await;
    let mut binary = admin.get(&watch("")).header("accept", PROTOBUF).begin().await.unwrap();
    assert_eq!(binary.headers()["content-type"], format!("{PROTOBUF};stream=watch"));

    admin.create(CONFIG_MAPS, &config_map("a", "")).await;
    let frame = soon(binary.frame()).await.unwrap().unwrap().into_data().unwrap();
    assert_eq!(frame, protobuf_frame(&cluster, "ADDED", "a").await);
    admin.request("DELETE", &format!("{CONFIG_MAPS}/a")).send().await.expect(200);

    for (events, kind) in &mut watchers {
        expect(events, &format!("ADDED {kind} a")).await;
        expect(events, &format!("DELETED {kind} a")).await;
    }
    let has_columns =
        |event: Value| event.at(["object", "columnDefinitions"]).and_then(Value::as_list).is_some();
    assert!(has_columns(expect(&mut tables, "ADDED Table").await));
    assert!(!has_columns(expect(&mut tables, "DELETED Table").await));
}

#[tokio::test]
async fn a_streaming_list_marks_its_end_and_a_timeout_leaves_a_bookmark() {
    let cluster = Cluster::start(&[]).await;
    let listed = cluster.admin.create(CONFIG_MAPS, &config_map("a", "")).await;
    let mut events = cluster.admin.get(&watch(&format!("{STREAMING_LIST}&timeoutSeconds=2"))).lines().await;
    let elsewhere =
        cluster.admin.create("/api/v1/namespaces/kube-public/configmaps", &config_map("b", "")).await;

    expect(&mut events, "ADDED ConfigMap a").await;
    for (object, ends_list) in [(listed, true), (elsewhere, false)] {
        let bookmark = expect(&mut events, "BOOKMARK ConfigMap").await;
        assert_eq!(
            text(&bookmark, "object.metadata.resourceVersion"),
            text(&object, "metadata.resourceVersion")
        );
        let mark = bookmark.at(["object", "metadata", "annotations", "k8s.io/initial-events-end"]);
        assert_eq!(mark.is_some(), ends_list);
    }
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn websockets_carry_one_event_in_each_message() {
    let cluster = Cluster::start(&[]).await;
    for name in ["a", "b"] {
        cluster.admin.create(CONFIG_MAPS, &config_map(name, "")).await;
    }
    let open = async |accept: &str| {
        let headers = [("accept", accept), ("sec-websocket-protocol", "base64.binary.k8s.io")];
        cluster.endpoint.websocket(&watch(""), &headers).await
    };
    let (mut textual, mut binary) = (open("*/*").await, open(PROTOBUF).await);
    for name in ["a", "b"] {
        let Some(Ok(Message::Text(event))) = soon(textual.next()).await else { panic!("no text") };
        assert_eq!(summary(&json::parse(event.as_bytes()).unwrap()), format!("ADDED ConfigMap {name}"));
        let mut frame = protobuf_frame(&cluster, "ADDED", name).await;
        frame.advance(4);
        assert_eq!(soon(binary.next()).await.unwrap().unwrap(), Message::Binary(frame));
    }

    textual.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(soon(textual.next()).await.unwrap().unwrap(), Message::Pong("there?".into()));
    drop(cluster.local);
    assert!(soon(textual.next()).await.unwrap().unwrap().is_close());
}

#[tokio::test]
async fn a_long_message_from_the_client_ends_a_watch() {
    let cluster = Cluster::start(&[]).await;
    let mut socket = cluster.endpoint.websocket("/api/v1/nodes?watch=1", &[]).await;
    socket.send(Message::binary(vec![0; 4096])).await.unwrap();
    socket.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(soon(socket.next()).await.unwrap().unwrap(), Message::Pong("there?".into()));
    socket.send(Message::binary(vec![0; 4097])).await.unwrap();
    assert!(matches!(soon(socket.next()).await, None | Some(Err(_) | Ok(Message::Close(_)))));
}

#[tokio::test]
async fn what_is_older_than_the_history_is_gone() {
    let directory = tempfile::tempdir().unwrap();
    let server = Process::up(directory.path());
    let admin = server.endpoint.connect(Protocol::Http2).await;
    let first = admin.create(CONFIG_MAPS, &config_map("a", "")).await;
    admin.create(CONFIG_MAPS, &config_map("b", "")).await;
    let page = admin.get(&format!("{CONFIG_MAPS}?limit=1")).send().await.json();
    admin.create(CONFIG_MAPS, &config_map("c", "")).await;

    // History does not outlive the process.
    drop(server);
    let server = Process::up(directory.path());
    let admin = server.endpoint.connect(Protocol::Http2).await;
    let since = format!("resourceVersion={}", text(&first, "metadata.resourceVersion"));
    let mut events = admin.get(&watch(&since)).lines().await;
    let error = expect(&mut events, "ERROR Status").await;
    assert_eq!((error.at(["object", "code"]), text(&error, "object.reason")), (Some(&410.into()), "Expired"));
    assert_eq!(events.next().await, None);
    admin
        .get(&format!("{CONFIG_MAPS}?continue={}", text(&page, "metadata.continue")))
        .send()
        .await
        .expect(410);
}

#[tokio::test]
async fn initial_events_that_are_not_read_in_time_are_broken_off() {
    let cluster = Cluster::start(&["--request-timeout=2s"]).await;
    // Well over what HTTP/2's windows and the server's buffers take in.
    for number in 0..120 {
        cluster.admin.create(CONFIG_MAPS, &config_map(&format!("map-{number}"), &"x".repeat(100_000))).await;
    }
    let response = cluster.admin.get(&watch("")).header("accept", PROTOBUF).begin().await.unwrap();
    assert_eq!(response.status(), 200);
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(soon(response.collect()).await.is_err());
}
