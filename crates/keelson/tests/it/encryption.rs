//! Encryption at rest on the embedded store: what reaches the disk, rotation and reloading.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson::{Config, Error, LocalCluster};
use tempfile::TempDir;

use crate::harness::{CONFIG_MAPS, Client, Endpoint, Protocol, config_map, soon, text};

/// Nothing in it repeats, so compression leaves it as it is.
const CONFIDENTIAL: &str = "Qz7xK2wJ9vB4nM6hT1yR";

struct Site(TempDir);

impl Site {
    fn file(&self) -> PathBuf {
        self.0.path().join("encryption.yaml")
    }

    /// The providers of ConfigMaps: `identity`, or the name of a key.
    fn configure(&self, providers: &[&str]) {
        let provider = |name: &&str| match *name {
            "identity" => "identity: {}".into(),
            _ => format!(
                "aesgcm: {{keys: [{{name: {name}, secret: {}}}]}}",
                BASE64_STANDARD.encode(format!("{name:32}"))
            ),
        };
        let providers = providers.iter().map(provider).collect::<Vec<_>>().join(", ");
        let head = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration";
        fs::write(
            self.file(),
            format!("{head}\nresources: [{{resources: [configmaps], providers: [{providers}]}}]"),
        )
        .unwrap();
    }

    async fn start(&self, providers: &[&str]) -> Result<(LocalCluster, Client), Error> {
        let mut flags = vec!["--secure-port=0".to_owned(), "--controllers=".into()];
        if !providers.is_empty() {
            self.configure(providers);
            flags.push(format!("--encryption-provider-config={}", self.file().display()));
            flags.push("--encryption-provider-config-automatic-reload".into());
        }
        let cluster = LocalCluster::start(self.0.path().join("up"), Config::from_flags(flags)?).await?;
        let client = Endpoint::from_kubeconfig(cluster.kubeconfig()).connect(Protocol::Http2).await;
        Ok((cluster, client))
    }

    fn disk_has(&self, text: &str) -> bool {
        let files = fs::read_dir(self.0.path().join("up/data")).unwrap();
        let mut contents = files.map(|file| fs::read(file.unwrap().path()).unwrap());
        contents.any(|bytes| bytes.windows(text.len()).any(|part| part == text.as_bytes()))
    }
}

/// Writes every ConfigMap as it is, and counts those that were stored again.
async fn rewrite_all(client: &Client) -> usize {
    let (list, mut stored) = (client.get("/api/v1/configmaps").send().await.json(), 0);
    for item in list.get("items").unwrap().as_list().unwrap() {
        let (namespace, name) = (text(item, "metadata.namespace"), text(item, "metadata.name"));
        let patch = client.request("PATCH", &format!("/api/v1/namespaces/{namespace}/configmaps/{name}"));
        let patch = patch.header("content-type", "application/merge-patch+json").body("{}");
        let written = patch.send().await.expect(200).json();
        stored +=
            usize::from(text(&written, "metadata.resourceVersion") != text(item, "metadata.resourceVersion"));
    }
    stored
}

/// The outcome of the next reload is counted.
async fn reloads(client: &Client, status: &str, count: usize) {
    let line = format!("automatic_reloads_total{{status=\"{status}\"}} {count}\n");
    soon(async {
        while !String::from_utf8_lossy(&client.get("/metrics").send().await.expect(200).body).contains(&line)
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_plaintext_reaches_the_disk_or_a_backup_and_only_the_key_opens_it() {
    let site = Site(tempfile::tempdir().unwrap());
    let (cluster, client) = site.start(&["one"]).await.unwrap();
    let created = client.create(CONFIG_MAPS, &config_map("a", CONFIDENTIAL)).await;
    client.create(CONFIG_MAPS, &config_map("b", CONFIDENTIAL)).await;
    client.request("DELETE", &format!("{CONFIG_MAPS}/b")).send().await.expect(200);
    assert_eq!(rewrite_all(&client).await, 0);
    let backup = client.get("/keelson/backup").send().await.expect(200).body;
    let backup = String::from_utf8_lossy(&backup);
    assert!(backup.contains("k8s:enc:aesgcm:v1:one:") && !backup.contains(CONFIDENTIAL));
    cluster.shutdown().await;
    assert!(site.disk_has("k8s:enc:aesgcm:v1:one:") && !site.disk_has(CONFIDENTIAL));

    for (providers, why) in
        [(&[][..], "give the --encryption-provider-config"), (&["two"], "k8s:enc:aesgcm:v1:one:")]
    {
        let error = site.start(providers).await.err().unwrap().to_string();
        assert!(
            error.contains("cannot decrypt the stored object configmaps/") && error.contains(why),
            "{error}"
        );
    }
    let (_cluster, client) = site.start(&["two", "one"]).await.unwrap();
    assert_eq!(client.get(&format!("{CONFIG_MAPS}/a")).send().await.json(), created);
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_rotate_by_reloading_and_one_that_is_in_use_cannot_be_dropped() {
    let site = Site(tempfile::tempdir().unwrap());
    let (cluster, client) = site.start(&[]).await.unwrap();
    client.create(CONFIG_MAPS, &config_map("a", CONFIDENTIAL)).await;
    cluster.shutdown().await;
    assert!(site.disk_has(CONFIDENTIAL));
    assert!(site.start(&["one"]).await.err().unwrap().to_string().contains("add `identity: {}`"));

    let (cluster, client) = site.start(&["one", "identity"]).await.unwrap();
    client.get("/readyz/kms-providers").send().await.expect(200);
    assert!(rewrite_all(&client).await > 0);
    site.configure(&["two"]);
    reloads(&client, "failure", 1).await;
    assert_eq!(rewrite_all(&client).await, 0);

    site.configure(&["two", "one"]);
    reloads(&client, "success", 1).await;
    assert!(rewrite_all(&client).await > 0);
    site.configure(&["two"]);
    reloads(&client, "success", 2).await;
    assert_eq!(rewrite_all(&client).await, 0);
    cluster.shutdown().await;

    let (_cluster, client) = site.start(&["two"]).await.unwrap();
    assert_eq!(text(&client.get(&format!("{CONFIG_MAPS}/a")).send().await.json(), "data.text"), CONFIDENTIAL);
}

#[tokio::test]
async fn a_server_whose_kms_plugin_is_missing_is_alive_but_refuses_secrets() {
    let site = Site(tempfile::tempdir().unwrap());
    let kms = format!(
        "{{apiVersion: v2, name: p, timeout: 1ms, endpoint: 'unix://{}/socket'}}",
        site.0.path().display()
    );
    let resources = format!("[{{resources: [secrets], providers: [kms: {kms}, identity: {{}}]}}]");
    fs::write(site.file(), format!("{{apiVersion: v1, kind: EncryptionConfig, resources: {resources}}}"))
        .unwrap();
    let cluster =
        crate::harness::Cluster::start(&[&format!("--encryption-provider-config={}", site.file().display())])
            .await;
    for (path, code) in [("/livez", 200), ("/readyz", 500), ("/healthz/kms-providers", 500)] {
        cluster.admin.get(path).send().await.expect(code);
    }
    let post = cluster.admin.request("POST", "/api/v1/namespaces/default/secrets");
    let post = post.header("content-type", "application/json").body(r#"{"metadata": {"name": "a"}}"#);
    assert!(text(&post.send().await.expect(500).json(), "message").contains("no confirmed key"));
}
