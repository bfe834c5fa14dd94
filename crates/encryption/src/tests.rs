//! The cipher as the store uses it, with a KMS plugin in this process.

use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Response};
use keelson_config::Files;
use keelson_metrics::Metrics;
use keelson_store::{Cipher, Key, Sealing, Unopened};
use parking_lot::Mutex;
use prost::Message;
use tempfile::TempDir;
use tokio::net::UnixListener;

use crate::algorithms::Secret;
use crate::kms::messages::*;
use crate::{Encryption, ResourceName};

const BUILT_IN: [(&str, &str); 4] =
    [("secrets", "secrets"), ("minions", "nodes"), ("events", "events"), ("deployments", "deployments.apps")];
const PLAIN: &[u8] = b"k8s\0a plain value, longer than one block";

struct Rig {
    encryption: Arc<Encryption>,
    sealing: Sealing,
}

async fn load(resources: &str) -> Result<Rig, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let head = "\u{feff}apiVersion: apiserver.config.k8s.io/v1\r\nkind: EncryptionConfiguration\r\n\r\n";
    fs::write(&file, format!("{head}resources: [{resources}]\r\n")).unwrap();
    let built_in = BUILT_IN.map(|(collection, name)| (collection, ResourceName::parse(name)));
    let started = Encryption::start(file.path(), &mut Files::default(), &built_in, &Metrics::default()).await;
    let encryption = Arc::new(started.map_err(|error| error.to_string())?);
    Ok(Rig { sealing: Sealing::new(Some(encryption.clone()), "registry/"), encryption })
}

async fn for_secrets(providers: &str) -> Rig {
    load(&format!("{{resources: [secrets], providers: [{providers}]}}")).await.unwrap()
}

fn keyed(algorithm: &str, name: &str, secret: &[u8]) -> String {
    format!("{{{algorithm}: {{keys: [{{name: {name}, secret: '{}'}}]}}}}", BASE64_STANDARD.encode(secret))
}

impl Rig {
    fn seal(&self, collection: &str) -> Result<Vec<u8>, String> {
        let sealed = self.sealing.seal(collection, &Key::new("n", "a"), PLAIN)?;
        Ok(sealed.map_or(PLAIN.into(), |(stored, _)| stored))
    }

    /// Whether it is stale.
    async fn open(&self, name: &str, stored: &[u8]) -> Result<bool, Unopened> {
        let opened = self.sealing.open("secrets", &Key::new("n", name), stored).await?;
        assert_eq!(&*opened.plain, PLAIN);
        Ok(opened.seal != self.encryption.current_seal("secrets"))
    }

    async fn probe(&self) -> Result<(), String> {
        self.encryption.rules().key_services[0].probe().await;
        self.encryption.health()
    }
}

#[tokio::test]
async fn each_algorithm_opens_what_it_sealed_and_survives_any_shortening() {
    let sizes =
        [("aescbc", 16), ("aescbc", 24), ("aescbc", 32), ("aesgcm", 16), ("aesgcm", 24), ("aesgcm", 32)];
    for (algorithm, size) in sizes.into_iter().chain([("secretbox", 32)]) {
        let rig = for_secrets(&keyed(algorithm, "k", &vec![7; size])).await;
        let stored = rig.seal("secrets").unwrap();
        assert!(stored.starts_with(format!("k8s:enc:{algorithm}:v1:k:").as_bytes()));
        assert!(!stored.windows(5).any(|part| part == b"plain") && stored != rig.seal("secrets").unwrap());
        assert!(!rig.open("a", &stored).await.unwrap());
        assert_eq!(rig.open("moved", &stored).await.is_err(), algorithm == "aesgcm");
        for length in 0..stored.len() {
            let opened = rig.sealing.open("secrets", &Key::new("n", "a"), &stored[..length]).await;
            assert!(!opened.is_ok_and(|opened| opened.plain == PLAIN));
        }
    }
}

