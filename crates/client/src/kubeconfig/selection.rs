//! Chooses a cluster and a user as kubectl does: from flags, merged files, or the Pod that this runs in.

use std::env;
use std::path::{Path, PathBuf};

use keelson_config::Files;
use keelson_object::{Value, value};

use super::{Section, parse, read_file};
use crate::Egress;

/// kubectl's flags. An empty one is not given. Paths are absolute, but for `kubeconfig`.
#[derive(Debug, Default)]
pub struct Selection {
    pub kubeconfig: Option<PathBuf>,
    pub context: String,
    pub cluster: String,
    pub user: String,
    pub server: String,
    pub certificate_authority: String,
    pub tls_server_name: String,
    pub skips_verification: Option<bool>,
    pub client_certificate: String,
    pub client_key: String,
    pub token: String,
    pub as_user: String,
    pub as_groups: Vec<String>,
    pub as_uid: String,
}

/// What counts where the flags say nothing.
#[derive(Default)]
pub struct Surroundings {
    /// Those that `KUBECONFIG` lists, or else the one in the home directory. Any may be missing.
    files: Vec<PathBuf>,
    pod: Option<Pod>,
    /// For a cluster that has no `proxy-url`.
    pub(super) proxy: Egress,
}

struct Pod {
    server: String,
    /// The folder of its service account's files.
    account: PathBuf,
    namespace: Option<String>,
}

impl Surroundings {
    pub fn of_process(proxy: Egress) -> Self {
        let files = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        let variable = |name| env::var(name).ok().filter(|text| !text.is_empty());
        let service = variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT"));
        let pod = service.map(|(host, port)| Pod {
            server: if host.contains(':') {
                format!("https://[{host}]:{port}")
            } else {
                format!("https://{host}:{port}")
            },
            account: "/var/run/secrets/kubernetes.io/serviceaccount".into(),
            namespace: variable("POD_NAMESPACE"),
        });
        Self { files, pod, proxy }
    }
}

/// A file, or a cluster, user or context in one.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) fields: Value,
    /// Where relative paths start.
    folder: PathBuf,
}

impl Entry {
    pub(super) fn section(&self) -> Section<'_> {
        Section { fields: &self.fields, folder: &self.folder, read: &read_once }
    }

    pub(super) fn text(&self, field: &str) -> &str {
        self.section().text(field)
    }

    /// Unless `value` is empty, it takes the place of the field and of its rivals.
    pub(super) fn replace(&mut self, field: &'static str, value: &str, rivals: &[&str]) {
        if !value.is_empty() {
            let fields = self.fields.ensure_map();
            fields.retain(|name, _| !rivals.contains(&&**name));
            fields.insert(field, value);
        }
    }
}

fn read_once(path: &Path) -> Result<Vec<u8>, String> {
    read_file(&mut Files::default(), path)
}

pub(super) struct Chosen {
    pub(super) cluster: Entry,
    pub(super) user: Entry,
    pub(super) namespace: String,
}

impl Selection {
    pub(super) fn choose(&self, surroundings: &Surroundings) -> Result<Chosen, String> {
        let files = match &self.kubeconfig {
            Some(path) => vec![load(path)?],
            None => {
                let present = surroundings.files.iter().filter(|path| path.try_exists().unwrap_or(true));
                present.map(|path| load(path)).collect::<Result<_, _>>()?
            }
        };
        let current = files.iter().map(|file| file.text("current-context"));
        let context = named(&files, "context", std::iter::once(&*self.context).chain(current))?;
        let mut chosen = Chosen {
            cluster: named(&files, "cluster", [&*self.cluster, context.text("cluster")])?,
            user: named(&files, "user", [&*self.user, context.text("user")])?,
            namespace: context.text("namespace").into(),
        };
        if let Some(pod) = surroundings.pod.as_ref().filter(|pod| pod.account.join("token").exists())
            && chosen.cluster.text("server").is_empty()
            && self.server.is_empty()
        {
            pod.complete(&mut chosen);
        }
        self.adjust_user(&mut chosen.user);
        self.adjust_cluster(&mut chosen.cluster, &chosen.user)?;
        if chosen.namespace.is_empty() {
            chosen.namespace = "default".into();
        }
        Ok(chosen)
    }

