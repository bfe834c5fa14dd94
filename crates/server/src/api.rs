//! Everything that requests are answered from, and the paths that are not resources.

use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use keelson_auth::{Authenticator, Authorizer};
use keelson_kinds::Gates;
use keelson_object::{Status, value};
use keelson_registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::discovery::Discovery;
use crate::drain::Drain;
use crate::exchange::{Exchange, no_such_path, wrong_method};
use crate::flow::FlowControl;
use crate::health::{Check, Health};
use crate::issuer::Issuer;
use crate::metrics::{self, RequestMeters, Scraping};
use crate::openapi::{self, OpenApi};
use crate::response::Response;
use crate::{Auditor, Backends, Insight, Serving, Tracer, log_files, render, version};

pub struct Api {
    pub(crate) registry: Registry,
    pub(crate) authenticator: Arc<Authenticator>,
    pub(crate) authorizer: Arc<Authorizer>,
    pub(crate) backends: Backends,
    pub(crate) auditor: Option<Arc<Auditor>>,
    pub(crate) tracer: Option<Arc<Tracer>>,
    pub(crate) insight: Arc<dyn Insight>,
    pub(crate) limits: Limits,
    pub(crate) stopping: CancellationToken,
    pub(crate) serving: Serving,
    pub(crate) drain: Drain,
    pub(crate) flow: FlowControl,
    pub(crate) meters: RequestMeters,
    pub(crate) scraping: Scraping,
    pub(crate) health: Health,
    discovery: Discovery,
    openapi: OpenApi,
    issuer: Issuer,
}

pub struct Parts {
    pub registry: Registry,
    pub authenticator: Arc<Authenticator>,
    pub authorizer: Arc<Authorizer>,
    pub backends: Backends,
    pub auditor: Option<Arc<Auditor>>,
    pub tracer: Option<Arc<Tracer>>,
    pub insight: Arc<dyn Insight>,
    pub checks: Vec<Check>,
    pub limits: Limits,
    pub scraping: Scraping,
    /// Where the cluster reaches this server.
    pub advertised: SocketAddr,
    pub serving: Serving,
    /// Cancelling it ends all watches and proxied streams, and makes the listener wind down.
    pub stopping: CancellationToken,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// For all but watches and proxied requests. A request's `timeout` can only shorten it.
    pub request_timeout: Duration,
    /// A watch without `timeoutSeconds` lasts one to two times this long. Zero is for ever.
    pub min_watch_timeout: Duration,
    pub streams_per_connection: Option<NonZero<u32>>,
    /// With priority and fairness, the next two add up to the seats. Without, each is a limit, unless it is zero.
    pub is_fair: bool,
    pub reads_in_flight: u32,
    pub writes_in_flight: u32,
    pub has_debug_endpoints: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_timeout: Duration::from_secs(60),
            min_watch_timeout: Duration::from_secs(1800),
            streams_per_connection: None,
            is_fair: true,
            reads_in_flight: 400,
            writes_in_flight: 200,
            has_debug_endpoints: true,
        }
    }
}

impl Api {
    pub fn new(parts: Parts) -> Self {
        let Parts {
            registry,
            authenticator,
            authorizer,
            backends,
            auditor,
            tracer,
            insight,
            checks,
            limits,
            scraping,
            advertised,
            serving,
            stopping,
        } = parts;
        let external = serving.external_address(advertised);
        let gates = *registry.objects().gates();
        let discovery = Discovery::new(external.clone(), gates, registry.aggregator());
        let (health, openapi) = (Health::new(checks), OpenApi::new(gates, registry.aggregator()));
        Self {
            issuer: Issuer::new(authenticator.clone(), &external),
            flow: FlowControl::new(registry.objects(), &limits),
            meters: RequestMeters::new(registry.objects().metrics()),
            scraping,
            drain: Drain::new(&serving, &stopping),
            serving,
            registry,
            authenticator,
            authorizer,
            backends,
            auditor,
            tracer,
            insight,
            limits,
            stopping,
            health,
            discovery,
            openapi,
        }
    }

    pub(crate) fn gates(&self) -> &Gates {
        self.registry.objects().gates()
    }

    /// Answers an authorized request for a path that is not a resource's.
    pub(crate) async fn document(&self, exchange: &Exchange<'_>) -> Result<Response, Status> {
        if let Some(report) = self.health.respond(exchange.path, &exchange.query).await {
            return Ok(report);
        }
        if let Some(answer) =
            metrics::respond(self, exchange.path).await.or_else(|| self.flow.respond(exchange))
        {
            return Ok(answer);
        }
        // With thousands of CRDs, to make one of these anew takes long.
        if matches!(exchange.path, "/apis" | "/apis/") || exchange.path.starts_with("/openapi") {
            keelson_crew::leave().await;
        }
        let resources = &self.registry.objects().catalog().resources();
        if let Some(answer) =
            self.discovery.respond(resources, exchange).or_else(|| self.issuer.respond(exchange))
        {
            return answer;
        }
        if let Some(answer) = self.openapi.respond(resources, exchange).await {
            return answer;
        }
        if let Some(directory) =
            self.serving.log_directory.as_ref().filter(|_| exchange.method == Method::GET)
            && let Some(answer) = log_files::respond(directory, exchange.path).await
        {
            return answer;
        }
        let mut document = match exchange.path {
            "/version" | "/version/" => version::info(self.gates().release()),
            "/" => value!({"paths": self.paths()}),
            _ => return Err(no_such_path()),
        };
        if let Some(reported) = self.serving.version.as_ref().filter(|_| exchange.path != "/") {
            document.ensure_map().insert("gitVersion", reported.as_str());
        }
        match *exchange.method {
            Method::GET => Ok(render::indented_json(StatusCode::OK, &document)),
            _ => Err(wrong_method()),
        }
    }

    fn paths(&self) -> Vec<String> {
        let mut paths = self.discovery.paths(&self.registry.objects().catalog().resources());
        paths.extend(self.health.paths());
        paths.extend(
            openapi::PATHS.iter().chain(&metrics::PATHS).chain(&["/version"]).map(|path| path.to_string()),
        );
        paths.extend(self.issuer.paths());
        paths.extend(self.serving.log_directory.as_ref().map(|_| log_files::PATH.into()));
        paths.sort();
        paths
    }
}