#[tokio::test]
async fn any_provider_reads_and_all_but_the_first_are_stale() {
    let (old, new) = (keyed("aesgcm", "k", &[1; 32]), keyed("aesgcm", "k", &[2; 32]));
    let stored = for_secrets(&old).await.seal("secrets").unwrap();
    let rig = for_secrets(&format!("{new}, {{identity: {{}}}}, {old}")).await;
    assert!(rig.open("a", &stored).await.unwrap() && rig.open("a", PLAIN).await.unwrap());
    assert!(!rig.open("a", &rig.seal("secrets").unwrap()).await.unwrap());

    for (providers, stored, why) in [
        (&*new, &*stored, "does not open it"),
        (&new, PLAIN, "add `identity: {}`"),
        ("{identity: {}}", &stored, r#"written with the key "k8s:enc:aesgcm:v1:k:";"#),
    ] {
        let refusal = for_secrets(providers).await.open("a", stored).await.unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[tokio::test]
async fn the_closest_rule_applies() {
    let rule = |resources, key| {
        format!("{{resources: [{resources}], providers: [{}]}}", keyed("aescbc", key, &[0; 16]))
    };
    let rules = [
        "{resources: [events], providers: [identity: {}]}".into(),
        rule("nodes, cats.example.com", "named"),
        rule("'*.', '*.example.com'", "group"),
        rule("'*.*'", "all"),
    ];
    let rig = load(&rules.join(",")).await.unwrap();
    for (collection, key) in [
        ("events", None),
        ("ranges", None),
        ("masterleases", None),
        ("minions", Some("named")),
        ("example.com/cats", Some("named")),
        ("secrets", Some("group")),
        ("example.com/dogs", Some("group")),
        ("deployments", Some("all")),
        ("example.org/cats", Some("all")),
    ] {
        let stored = rig.seal(collection).unwrap();
        assert_eq!(stored.split(|byte| *byte == b':').nth(4), key.map(str::as_bytes), "{collection}");
    }
}

#[tokio::test]
async fn a_mistake_names_its_field_and_no_secret() {
    let named = |resources| format!("{{resources: [{resources}], providers: [identity: {{}}]}}");
    let provided = |providers: &str| format!("{{resources: [secrets], providers: [{providers}]}}");
    let kms = |fields| provided(&format!("kms: {{apiVersion: v2, {fields}}}"));
    let twin = "kms: {apiVersion: v2, name: a, endpoint: 'unix:///a'}";
    for (resources, why) in [
        (String::new(), "resources must not be empty"),
        (named("Secrets"), "resources[0].resources[0] must be in lower case"),
        (named("'*'"), "must be `*.`"),
        (named("'secrets.*'"), "one resource in every group"),
        (named("'*.events.k8s.io'"), "stored as `events`"),
        (named("serviceipallocations"), "cannot be encrypted"),
        (named("secrets, '*.'"), "resources[0].resources[1] repeats or overlaps"),
        (named("'*.apps'") + "," + &named("deployments.apps"), r#"hidden by the earlier "*.apps""#),
        (provided(""), "resources[0].providers must not be empty"),
        (provided("{identity: {}, aescbc: {}}"), "providers[0] must have exactly one of"),
        (provided("aesctr: {}"), "providers[0].aesctr is an unknown field"),
        (provided("aesgcm: {keys: [{name: k, secret: 'hush!'}]}"), "keys[0].secret must be in base64"),
        (provided("secretbox: {keys: [{name: k, secret: hush}]}"), "has 3 bytes, and must have 32"),
        (provided("kms: {name: a, endpoint: 'unix:///a'}"), "kms.apiVersion must be v2"),
        (kms("name: 'a:b', endpoint: 'unix:///a'"), "kms.name must not have a colon"),
        (kms("name: a, endpoint: 'tcp://a'"), "kms.endpoint must be unix:///PATH"),
        (kms("name: a, endpoint: 'unix:///a', timeout: 0s"), "kms.timeout must be more than zero"),
        (provided(&format!("{twin}, {twin}")), "providers[1].kms.name is that of another"),
    ] {
        let error = load(&resources).await.err().unwrap();
        assert!(error.contains(why) && !error.contains("hush"), "{error}");
    }
}

/// It wraps a key by reversing it.
struct Plugin {
    directory: TempDir,
    state: Arc<Mutex<PluginState>>,
}

#[derive(Default)]
struct PluginState {
    key_id: &'static str,
    healthz: &'static str,
    annotation: &'static str,
    is_down: bool,
    unwraps: usize,
}

impl PluginState {
    fn answer(&mut self, method: &str, request: &[u8]) -> Vec<u8> {
        let key_id = self.key_id.into();
        let reversed = |bytes: Vec<u8>| bytes.into_iter().rev().collect();
        if method.ends_with("/Status") {
            return StatusResponse { version: "v2".into(), healthz: self.healthz.into(), key_id }
                .encode_to_vec();
        }
        if method.ends_with("/Encrypt") {
            let ciphertext = reversed(EncryptRequest::decode(request).unwrap().plaintext);
            let annotations = [(self.annotation.into(), vec![1])].into();
            return EncryptResponse { ciphertext, key_id, annotations }.encode_to_vec();
        }
        self.unwraps += 1;
        DecryptResponse { plaintext: reversed(DecryptRequest::decode(request).unwrap().ciphertext) }
            .encode_to_vec()
    }
}

impl Plugin {
    fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let state = PluginState { key_id: "1", healthz: "ok", annotation: "a.example", ..Default::default() };
        let state = Arc::new(Mutex::new(state));
        let (listener, shared) = (UnixListener::bind(directory.path().join("s")).unwrap(), state.clone());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, shared.clone()));
            }
        });
        Self { directory, state }
    }

    async fn client(&self) -> Rig {
        let socket = self.directory.path().join("s");
        let endpoint = format!("endpoint: 'unix://{}'", socket.display());
        for_secrets(&format!("kms: {{apiVersion: v2, name: p, timeout: 1m, {endpoint}}}")).await
    }
}

