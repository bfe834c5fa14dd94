//! Clients that leave in the middle of a write.

use std::collections::BTreeSet;

use keelson_object::{Value, value};

use super::*;
use crate::guards::{DEFINITIONS, definition};

const SERVICES: &str = "/api/v1/namespaces/default/services";
const EXECUTING: &str = "apiserver_flowcontrol_current_executing_requests flow_schema=exempt";

async fn items(cluster: &Cluster, path: &str) -> Vec<Value> {
    cluster.admin.get(path).send().await.json().get("items").and_then(Value::as_list).unwrap().to_vec()
}

/// What has come of each body would be a whole one. For a deletion, even nothing would.
#[tokio::test]
async fn a_body_that_is_cut_short_is_not_taken_for_the_whole() {
    let cluster = Cluster::start(&[]).await;
    let kept = cluster.admin.create(CONFIG_MAPS, &config_map("kept", "")).await;
    let begun = config_map("new", "").to_string();
    for (method, path, part) in
        [("POST", CONFIG_MAPS.into(), &*begun), ("DELETE", format!("{CONFIG_MAPS}/kept"), "")]
    {
        let chunk = if part.is_empty() { String::new() } else { format!("{:x}\r\n{part}\r\n", part.len()) };
        for rest in [
            format!("Content-Length: 999\r\n\r\n{part}"),
            format!("Transfer-Encoding: chunked\r\n\r\n{chunk}"),
        ] {
            let mut stream =
                having_sent(&cluster.endpoint, &format!("{method} {path} HTTP/1.1\r\n{rest}")).await;
            // The scrape is one of the two.
            await_sample(&cluster, EXECUTING, 2.0).await;
            stream.shutdown().await.unwrap();
            await_sample(&cluster, EXECUTING, 1.0).await;
        }
        for code in [Some(CANCEL), Some(NO_ERROR), None] {
            let mut client = Frames::open(&cluster.endpoint, 65_535).await;
            assert!(
                client
                    .send(&[head(1, method, &path, &[]), frame(DATA, 0, 1, part.as_bytes())].concat())
                    .await
            );
            await_sample(&cluster, EXECUTING, 2.0).await;
            match code {
                Some(code) => assert!(client.send(&reset(1, code)).await),
                None => drop(client),
            }
            await_sample(&cluster, EXECUTING, 1.0).await;
        }
    }
    let left = items(&cluster, CONFIG_MAPS).await;
    assert_eq!(left.iter().map(|it| it.get("metadata")).collect::<Vec<_>>(), [kept.get("metadata")]);
}

/// On disk, so that a commit takes long enough for a reset to come in the middle of it.
#[tokio::test]
async fn a_service_whose_client_leaves_has_all_its_parts_or_none() {
    const ROOM: usize = 13;
    let directory = tempfile::tempdir().unwrap();
    let flags = "--service-cluster-ip-range=10.96.0.0/28 --service-node-port-range=30000-30012";
    let server = Process::up_with("true", flags, directory.path());
    let admin = server.endpoint.connect(Protocol::Http2).await;
    let service =
        value!({"metadata": {"generateName": "a"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let (service, ours) =
        (service.to_string(), format!("{SERVICES}?fieldSelector=metadata.name!=kubernetes"));
    let mut client = Frames::open(&server.endpoint, 65_535).await;
    for (round, stream) in streams(120).enumerate() {
        let (method, path, body) =
            if round % 6 == 5 { ("DELETE", &*ours, "{}") } else { ("POST", SERVICES, &*service) };
        assert!(
            client
                .send(
                    &[head(stream, method, path, &[]), frame(DATA, END_STREAM, stream, body.as_bytes())]
                        .concat()
                )
                .await
        );
        for _ in 0..round % 5 {
            assert!(client.send(&frame(PING, 0, 0, &[0; 8])).await);
            client.next_of(&[PING]).await.unwrap();
        }
        assert!(client.send(&reset(stream, CANCEL)).await);
    }
    drop(client);

    // The range can be filled to its last address and port, and each address has its Service.
    let found = async |path: &str, field| -> BTreeSet<String> {
        let list = admin.get(path).send().await.json();
        list.get("items").and_then(Value::as_list).unwrap().iter().map(|it| text(it, field).into()).collect()
    };
    soon(async {
        loop {
            admin.request("POST", SERVICES).body(service.clone()).send().await;
            let addresses = found(SERVICES, "spec.clusterIP").await;
            let records = found("/apis/networking.k8s.io/v1/ipaddresses", "metadata.name").await;
            if addresses.len() == ROOM + 1 && addresses == records {
                break;
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_definition_whose_client_leaves_is_established_all_the_same() {
    let directory = tempfile::tempdir().unwrap();
    let server = Process::up(directory.path());
    let admin = server.endpoint.connect(Protocol::Http2).await;
    let mut changes = admin.get(&format!("{DEFINITIONS}?watch=1")).lines().await;
    let mut client = Frames::open(&server.endpoint, 65_535).await;
    let body = definition("Cluster", &value!({"type": "string"})).to_string();
    assert!(
        client
            .send(&[head(1, "POST", DEFINITIONS, &[]), frame(DATA, END_STREAM, 1, body.as_bytes())].concat())
            .await
    );
    let mut change = changes.next().await.unwrap();
    drop(client);
    while !change.to_string().contains("InitialNamesAccepted") {
        change = changes.next().await.unwrap();
    }
    admin.get("/apis/example.com/v1/widgets").send().await.expect(200);
}