    fn adjust_user(&self, user: &mut Entry) {
        user.replace("client-certificate", &self.client_certificate, &["client-certificate-data"]);
        user.replace("client-key", &self.client_key, &["client-key-data"]);
        user.replace("token", &self.token, &["tokenFile"]);
        user.replace("as", &self.as_user, &[]);
        user.replace("as-uid", &self.as_uid, &[]);
        if !self.as_groups.is_empty() {
            user.fields.ensure_map().insert("as-groups", self.as_groups.clone());
        }
    }

    fn adjust_cluster(&self, cluster: &mut Entry, user: &Entry) -> Result<(), String> {
        const SKIP: &str = "insecure-skip-tls-verify";
        const AUTHORITY: [&str; 2] = ["certificate-authority", "certificate-authority-data"];
        cluster.replace("server", &self.server, &["tls-server-name"]);
        cluster.replace("tls-server-name", &self.tls_server_name, &[]);
        if let Some(skips) = self.skips_verification {
            cluster.fields.ensure_map().retain(|name, _| !(skips && AUTHORITY.contains(&&**name)));
            cluster.fields.ensure_map().insert(SKIP, skips);
        }
        // With both flags, both stay, to be refused.
        let rivals = if self.skips_verification.is_some() { &AUTHORITY[1..] } else { &[AUTHORITY[1], SKIP] };
        cluster.replace(AUTHORITY[0], &self.certificate_authority, rivals);

        let server = cluster.text("server");
        if server.is_empty() {
            return Err("no cluster is configured; set KUBECONFIG, or give --kubeconfig or --server".into());
        }
        if !server.contains("://") {
            let has_tls = cluster.section().has_any(&AUTHORITY)
                || cluster.section().is_true(SKIP)
                || user.section().has_any(&["client-certificate", "client-certificate-data"]);
            let url = [if has_tls { "https://" } else { "http://" }, server].concat();
            cluster.replace("server", &url, &[]);
        }
        if cluster.text("server").starts_with("http://")
            && [&self.token, &self.client_certificate].iter().any(|flag| !flag.is_empty())
        {
            return Err("credentials are never sent in the clear; give an https:// server".into());
        }
        Ok(())
    }
}

impl Pod {
    fn complete(&self, chosen: &mut Chosen) {
        let entry = |fields| Entry { fields, folder: self.account.clone() };
        chosen.cluster = entry(value!({"server": &self.server, "certificate-authority": "ca.crt"}));
        chosen.user = entry(value!({"tokenFile": "token"}));
        if chosen.namespace.is_empty() {
            let mounted = || std::fs::read_to_string(self.account.join("namespace")).ok();
            chosen.namespace = self.namespace.clone().or_else(mounted).unwrap_or_default().trim().into();
        }
    }
}

fn load(path: &Path) -> Result<Entry, String> {
    let fields = parse(path, &read_once(path)?)?;
    if !fields.is_null() && fields.as_map().is_none() {
        return Err(format!("{path:?} is not a kubeconfig"));
    }
    let path = std::path::absolute(path).map_err(|error| format!("cannot find {path:?}: {error}"))?;
    Ok(Entry { fields, folder: path.parent().unwrap_or(&path).into() })
}

/// The first of the names that is not empty counts. The first file that has it decides, and no other adds to it.
fn named<'a>(files: &[Entry], kind: &str, names: impl IntoIterator<Item = &'a str>) -> Result<Entry, String> {
    let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
    let found = files.iter().find_map(|file| {
        let fields = file.section().named(kind, name).ok()?.fields.clone();
        Some(Entry { fields, folder: file.folder.clone() })
    });
    let missing =
        || format!("the kubeconfig has no {kind} named {name:?}; `kubectl config view` shows what it has");
    found.or_else(|| name.is_empty().then(Entry::default)).ok_or_else(missing)
}

#[cfg(test)]
mod tests {
    use keelson_object::json;

    use super::*;

