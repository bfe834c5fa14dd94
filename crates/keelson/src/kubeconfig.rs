//! The administrator's kubeconfig. Its cluster and its user are ours to keep current. The rest is
//! the user's, who may have chosen a namespace or added contexts with `kubectl config`.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{Map, Value, value, yaml};
use rcgen::KeyPair;

use crate::pki::Identity;
use crate::{Error, files};

const CLUSTER: &str = "keelson";
const USER: &str = "keelson-admin";
const CONTEXT: &str = "keelson";

pub(crate) struct Kubeconfig {
    path: PathBuf,
    /// `None` if the file is missing or empty.
    present: Option<Map>,
}

impl Kubeconfig {
    pub(crate) fn read(path: PathBuf) -> Result<Self, Error> {
        let text = files::read_if_present(&path)?.unwrap_or_default();
        let present = match yaml::parse(text.as_bytes()) {
            Ok(Value::Null) => None,
            Ok(Value::Map(config)) => Some(config),
            _ => {
                let remedy = "correct it, or move it away to get a new one";
                return Err(Error::new(format_args!("{path:?} is not a kubeconfig"), remedy));
            }
        };
        Ok(Self { path, present })
    }

    /// Our cluster's URL, and its CAs in base64.
    pub(crate) fn cluster(&self) -> Option<(&str, &str)> {
        let clusters = self.present.as_ref()?.get("clusters")?.as_list()?;
        let ours = clusters.iter().find(|entry| is_named(entry, CLUSTER))?.get("cluster")?;
        Some((ours.get("server")?.as_str()?, ours.get("certificate-authority-data")?.as_str()?))
    }

    /// Returns its path.
    pub(crate) fn write(self, url: &str, roots: &str, admin: &Identity) -> Result<PathBuf, Error> {
        let mut config = self.present.clone().unwrap_or_default();
        fill(&mut config, url, &BASE64_STANDARD.encode(roots), USER, &admin.certificate, &admin.key);
        if self.present.as_ref() != Some(&config) {
            // A first one is made again if a crash empties it, so a first start spends no sync on it.
            let write = if self.present.is_some() { files::write_durable } else { files::write_private };
            write(&self.path, &to_yaml(config))?;
        }
        Ok(self.path)
    }
}

/// The administrator's, as new.
pub(crate) fn for_administrator(url: &str, roots: &str, admin: &Identity) -> String {
    for_user(url, &BASE64_STANDARD.encode(roots), USER, &admin.certificate, &admin.key)
}

/// A kubeconfig for someone else. `roots` is in base64.
pub(crate) fn for_user(url: &str, roots: &str, user: &str, certificate: &str, key: &KeyPair) -> String {
    let mut config = Map::default();
    fill(&mut config, url, roots, user, certificate, key);
    to_yaml(config)
}

/// Our entries name no file, so that it can be copied into a container.
fn fill(config: &mut Map, url: &str, roots: &str, user: &str, certificate: &str, key: &KeyPair) {
    let [certificate, key] = [certificate, &key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
    config.insert("apiVersion", "v1");
    config.insert("kind", "Config");
    named(config, "clusters", CLUSTER)
        .insert("cluster", value!({"server": url, "certificate-authority-data": roots}));
    named(config, "users", user)
        .insert("user", value!({"client-certificate-data": certificate, "client-key-data": key}));
    let context = named(config, "contexts", CONTEXT);
    if !context.contains_key("context") {
        context.insert("context", value!({"cluster": CLUSTER, "user": user}));
        config.insert("current-context", CONTEXT);
    }
}

fn to_yaml(config: Map) -> String {
    let mut text = Vec::new();
    yaml::encode(&config.into(), &mut text);
    String::from_utf8_lossy(&text).into()
}

fn is_named(entry: &Value, name: &str) -> bool {
    entry.get("name").and_then(Value::as_str) == Some(name)
}

/// The entry of that name, which is added if the list has none.
fn named<'a>(config: &'a mut Map, list: &'static str, name: &str) -> &'a mut Map {
    let entries = config.entry(list).ensure_list();
    let found = entries.iter().position(|entry| is_named(entry, name));
    let position = found.unwrap_or_else(|| {
        entries.push(value!({"name": name}));
        entries.len() - 1
    });
    entries.make_mut()[position].ensure_map()
}
