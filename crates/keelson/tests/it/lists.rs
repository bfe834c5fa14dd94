//! Lists of every length are the same in every encoding and shape.

use std::io::Read;
use std::time::Duration;

use http_body_util::BodyExt;
use keelson::{Config, LocalCluster};
use keelson_object::protobuf::{self, Envelope};
use keelson_object::{Value, json, value, yaml};
use keelson_types::schema_of;

use crate::harness::{CONFIG_MAPS, Client, Cluster, Endpoint, PROTOBUF, Protocol, config_map, text};

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";
const TABLE: &str = ";as=Table;g=meta.k8s.io;v=v1";
const METADATA: &str = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// The list's items, and whether they were streamed and compressed.
async fn fetch(client: &Client, accept: &str, encoding: &str) -> (Vec<Value>, bool, bool) {
    let call = client.get(&format!("{CONFIG_MAPS}?includeObject=Object"));
    let answer = call.header("accept", accept).header("accept-encoding", encoding).send().await.expect(200);
    let is_compressed = answer.header("content-encoding") == "gzip";
    let mut body = Vec::new();
    if is_compressed {
        flate2::read::GzDecoder::new(&answer.body[..]).read_to_end(&mut body).unwrap();
    } else {
        body.extend(&answer.body);
    }
    let list = match answer.header("content-type") {
        JSON => json::parse(&body).unwrap(),
        YAML => yaml::parse(&body).unwrap(),
        _ => {
            let Envelope { api_version, kind, message } = Envelope::open(&body).unwrap();
            protobuf::decode(message, schema_of(api_version, kind).unwrap()).unwrap()
        }
    };
    assert_ne!(text(&list, "metadata.resourceVersion"), "");
    let items = list.get("items").or(list.get("rows")).and_then(Value::as_list).unwrap_or_default();
    let items = items.iter().map(|item| item.get("object").unwrap_or(item).clone()).collect();
    (items, answer.header("content-length").is_empty(), is_compressed)
}

async fn check(client: &Client, names: &[String], content: &str) {
    let pretty = format!("{JSON};pretty=1");
    for format in [JSON, &pretty, YAML, PROTOBUF] {
        for shape in ["", TABLE, METADATA].into_iter().filter(|shape| (format, *shape) != (PROTOBUF, TABLE)) {
            for encoding in ["identity", "gzip"] {
                let case = format!("{format}{shape} as {encoding}");
                let (items, is_streamed, is_compressed) =
                    fetch(client, &format!("{format}{shape}"), encoding).await;
                assert_eq!(
                    items.iter().map(|item| text(item, "metadata.name")).collect::<Vec<_>>(),
                    names,
                    "{case}"
                );
                let content = if shape == METADATA { "" } else { content };
                assert!(items.iter().all(|item| text(item, "data.text") == content), "{case}");
                let is_large = names.len() * content.len() > 128 << 10;
                assert_eq!(
                    (is_streamed, is_compressed),
                    (is_large, is_large && encoding == "gzip"),
                    "{case}"
                );
            }
        }
    }
}

#[tokio::test]
async fn empty_short_and_long_lists() {
    let cluster = Cluster::start(&[]).await;
    let content = format!(" {}\n\n  ]\n}}\n\n", "é: x".repeat(8000));
    let mut names = Vec::new();
    for length in [0, 2, 9] {
        while names.len() < length {
            let name = format!("map-{}", names.len());
            cluster.admin.create(CONFIG_MAPS, &config_map(&name, &content)).await;
            names.push(name);
        }
        check(&cluster.admin, &names, &content).await;
    }
    let (items, ..) = fetch(&cluster.endpoint.connect(Protocol::Http1).await, JSON, "gzip").await;
    assert_eq!(items.len(), names.len());
}

#[tokio::test]
async fn an_indented_list_reads_as_one_document() {
    let cluster = Cluster::start(&[]).await;
    for query in ["", "&labelSelector=none"] {
        let path = |pretty| format!("/api/v1/namespaces?pretty={pretty}{query}");
        let mut expected = Vec::new();
        json::pretty(&cluster.admin.get(&path(false)).send().await.body, &mut expected);
        expected.push(b'\n');
        assert_eq!(cluster.admin.get(&path(true)).send().await.body, expected);
    }
}

#[tokio::test]
async fn a_list_that_is_not_read_in_time_is_broken_off() {
    let cluster = Cluster::start(&[]).await;
    // Well over what HTTP/2's windows and the server's buffers take in.
    for number in 0..12 {
        cluster
            .admin
            .create(CONFIG_MAPS, &config_map(&format!("map-{number}"), &"x".repeat(1_000_000)))
            .await;
    }
    let call = cluster.admin.get(&format!("{CONFIG_MAPS}?timeout=200ms")).header("accept", PROTOBUF);
    let response = call.begin().await.unwrap();
    assert_eq!(response.status(), 200);
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(response.collect().await.is_err());
    cluster.admin.get("/livez").send().await.expect(200);
}

#[tokio::test]
async fn objects_with_managed_fields_in_common_keep_their_own_through_a_restart() {
    let (directory, mut created) = (tempfile::tempdir().unwrap(), Vec::new());
    for is_first_run in [true, false] {
        let config = Config::from_flags(["--secure-port=0"]).unwrap();
        let local = LocalCluster::start(directory.path(), config).await.unwrap();
        let admin = Endpoint::from_kubeconfig(local.kubeconfig()).connect(Protocol::Http2).await;
        for (name, keys) in [("a", 40), ("b", 40), ("c", 41)].into_iter().filter(|_| is_first_run) {
            let owner =
                value!({"apiVersion": "other.example/v1", "kind": "Owner", "name": name, "uid": name});
            let data = Value::Map((0..keys).map(|key| (format!("setting-{key}"), name)).collect());
            let metadata = value!({"name": name, "labels": {"name": name}, "ownerReferences": [owner]});
            let object = admin.create(CONFIG_MAPS, &value!({"metadata": metadata, "data": data})).await;
            let fields = object.at(["metadata", "managedFields"]).unwrap().to_string();
            assert!(fields.contains(&format!(r#"\"uid\":\"{name}\""#)), "{fields}");
            assert_eq!(fields.matches("f:setting-").count(), keys);
            created.push(object);
        }
        let own = |object: &Value| {
            ["metadata", "data"].map(|part| json::parse(&json::to_vec(object.get(part).unwrap())).unwrap())
        };
        for format in [JSON, PROTOBUF] {
            let mut listed = fetch(&admin, format, "identity").await.0;
            listed.retain(|item| text(item, "metadata.name").len() == 1);
            assert_eq!(
                Vec::from_iter(listed.iter().map(own)),
                Vec::from_iter(created.iter().map(own)),
                "{format}"
            );
        }
        let selected = admin.get(&format!("{CONFIG_MAPS}?labelSelector=name=b")).send().await.json();
        let selected = selected.get("items").and_then(Value::as_list).unwrap();
        assert_eq!(Vec::from_iter(selected.iter().map(own)), [own(&created[1])]);
        drop(admin);
        local.shutdown().await;
    }
}
