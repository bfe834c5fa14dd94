//! Requests that another server answers: a kubelet, whatever listens in a Pod, or an aggregated server.
//!
//! The registry says where each goes. Only an aggregated one has a time limit, and all end when the server stops.

pub(crate) mod aggregated;
mod command;
mod headers;
mod links;
mod log;
mod relay;
mod spdy;
mod throttle;
mod tunnel;

use std::net::IpAddr;
use std::time::Duration;

use http::header::{HOST, LOCATION};
use http::{HeaderValue, Method, StatusCode, Uri};
use hyper::body::Incoming;
use keelson_client::{Client, Options, Trust};
use keelson_kinds::Gate;
use keelson_object::{Reason, Status};
use keelson_registry::{CreateAuthorizer, Destination, Link, Party, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use self::links::Links;
use self::relay::Relay;
use crate::exchange::Exchange;
use crate::response::{self, Response};
use crate::upgrade::OnUpgrade;
use crate::{Api, drain, stall, websocket};

const WORKLOAD_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A client for each [`Party`], so that no connection is shared between two.
pub struct Backends {
    kubelet: Client,
    unverified_kubelet: Client,
    workload: Client,
}

impl Backends {
    pub fn new(kubelet: Options, egress: &keelson_client::Egress) -> Result<Self, keelson_client::Error> {
        // A Pod's certificate cannot be expected to name the address at which it is dialled.
        let workload =
            Options { trust: Trust::Anyone, identity: None, connect_timeout: WORKLOAD_CONNECT_TIMEOUT };
        Ok(Self {
            unverified_kubelet: Client::new(Options { trust: Trust::Anyone, ..kubelet.clone() })?.via(egress),
            kubelet: Client::new(kubelet)?.via(egress),
            workload: Client::new(workload)?.via(egress),
        })
    }
}

/// The parts of a request that only a proxy needs.
pub(crate) struct Inbound<'a> {
    pub(crate) uri: &'a Uri,
    pub(crate) from: IpAddr,
    pub(crate) body: &'a mut Option<Incoming>,
    pub(crate) upgrade: Option<OnUpgrade>,
}

pub(crate) async fn connect(
    api: &Api,
    exchange: &Exchange<'_>,
    request: &Request,
    inbound: Inbound<'_>,
) -> Result<Response, Status> {
    let answer = api.stopping.run_until_cancelled(dispatch(api, exchange, request, inbound)).await;
    answer.unwrap_or_else(|| Err(stopped())).map(drain::endless).map(stall::unhurried)
}

async fn dispatch(
    api: &Api,
    exchange: &Exchange<'_>,
    request: &Request,
    mut inbound: Inbound<'_>,
) -> Result<Response, Status> {
    let upgrade = inbound.upgrade.take().filter(|_| headers::asks_for_upgrade(&exchange.headers));
    match request.subresource {
        "proxy" => {}
        "log" => _ = exchange.negotiate(|_| true)?,
        // A WebSocket starts with a GET, but someone who may only read must not run commands.
        _ if upgrade.is_some()
            && exchange.method == Method::GET
            && api.gates().is_on(Gate::AuthorizePodWebsocketUpgradeCreatePermission) =>
        {
            api.authorizer.authorize_create(request).await?
        }
        _ => {}
    }
    let root = root(request);
    let tail = exchange.path.split_once(&root).map_or("", |(_, tail)| tail);
    let link = api.registry.connect(request, &exchange.query, tail).await?;

    let is_websocket = websocket::is_asked_for(exchange);
    let offers = |wanted| is_websocket && websocket::protocols(&exchange.headers).any(|name| name == wanted);
    let relay = |destination| relay(api, destination, exchange, &inbound, None);
    match (link, upgrade) {
        (Link::Log(None), _) => Ok(response::empty(StatusCode::NO_CONTENT)),
        (Link::PretendLog(text), _) => Ok(response::text(StatusCode::OK, text)),
        (Link::Log(Some(to)), upgrade) => {
            log::stream(relay(to)?, exchange, request, upgrade.filter(|_| is_websocket)).await
        }
        (Link::Proxy(to), upgrade) => proxy(api, to, exchange, inbound, upgrade, &root).await,
        (_, None) => Err(Status::bad_request("Upgrade request required")),
        (Link::Command(to, streams), Some(upgrade))
            if offers(command::PROTOCOL)
                && api.gates().is_on(Gate::TranslateStreamCloseWebsocketRequests) =>
        {
            command::translate(relay(to)?, exchange, upgrade, streams).await
        }
        (Link::PortForward(to), Some(upgrade))
            if offers(tunnel::PROTOCOL) && api.gates().is_on(Gate::PortForwardWebsockets) =>
        {
            tunnel::open(relay(to)?, exchange, upgrade).await
        }
        (Link::Command(to, _) | Link::PortForward(to), Some(upgrade)) => {
            relay(to)?.splice(exchange, upgrade).await
        }
    }
}

