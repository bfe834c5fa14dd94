//! What a kubeconfig file says: a URL, whom to trust, and the credentials to show.
//!
//! A server reads its webhooks' files as a [`Remote`] or a [`Keyring`]. A command acts for a person, in a [`Session`].

mod plugin;
mod selection;
mod session;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use hyper::body::Incoming;
use keelson_config::Files;
use keelson_object::{Value, json, yaml};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

pub use self::selection::{Selection, Surroundings};
pub use self::session::Session;
use crate::{Body, Client, Error, Identity, Options, Origin, Trust, handshake};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 3 << 20;
const UNSUPPORTED: [&str; 4] = ["as", "auth-provider", "exec", "proxy-url"];
const RETRIES: usize = 4;

pub struct Remote {
    client: Client,
    origin: Origin,
    url: Uri,
    headers: HeaderMap,
    timeout: Duration,
}

impl Remote {
    /// Takes the current context. An error names the field, and quotes no credential.
    pub fn from_kubeconfig(files: &mut Files, path: &Path) -> Result<Self, String> {
        load(files, path, Self::new)
    }

    fn new(file: Section<'_>) -> Result<Self, String> {
        let context = match file.text("current-context") {
            // Then the cluster is the one without a name.
            "" => file.named("context", "").unwrap_or(Section { fields: &Value::Null, ..file }),
            name => file.named("context", name)?,
        };
        let cluster = file.named("cluster", context.text("cluster"))?;
        let user = match context.text("user") {
            "" => file.named("user", "").unwrap_or(Section { fields: &Value::Null, ..file }),
            name => file.named("user", name)?,
        };
        cluster.check_supported().and(user.check_supported())?;
        Self::between(cluster, user)
    }

    fn between(cluster: Section<'_>, user: Section<'_>) -> Result<Self, String> {
        let url: Uri = cluster.text("server").parse().unwrap_or_default();
        let origin = Origin::of_url(&url).and_then(|origin| match cluster.text("tls-server-name") {
            "" => Ok(origin),
            name => origin.known_as(name),
        });
        let origin = origin.map_err(|error| format!("server: {error}"))?;

        let json = HeaderValue::from_static("application/json");
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, json.clone()), (ACCEPT, json)]);
        let mut options = Options { trust: Trust::Anyone, identity: None, connect_timeout: TIMEOUT };
        // No credential is sent in the clear.
        if url.scheme_str() == Some("https") {
            (options.trust, options.identity) = (cluster.trust()?, user.identity()?.map(Identity::new));
            headers.extend(user.authorization()?.map(|value| (AUTHORIZATION, value)));
        }
        let client = Client::new(options).map_err(|error| error.to_string())?;
        Ok(Self { client, origin, url, headers, timeout: TIMEOUT })
    }

    pub fn via(self, egress: &crate::Egress) -> Self {
        Self { client: self.client.via(egress), ..self }
    }

    pub async fn post(&self, json: Bytes) -> Result<Response<Bytes>, Error> {
        let mut request = Request::new(json);
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers.clone();
        self.client.fetch(&self.origin, request, self.timeout, MAX_ANSWER_BYTES).await
    }

    /// For each attempt.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Posts a review, and again while the server is busy. Gives the answer's status, and its whole size.
    pub async fn review(&self, review: Bytes, first_backoff: Duration) -> Result<(Value, usize), String> {
        let mut backoffs =
            std::iter::successors(Some(first_backoff), |last| Some(*last * 3 / 2)).take(RETRIES);
        loop {
            let response = self.post(review.clone()).await;
            let response = response.map_err(|error| error.to_string())?;
            match (response.status().as_u16(), backoffs.next()) {
                (200..300, _) => {
                    let answer = json::parse(response.body()).map_err(|_| "its answer is not JSON")?;
                    let status = answer.get("status").cloned().unwrap_or_default();
                    if answer.as_map().is_none() || !(status.is_null() || status.as_map().is_some()) {
                        return Err("its answer is not a review".into());
                    }
                    return Ok((status, response.body().len()));
                }
                (429 | 500 | 504, Some(backoff)) => tokio::time::sleep(backoff).await,
                (code, _) => return Err(format!("it answered {code}")),
            }
        }
    }

    /// Asks for a path under the server's URL. Neither the wait nor the answer has a limit.
    pub async fn get(&self, path: &str) -> Result<Response<Incoming>, Error> {
        self.get_with(path, HeaderMap::new()).await
    }

    async fn get_with(&self, path: &str, headers: HeaderMap) -> Result<Response<Incoming>, Error> {
        let mut request = Request::new(Body::Left(Default::default()));
        let path = [self.url.path().trim_end_matches('/'), path].concat();
        *request.uri_mut() = path.parse().map_err(|_| Error::Transport(format!("{path:?} is not a path")))?;
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(headers);
        self.client.send(&self.origin, request).await
    }
}

/// The credentials for many servers: a kubeconfig file whose users are named after hosts.
#[derive(Default)]
pub struct Keyring {
    users: HashMap<String, Credentials>,
    /// The user of the current context.
    current: String,
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub identity: Option<Identity>,
    pub authorization: Option<HeaderValue>,
}

impl Keyring {
    pub fn from_kubeconfig(path: &Path) -> Result<Self, String> {
        load(&mut Files::default(), path, |file| {
            let mut users = HashMap::new();
            for fields in file.list("users") {
                let user = Section { fields: fields.get("user").unwrap_or(&Value::Null), ..file };
                user.check_supported()?;
                let credentials = Credentials {
                    identity: user.identity()?.map(Identity::new),
                    authorization: user.authorization()?,
                };
                users.insert(Section { fields, ..file }.text("name").to_owned(), credentials);
            }
            let context = file.named("context", file.text("current-context"));
            Ok(Self {
                users,
                current: context.map(|context| context.text("user").into()).unwrap_or_default(),
            })
        })
    }

