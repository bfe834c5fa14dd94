//! A server on a data directory that an earlier keelson wrote, and on one that has no room.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use flate2::read::GzDecoder;

use crate::harness::{CONFIG_MAPS, Process, Protocol, config_map, text};

/// Each folder in `tests/formats` was written by the first keelson of its format, and never changes.
#[tokio::test]
async fn a_directory_of_each_format_is_served_and_continued() {
    let changed = format!("{CONFIG_MAPS}/changed");
    let objects = [
        (&*format!("{CONFIG_MAPS}/checkpointed"), "data.text", "old", "188"),
        ("/apis/example.com/v1/namespaces/default/notes/custom", "text", "old", "191"),
        (&changed, "data.text", "new", "205"),
        (&format!("{CONFIG_MAPS}/logged"), "data.text", "new", "207"),
    ];
    for format in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").read_dir().unwrap() {
        let root = tempfile::tempdir().unwrap();
        let data = root.path().join("data");
        fs::create_dir(&data).unwrap();
        for packed in format.unwrap().path().read_dir().unwrap() {
            let packed = packed.unwrap().path();
            let mut file = File::create(data.join(packed.file_stem().unwrap())).unwrap();
            std::io::copy(&mut GzDecoder::new(File::open(packed).unwrap()), &mut file).unwrap();
        }
        for (name, earlier) in [("first", "logged"), ("second", "first")] {
            let server = Process::up(root.path());
            let client = server.endpoint.connect(Protocol::Http2).await;
            for (path, field, value, version) in objects {
                let object = client.get(path).send().await.expect(200).json();
                assert_eq!(
                    (text(&object, field), text(&object, "metadata.resourceVersion")),
                    (value, version)
                );
            }
            client.get(&format!("{CONFIG_MAPS}/deleted")).send().await.expect(404);
            client.get(&format!("{CONFIG_MAPS}/{earlier}")).send().await.expect(200);
            client.create(CONFIG_MAPS, &config_map(name, "")).await;
        }
    }
}

#[tokio::test]
async fn a_server_whose_log_cannot_grow_refuses_writes_and_serves_reads() {
    let root = tempfile::tempdir().unwrap();
    let noise: String =
        (0..60_000).map(|number| format!("{:016x}", RandomState::new().hash_one(number))).collect();
    let large = keelson_object::json::to_vec(&config_map("large", &noise));
    // Shells count in 512 bytes or in 1,024.
    for (setup, code) in [("trap '' XFSZ && ulimit -f 600", 500), ("true", 201)] {
        let server = Process::up_after(setup, root.path());
        let client = server.endpoint.connect(Protocol::Http2).await;
        let answer = client.request("POST", CONFIG_MAPS).body(large.clone()).send().await.expect(code).json();
        if code == 500 {
            assert!(text(&answer, "message").contains("is full"), "{answer:?}");
            client.get(&format!("{CONFIG_MAPS}/large")).send().await.expect(404);
            client.get("/readyz").send().await.expect(200);
            client.create(CONFIG_MAPS, &config_map("small", "")).await;
        }
        client.get(&format!("{CONFIG_MAPS}/small")).send().await.expect(200);
    }
}