async fn proxy(
    api: &Api,
    destination: Destination,
    exchange: &Exchange<'_>,
    inbound: Inbound<'_>,
    upgrade: Option<OnUpgrade>,
    root: &str,
) -> Result<Response, Status> {
    let (root, query) = (encode(root), inbound.uri.query());
    // Without the slash, a browser would resolve the page's relative links outside the proxy.
    if destination.path.is_empty()
        && upgrade.is_none()
        && matches!(*exchange.method, Method::GET | Method::HEAD)
    {
        let mut response = response::empty(StatusCode::MOVED_PERMANENTLY);
        response.headers_mut().insert(LOCATION, header(with_query(root + "/", query))?);
        return Ok(response);
    }
    let public_uri = header(root.clone() + &encode(&destination.path))?;
    let mut relay = relay(api, destination, exchange, &inbound, query)?;
    if let Some(upgrade) = upgrade {
        return relay.splice(exchange, upgrade).await;
    }
    relay.request.headers_mut().insert("x-forwarded-uri", public_uri);
    Links::prepare(relay.request.headers_mut());
    let own_host = inbound.uri.authority().map_or(exchange.header(HOST), |authority| authority.as_str());
    let links = Links { root, backend_host: relay.origin.to_string(), own_host: own_host.into() };
    Ok(links.rewrite(relay.forward(inbound.body.take()).await?))
}

/// `query` takes the place of the destination's parameters.
fn relay<'a>(
    api: &'a Api,
    destination: Destination,
    exchange: &Exchange<'_>,
    inbound: &Inbound<'_>,
    query: Option<&str>,
) -> Result<Relay<'a>, Status> {
    let Destination { origin, party, path, parameters } = destination;
    let client = match party {
        Party::Kubelet => &api.backends.kubelet,
        Party::UnverifiedKubelet => &api.backends.unverified_kubelet,
        Party::Workload => &api.backends.workload,
    };
    let parameters = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    let target = with_query(encode(if path.is_empty() { "/" } else { &path }), query.or(Some(&parameters)));
    let mut request = http::Request::new(());
    *request.uri_mut() = target.try_into().map_err(Status::bad_request)?;
    *request.method_mut() = exchange.method.clone();
    *request.headers_mut() = headers::outbound(&exchange.headers, inbound.uri, inbound.from);
    Ok(Relay { client, origin, request, stopping: &api.stopping, rate: api.serving.stream_bytes_per_second })
}

/// The subresource's own path, not percent-encoded.
fn root(request: &Request) -> String {
    let Request { resource, namespace, name, subresource, .. } = request;
    let scope = if resource.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
    format!("/api/{}{scope}/{}/{name}/{subresource}", resource.version, resource.plural)
}

fn encode(path: &str) -> String {
    const ESCAPED: AsciiSet = {
        let (mut escaped, mut kept) =
            (NON_ALPHANUMERIC.union(AsciiSet::EMPTY), b"/-._~!$&'()*+,;=:@".as_slice());
        while let [byte, rest @ ..] = kept {
            (escaped, kept) = (escaped.remove(*byte), rest);
        }
        escaped
    };
    utf8_percent_encode(path, &ESCAPED).to_string()
}

fn with_query(path: String, query: Option<&str>) -> String {
    match query {
        None | Some("") => path,
        Some(query) => format!("{path}?{query}"),
    }
}

fn header(text: String) -> Result<HeaderValue, Status> {
    text.try_into().map_err(Status::bad_request)
}

fn stopped() -> Status {
    Status::new(Reason::ServiceUnavailable, "the server is shutting down")
}
