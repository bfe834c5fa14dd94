//! What a test server costs: `cargo bench -p keelson --bench start [-- FOLDER]`. Linux only.
//!
//! A folder of manifests takes the place of the hundred CRDs that are made here.

use std::error::Error;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use keelson::{TestServer, TestServerBuilder};
use serde_json::{Map, Value, json};
use tower_service::Service;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const ROUNDS: usize = if cfg!(debug_assertions) { 20 } else { 200 };
const DEFINITIONS: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let began = Instant::now();
    let first = TestServer::start()?;
    println!("the first server of a process: ready in {:.1?}", began.elapsed());
    drop(first);

    measure_memory("empty", &TestServer::builder()).await?;
    measure_time("empty", &TestServer::builder()).await?;

    let manifests = match std::env::args().skip(1).find(|argument| argument != "--bench") {
        Some(folder) => TestServer::builder().apply(folder),
        None => (0..DEFINITIONS).fold(TestServer::builder(), |all, n| all.apply_object(&definition(n))),
    };
    let began = Instant::now();
    let prepared = manifests.start()?;
    let took = began.elapsed();
    let json = get(&prepared, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions").await?;
    let count = serde_json::from_slice::<Value>(&json)?["items"].as_array().map_or(0, Vec::len);
    println!("applying {count} CRDs, {:.1} MB of JSON: ready in {took:.1?}", json.len() as f64 / 1e6);

    let snapshot = prepared.snapshot();
    measure_time("from their snapshot", &snapshot.builder()).await?;
    let file = tempfile::NamedTempFile::new()?;
    snapshot.save(&file)?;
    measure_time("from its file", &TestServer::builder().snapshot_file(&file)).await
}

/// A server counts as ready once it has answered.
async fn ready(builder: &TestServerBuilder) -> Outcome<TestServer> {
    let server = builder.clone().start()?;
    get(&server, "/api/v1/namespaces").await?;
    Ok(server)
}

async fn get(server: &TestServer, path: &str) -> Outcome<Bytes> {
    let response = server.service().call(http::Request::get(path).body(Empty::<Bytes>::new())?).await?;
    if !response.status().is_success() {
        return Err(format!("{path}: {}", response.status()).into());
    }
    Ok(response.into_body().collect().await?.to_bytes())
}

async fn measure_time(name: &str, builder: &TestServerBuilder) -> Outcome {
    let (mut starts, mut drops, cpu_before) = (Vec::new(), Vec::new(), cpu_time()?);
    for _ in 0..ROUNDS {
        let began = Instant::now();
        let server = ready(builder).await?;
        starts.push(began.elapsed());
        let began = Instant::now();
        drop(server);
        drops.push(began.elapsed());
    }
    let cpu = (cpu_time()? - cpu_before) / ROUNDS as u32;
    starts.sort();
    drops.sort();
    let [least, median, p90] = [0, ROUNDS / 2, ROUNDS * 9 / 10].map(|rank| starts[rank]);
    println!(
        "{name}: ready in {median:.1?} (least {least:.1?}, p90 {p90:.1?}), dropped in {:.1?}, {cpu:.1?} of CPU for both",
        drops[ROUNDS / 2]
    );
    Ok(())
}

async fn measure_memory(name: &str, builder: &TestServerBuilder) -> Outcome {
    let (mut servers, before) = (Vec::new(), resident_kib()?);
    for _ in 0..ROUNDS / 2 {
        servers.push(ready(builder).await?);
    }
    let each = (resident_kib()? - before) / 1024.0 / servers.len() as f64;
    println!("{name}: {each:.2} MiB resident for each of {} more", servers.len());
    Ok(())
}

fn resident_kib() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// Of all threads, those that have ended too.
fn cpu_time() -> Outcome<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(") ").ok_or("no CPU time")?.1.split(' ');
    Ok(TICK * fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

/// Of the size that operators ship, about 80 kB, with prose, defaults, patterns and rules. Ten share a group.
fn definition(number: usize) -> Value {
    let (group, plural) = (format!("group{}.example.com", number / 10), format!("kind{number}s"));
    let schema =
        json!({"type": "object", "properties": {"spec": section(number, 3), "status": section(number, 1)}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": format!("Kind{number}")},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn section(number: usize, depth: usize) -> Value {
    let description =
        format!("One of the settings of kind {number}, explained at the usual length. ").repeat(3);
    let mut properties = Map::from_iter([
        (
            "name".into(),
            json!({"type": "string", "maxLength": 63, "pattern": "^[a-z]+$", "description": description}),
        ),
        ("mode".into(), json!({"type": "string", "enum": ["Fast", "Safe"], "description": description})),
        (format!("replicas{number}"), json!({"type": "integer", "default": 1, "description": description})),
    ]);
    if depth == 0 {
        return json!({"type": "object", "description": description, "properties": properties});
    }
    properties.extend((0..4).map(|part| (format!("part{part}"), section(number, depth - 1))));
    let rules = json!([{"rule": "!has(self.mode) || has(self.name)"}]);
    json!({"type": "object", "properties": properties, "x-kubernetes-validations": rules})
}