    const FIRST: &str = "\u{feff}# Mine\r
contexts: [{name: a, context: {cluster: one, user: ann}}]\r
users: [{name: ann, user: {tokenFile: token}}]\r\n";
    const SECOND: &str = "current-context: a
contexts:
- {name: a, context: {cluster: two, user: bob, namespace: lost}}
- {name: b, context: {cluster: two, user: bob, namespace: shop}}
clusters:
- {name: one, cluster: {server: 'https://one', certificate-authority: ca, tls-server-name: alias}}
- {name: two, cluster: {server: 'https://two', insecure-skip-tls-verify: true}}
users: [{name: ann, user: {token: lost}}, {name: bob, user: {token: b}}]";

    /// The cluster, the user and the namespace, with each folder's last part.
    fn choose(files: &[&str], adjust: fn(&mut Selection)) -> Result<String, String> {
        let root = tempfile::tempdir().unwrap();
        let all =
            [("first/config", FIRST), ("second/config", SECOND), ("third/config", "current-context: b")];
        for (path, text) in
            all.into_iter().chain([("pod/token", "t"), ("pod/namespace", "own\n"), ("empty", "")])
        {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
        }
        let pod = Pod { server: "https://service".into(), account: root.path().join("pod"), namespace: None };
        let files = files.iter().map(|path| root.path().join(path)).collect();
        let mut selection = Selection::default();
        adjust(&mut selection);
        let chosen = selection.choose(&Surroundings { files, pod: Some(pod), ..Surroundings::default() })?;
        let show = |entry: &Entry| {
            let folder = entry.folder.file_name().unwrap_or_default().display();
            format!("{folder}{}", json::to_string(&entry.fields).replace('"', ""))
        };
        Ok(format!("{} {} {}", show(&chosen.cluster), show(&chosen.user), chosen.namespace))
    }

    const MERGED: [&str; 5] = ["missing", "empty", "first/config", "second/config", "third/config"];

    #[test]
    fn the_first_file_to_name_a_thing_decides_it_whole() {
        assert_eq!(
            choose(&MERGED, |_| ()).unwrap(),
            "second{certificate-authority:ca,server:https://one,tls-server-name:alias} first{tokenFile:token} default"
        );
        assert_eq!(
            choose(&["third/config", "second/config"], |_| ()).unwrap(),
            "second{insecure-skip-tls-verify:true,server:https://two} second{token:b} shop"
        );
    }

    #[test]
    fn flags_replace_a_field_and_its_rivals() {
        let check = |adjust, part| {
            let chosen = choose(&MERGED, adjust).unwrap_or_else(|why| why);
            assert!(chosen.contains(part), "{chosen}");
        };
        check(|flags| flags.context = "b".into(), "https://two} second{token:b} shop");
        check(|flags| flags.cluster = "two".into(), "https://two} first{tokenFile:token} default");
        check(|flags| flags.user = "bob".into(), "alias} second{token:b} default");
        check(|flags| flags.server = "other:1".into(), "{certificate-authority:ca,server:https://other:1}");
        check(|flags| flags.token = "t".into(), "first{token:t}");
        check(|flags| flags.skips_verification = Some(true), "{insecure-skip-tls-verify:true,server");
        check(
            |flags| (flags.context, flags.certificate_authority) = ("b".into(), "/ca".into()),
            "{certificate-authority:/ca,server:https://two}",
        );
        check(|flags| flags.context = "c".into(), "has no context named \"c\"");
        check(|flags| flags.kubeconfig = Some("/dev/null/missing".into()), "cannot read");
        check(
            |flags| (flags.server, flags.token) = ("http://a".into(), "t".into()),
            "never sent in the clear",
        );
    }

    #[test]
    fn a_pods_account_is_the_last_resort_and_only_for_its_own_cluster() {
        assert_eq!(
            choose(&["missing"], |_| ()).unwrap(),
            "pod{certificate-authority:ca.crt,server:https://service} pod{tokenFile:token} own"
        );
        let proxied = choose(&[], |flags| flags.server = "localhost:8001".into());
        assert_eq!(proxied.unwrap(), "{server:http://localhost:8001} null default");
    }
}