    /// Tries `HOST:PORT` and ever wider wildcards such as `*.svc:PORT`, then the same without the port
    /// if that is 443, then `*`, and last the current context.
    pub fn for_server(&self, host_and_port: &str) -> Credentials {
        let spellings = [Some(host_and_port), host_and_port.strip_suffix(":443")].into_iter().flatten();
        let names = spellings.flat_map(|name| {
            let wildcards =
                name.match_indices('.').filter_map(|(dot, _)| Some(format!("*{}", name.get(dot..)?)));
            std::iter::once(name.to_owned()).chain(wildcards)
        });
        let mut names = names.chain(["*".into(), self.current.clone()]);
        names.find_map(|name| self.users.get(&name)).cloned().unwrap_or_default()
    }
}

fn load<T>(
    files: &mut Files,
    path: &Path,
    build: impl FnOnce(Section<'_>) -> Result<T, String>,
) -> Result<T, String> {
    let files = RefCell::new(files);
    let read = |path: &Path| read_file(&mut files.borrow_mut(), path);
    let file = parse(path, &read(path)?)?;
    build(Section { fields: &file, folder: path.parent().unwrap_or(path), read: &read })
        .map_err(|why| format!("{path:?}: {why}"))
}

fn read_file(files: &mut Files, path: &Path) -> Result<Vec<u8>, String> {
    files.bytes(path).map_err(|error| format!("cannot read {path:?}: {error}"))
}

fn parse(path: &Path, text: &[u8]) -> Result<Value, String> {
    yaml::parse(text).map_err(|_| format!("{path:?} is not YAML"))
}

#[derive(Clone, Copy)]
struct Section<'a> {
    fields: &'a Value,
    /// Where relative paths start.
    folder: &'a Path,
    read: &'a dyn Fn(&Path) -> Result<Vec<u8>, String>,
}

impl<'a> Section<'a> {
    fn get(self, field: &str) -> Option<&'a Value> {
        self.fields.get(field).filter(|value| !value.is_null() && value.as_str() != Some(""))
    }

    fn text(self, field: &str) -> &'a str {
        self.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    fn list(self, field: &str) -> &'a [Value] {
        self.get(field).and_then(Value::as_list).unwrap_or_default()
    }

    fn is_true(self, field: &str) -> bool {
        self.get(field).and_then(Value::as_bool) == Some(true)
    }

    fn has_any(self, fields: &[&str]) -> bool {
        fields.iter().any(|field| self.get(field).is_some())
    }

    fn check_supported(self) -> Result<(), String> {
        let given = UNSUPPORTED.into_iter().find(|field| self.get(field).is_some());
        given.map_or(Ok(()), |field| Err(format!("{field} is not supported")))
    }

    fn named(self, kind: &str, name: &str) -> Result<Self, String> {
        let entries = self.list(&format!("{kind}s"));
        let entry = entries.iter().find(|fields| Self { fields, ..self }.text("name") == name);
        let entry = entry.ok_or_else(|| format!("there is no {kind} named {name:?}"))?;
        Ok(Self { fields: entry.get(kind).unwrap_or(&Value::Null), ..self })
    }

    /// What is given in `FIELD-data`, or in the file that `FIELD` names.
    fn content(self, field: &str) -> Result<Option<Vec<u8>>, String> {
        match (
            self.text(&format!("{field}-data")).replace(char::is_whitespace, "").as_str(),
            self.text(field),
        ) {
            ("", "") => Ok(None),
            ("", path) => (self.read)(&self.folder.join(path)).map(Some),
            (data, _) => {
                BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("{field}-data is not base64"))
            }
        }
    }

    fn certificates(self, field: &str) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let Some(pem) = self.content(field)? else { return Ok(None) };
        let all = CertificateDer::pem_slice_iter(&pem)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|all| !all.is_empty());
        all.map(Some).ok_or_else(|| format!("{field} holds no certificate in PEM"))
    }

    fn trust(self) -> Result<Trust, String> {
        let skips = self.is_true("insecure-skip-tls-verify");
        match (self.certificates("certificate-authority")?, skips) {
            (Some(authorities), false) => Ok(Trust::Authorities(authorities)),
            (None, true) => Ok(Trust::Anyone),
            (None, false) => Ok(Trust::System),
            (Some(_), true) => {
                Err("only one of certificate-authority and insecure-skip-tls-verify may be given".into())
            }
        }
    }

    fn identity(self) -> Result<Option<CertifiedKey>, String> {
        let Some(chain) = self.certificates("client-certificate")? else { return Ok(None) };
        let key = self.content("client-key")?.and_then(|pem| PrivateKeyDer::from_pem_slice(&pem).ok());
        let signer = key.and_then(crate::signer);
        let signer =
            signer.filter(|signer| signer.public_key() == chain.first().and_then(handshake::public_key));
        Ok(Some(CertifiedKey::new(chain, signer.ok_or("client-key must be the key of client-certificate")?)))
    }

    fn authorization(self) -> Result<Option<HeaderValue>, String> {
        let text = match ["tokenFile", "token", "username"].map(|field| self.text(field)) {
            ["", "", ""] => return Ok(None),
            ["", "", name] => {
                format!("Basic {}", BASE64_STANDARD.encode([name, ":", self.text("password")].concat()))
            }
            ["", token, _] => format!("Bearer {token}"),
            [path, ..] => {
                format!("Bearer {}", String::from_utf8_lossy(&(self.read)(&self.folder.join(path))?).trim())
            }
        };
        let mut value = HeaderValue::try_from(text).map_err(|_| "the token has a control character")?;
        value.set_sensitive(true);
        Ok(Some(value))
    }
}