async fn serve(socket: tokio::net::UnixStream, state: Arc<Mutex<PluginState>>) {
    let mut connection = h2::server::handshake(socket).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let state = state.clone();
        tokio::spawn(async move {
            let (head, mut body) = request.into_parts();
            let mut framed = Vec::new();
            while let Some(Ok(data)) = body.data().await {
                framed.extend(data);
            }
            let mut state = state.lock();
            let mut stream = respond.send_response(Response::new(()), false).unwrap();
            if !state.is_down {
                let answer = state.answer(head.uri.path(), &framed[5..]);
                let framed = [&[0][..], &(answer.len() as u32).to_be_bytes(), &answer].concat();
                stream.send_data(Bytes::from(framed), false).unwrap();
            }
            let status = ("grpc-status".parse().unwrap(), if state.is_down { 14 } else { 0 }.into());
            stream.send_trailers(HeaderMap::from_iter([status])).unwrap();
        });
    }
}

#[tokio::test]
async fn a_seed_is_unwrapped_once_and_only_a_new_key_id_makes_values_stale() {
    let plugin = Plugin::start();
    let (writer, reader) = (plugin.client().await, plugin.client().await);
    let stored = [(); 3].map(|()| writer.seal("secrets").unwrap());
    for stored in &stored {
        assert!(!writer.open("a", stored).await.unwrap() && !reader.open("a", stored).await.unwrap());
        assert!(matches!(reader.open("moved", stored).await, Err(Unopened::Refused(_))));
    }
    assert_eq!(plugin.state.lock().unwraps, 1);

    plugin.state.lock().key_id = "2";
    writer.probe().await.unwrap();
    assert!(writer.open("a", &stored[0]).await.unwrap());
    assert!(!writer.open("a", &writer.seal("secrets").unwrap()).await.unwrap());
}

#[tokio::test]
async fn a_value_under_a_plain_data_key_is_read_as_stale() {
    let (plugin, mut data) = (Plugin::start(), Vec::new());
    Secret::gcm(&[9; 32]).unwrap().encrypt(b"/registry/secrets/n/a", PLAIN, &mut data).unwrap();
    let envelope = Envelope { data, key_id: "1".into(), wrapped: vec![9; 32], ..Envelope::default() };
    let stored = [b"k8s:enc:kms:v2:p:".to_vec(), envelope.encode_to_vec()].concat();
    assert!(plugin.client().await.open("a", &stored).await.unwrap());
}

#[tokio::test]
async fn without_its_plugin_a_provider_writes_for_a_while_and_then_recovers() {
    let plugin = Plugin::start();
    let (rig, foreign) = (plugin.client().await, plugin.client().await.seal("secrets").unwrap());
    plugin.state.lock().is_down = true;
    assert!(rig.probe().await.is_err() && rig.seal("secrets").is_ok());
    assert!(matches!(rig.open("a", &foreign).await, Err(Unopened::Unavailable(_))));
    rig.encryption.rules().key_services[0].let_seed_expire();
    assert!(rig.seal("secrets").unwrap_err().contains("no confirmed key"));

    plugin.state.lock().is_down = false;
    assert!(rig.open("a", &foreign).await.is_err() && plugin.state.lock().unwraps == 0);
    assert!(
        rig.probe().await.is_ok() && rig.seal("secrets").is_ok() && rig.open("a", &foreign).await.is_ok()
    );
}

#[tokio::test]
async fn no_read_waits_for_a_plugin_that_has_just_not_answered() {
    let plugin = Plugin::start();
    let stored = plugin.client().await.seal("secrets").unwrap();
    let endpoint = format!("endpoint: 'unix://{}'", plugin.directory.path().join("absent").display());
    let rig = for_secrets(&format!("kms: {{apiVersion: v2, name: p, timeout: 10ms, {endpoint}}}")).await;
    let error = rig.open("a", &stored).await.unwrap_err().to_string();
    assert!(error.contains("its last call had no answer"), "{error}");
}

#[tokio::test]
async fn a_plugin_that_answers_wrongly_is_unhealthy() {
    let faults: [(fn(&mut PluginState), _); 3] = [
        (|state| state.healthz = "sealed", r#"it says "sealed""#),
        (|state| state.key_id = "", "its key ID has 0 bytes"),
        (|state| state.annotation = "bare", "not named by a domain"),
    ];
    for (fault, why) in faults {
        let plugin = Plugin::start();
        fault(&mut plugin.state.lock());
        let error = plugin.client().await.encryption.health().unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}
