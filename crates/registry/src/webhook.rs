//! Calls the server that a `clientConfig` names, for admission or for conversion.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{Request, Response, Uri};
use keelson_client::{Client, Options, Origin, Scheme, Trust};
use keelson_object::Value;
use keelson_types::admissionregistration::v1::WebhookClientConfig;
use keelson_types::view::View;

use crate::Registry;

const HTTPS_PORT: u16 = 443;
/// Each call's own timeout is at most this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_QUOTED_BYTES: usize = 256;

/// Making one costs nothing, and cannot fail. It keeps its connections for as long as it lives.
pub struct Webhook {
    config: Value,
    client: OnceLock<Result<Client, String>>,
}

impl Webhook {
    pub fn new(client_config: &Value) -> Self {
        Self { config: client_config.clone(), client: OnceLock::new() }
    }

    /// Posts JSON, and gives the body of a successful answer. The error is the cause, in words.
    pub async fn post(
        &self,
        registry: &Registry,
        json: Bytes,
        timeout: Duration,
        max_answer_bytes: usize,
    ) -> Result<Bytes, String> {
        let config = WebhookClientConfig::new(&self.config);
        let client = self.client.get_or_init(|| client(config)).as_ref()?;
        let (origin, path) = locate(registry, config)?;
        let path = path.trim_start_matches('/');
        let request = Request::post(format!("/{path}?timeout={}s", timeout.as_millis().div_ceil(1000)))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .header(USER_AGENT, "kube-apiserver-admission")
            .body(json)
            .map_err(|error| format!("the path is unusable: {error}"))?;
        let answer = client.fetch(&origin, request, timeout, max_answer_bytes).await;
        successful(answer.map_err(|error| error.to_string())?)
    }
}

fn client(config: WebhookClientConfig<'_>) -> Result<Client, String> {
    let trust =
        Trust::from_bundle(&config.ca_bundle().decode()).ok_or("caBundle holds no certificate in PEM")?;
    Client::new(Options { trust, identity: None, connect_timeout: CONNECT_TIMEOUT })
        .map_err(|error| error.to_string())
}

/// The server, and the path on it.
fn locate<'a>(registry: &Registry, config: WebhookClientConfig<'a>) -> Result<(Origin, &'a str), String> {
    let (url, service) = (config.url().get(), config.service());
    if url.is_empty() {
        let port = service.port().option().and_then(|port| port.try_into().ok()).unwrap_or(HTTPS_PORT);
        let origin = registry.route_to_service(service.namespace().get(), service.name().get(), port);
        return Ok((origin.map_err(|status| status.message.to_string())?, service.path().get()));
    }
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let authority: Uri = authority.parse().map_err(|error| format!("the URL is unusable: {error}"))?;
    let host = authority.host().unwrap_or_default().trim_matches(['[', ']']);
    let origin = Origin::new(Scheme::Https, host, authority.port_u16().unwrap_or(HTTPS_PORT));
    Ok((origin.map_err(|error| error.to_string())?, path))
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
