//! Calls the server that a `clientConfig` names, for admission or for conversion.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use keelson_client::{Client, Credentials, Keyring, Networks, Options, Origin, Scheme, Trust};
use keelson_object::{Str, Value};
use keelson_types::admissionregistration::v1::WebhookClientConfig;
use keelson_types::view::View;

use crate::Registry;

const HTTPS_PORT: u16 = 443;
/// Each call's own timeout is at most this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_QUOTED_BYTES: usize = 256;
const MAX_RETRIES: u32 = 10;

/// Making one costs nothing, and cannot fail. It keeps its connections for as long as it lives.
pub struct Webhook {
    config: Value,
    keyring: Option<Arc<Keyring>>,
    prepared: OnceLock<Result<Prepared, String>>,
}

struct Prepared {
    client: Client,
    /// Its host and port, as the configuration has them.
    server: String,
    address: Address,
    /// Without its leading slash.
    path: String,
    authorization: Option<HeaderValue>,
}

enum Address {
    Fixed(Origin),
    /// Looked up at every call, because a Service and its endpoints come and go.
    Service {
        namespace: Str,
        name: Str,
        port: u16,
    },
}

impl Webhook {
    pub fn new(client_config: &Value) -> Self {
        Self { config: client_config.clone(), keyring: None, prepared: OnceLock::new() }
    }

    /// Shows the server whatever credentials `keyring` has for it.
    pub fn with_keyring(self, keyring: Option<Arc<Keyring>>) -> Self {
        Self { keyring, ..self }
    }

    /// Posts JSON, and gives the body of a successful answer. The error is the cause, in words.
    pub async fn post(
        &self,
        registry: &Registry,
        json: Bytes,
        timeout: Duration,
        max_answer_bytes: usize,
    ) -> Result<Bytes, String> {
        let Prepared { client, server, address, path, authorization } =
            self.prepared.get_or_init(|| self.prepare(&registry.config().connections.egress)).as_ref()?;
        let origin = match address {
            Address::Fixed(origin) => registry.unless_pretend(origin.clone()),
            Address::Service { namespace, name, port } => registry.route_to_service(namespace, name, *port),
        };
        let origin = origin.map_err(|status| status.message.clone())?;
        let deadline = Instant::now() + timeout;
        let (mut remaining, mut retries) = (timeout, 0);
        loop {
            let mut request =
                Request::post(format!("/{path}?timeout={}s", timeout.as_millis().div_ceil(1000)))
                    .header(CONTENT_TYPE, "application/json")
                    .header(ACCEPT, "application/json, */*")
                    .header(USER_AGENT, "kube-apiserver-admission")
                    .body(json.clone())
                    .map_err(|error| format!("the path is unusable: {error}"))?;
            request.headers_mut().extend(authorization.clone().map(|value| (AUTHORIZATION, value)));
            let answer = client.fetch(&origin, request, remaining, max_answer_bytes).await;
            count(registry, server, answer.as_ref().ok().map(Response::status));
            let answer = answer.map_err(|error| error.to_string())?;
            remaining = deadline.saturating_duration_since(Instant::now());
            match retry_after(&answer).filter(|pause| *pause < remaining && retries < MAX_RETRIES) {
                Some(pause) => {
                    tokio::time::sleep(pause).await;
                    (remaining, retries) = (remaining - pause, retries + 1);
                }
                None => return successful(answer),
            }
        }
    }

    fn prepare(&self, networks: &Networks) -> Result<Prepared, String> {
        let config = WebhookClientConfig::new(&self.config);
        let (address, path) = locate(config)?;
        let server = match &address {
            Address::Fixed(origin) => origin.to_string(),
            Address::Service { namespace, name, port } => format!("{name}.{namespace}.svc:{port}"),
        };
        let Credentials { identity, authorization } =
            self.keyring.as_ref().map(|keyring| keyring.for_server(&server)).unwrap_or_default();
        let trust =
            Trust::from_bundle(&config.ca_bundle().decode()).ok_or("caBundle holds no certificate in PEM")?;
        let client = Client::new(Options { trust, identity, connect_timeout: CONNECT_TIMEOUT });
        let egress =
            if matches!(address, Address::Fixed(_)) { &networks.control_plane } else { &networks.cluster };
        let client = client.map(|client| client.via(egress));
        let path = path.trim_start_matches('/').to_owned();
        Ok(Prepared {
            client: client.map_err(|error| error.to_string())?,
            server,
            address,
            path,
            authorization,
        })
    }
}

fn count(registry: &Registry, server: &str, code: Option<StatusCode>) {
    let calls = registry.objects().metrics().counter(
        "rest_client_requests_total",
        "Calls of webhooks.",
        ["code", "method", "host"],
    );
    calls.with([code.as_ref().map_or("<error>", StatusCode::as_str), "POST", server]).inc();
}

/// The server, and the path on it.
fn locate(config: WebhookClientConfig<'_>) -> Result<(Address, &str), String> {
    let (url, service) = (config.url().get(), config.service());
    if url.is_empty() {
        let port = service.port().option().and_then(|port| port.try_into().ok()).unwrap_or(HTTPS_PORT);
        let (namespace, name) = (service.namespace().get().into(), service.name().get().into());
        return Ok((Address::Service { namespace, name, port }, service.path().get()));
    }
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest).trim_end_matches(['?', '#']);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let authority: Uri = authority.parse().map_err(|error| format!("the URL is unusable: {error}"))?;
    let host = authority.host().unwrap_or_default().trim_matches(['[', ']']);
    let origin = Origin::new(Scheme::Https, host, authority.port_u16().unwrap_or(HTTPS_PORT));
    Ok((Address::Fixed(origin.map_err(|error| error.to_string())?), path))
}

/// The pause after which a busy server asks to be called again.
fn retry_after(answer: &Response<Bytes>) -> Option<Duration> {
    let is_busy = answer.status() == StatusCode::TOO_MANY_REQUESTS || answer.status().is_server_error();
    let seconds = answer.headers().get(RETRY_AFTER).filter(|_| is_busy)?;
    seconds.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

fn successful(answer: Response<Bytes>) -> Result<Bytes, String> {
    let (code, body) = (answer.status(), answer.into_body());
    if code.is_success() {
        return Ok(body);
    }
    if code.is_redirection() {
        return Err(format!("it answered {code}, and redirects are not followed"));
    }
    let start = String::from_utf8_lossy(body.get(..MAX_QUOTED_BYTES).unwrap_or(&body));
    Err(format!("it answered {code}: {:?}", start.trim()))
}
