//! Sends a request for an aggregated API on to its server, and vouches for the user.

use std::sync::Arc;

use http::header::{HOST, LOCATION};
use http::{HeaderValue, StatusCode};
use keelson_kinds::Gate;
use keelson_kinds::Verb;
use keelson_object::{Reason, Status};
use keelson_registry::{Aggregator, RemoteApi, UserInfo, vouch_for};

use super::relay::Relay;
use super::{Inbound, encode, header, headers, stopped, with_query};
use crate::Api;
use crate::deadline::Deadline;
use crate::exchange::Exchange;
use crate::flow::Seat;
use crate::response::Response;
use crate::target::{STREAMS, Target};

const OPENAPI: &str = "/openapi/v3";

/// The remote API that a path belongs to, or whose OpenAPI it is.
pub(crate) fn find(aggregator: &Aggregator, path: &str) -> Option<Arc<RemoteApi>> {
    let described = path.strip_prefix(OPENAPI);
    let mut segments = described.unwrap_or(path).strip_prefix("/apis/")?.split('/');
    let remote = aggregator.find(segments.next()?, segments.next()?)?;
    let is_listed = remote.advertised.openapi_v3.is_some() && segments.next().is_none();
    (described.is_none() || is_listed).then_some(remote)
}

pub(crate) async fn forward(
    api: &Api,
    remote: &RemoteApi,
    user: &UserInfo,
    exchange: &Exchange<'_>,
    target: Option<&Target<'_>>,
    mut inbound: Inbound<'_>,
    seat: Seat,
) -> Result<Response, Status> {
    let relay = relay(api, remote, user, exchange, &inbound)?;
    let upgrade = inbound.upgrade.take().filter(|_| headers::asks_for_upgrade(&exchange.headers));
    let is_stream = target.is_some_and(|target| STREAMS.contains(&target.subresource));
    let is_watch = target.is_some_and(|target| target.verb == Some(Verb::Watch));
    let deadline = Deadline::new(&api.limits, &exchange.query, &seat)?;

    let answer = async {
        match upgrade {
            Some(upgrade) => deadline.begin(relay.splice(exchange, upgrade)).await,
            None if is_stream => relay.forward(inbound.body.take()).await,
            None if is_watch => deadline.begin(relay.forward(inbound.body.take())).await,
            None => deadline.run(seat.serve(relay.forward(inbound.body.take()))).await,
        }
    };
    let response = api.stopping.run_until_cancelled(answer).await.ok_or_else(stopped)?;
    let response = response.map_err(|status| match status.reason {
        Reason::Timeout => Status::new(Reason::Timeout, format_args!("{remote}: {}", status.message)),
        _ => remote.failure(&status.message),
    })?;

    // A client that followed it would take its credentials along.
    let is_redirect = response.status().is_redirection() && response.headers().contains_key(LOCATION);
    if is_redirect && !api.registry.config().connections.forwards_redirects {
        let message = format!("{remote}: it answered with a redirect, which is not permitted");
        return Err(Status::new(Reason::Unknown, message).with_code(StatusCode::BAD_GATEWAY.as_u16()));
    }
    let response = if is_stream { crate::stall::unhurried(response) } else { response };
    Ok(if is_stream || is_watch { crate::drain::endless(response) } else { response })
}

/// The path and query are written anew, so that the server reads them as authorization did.
fn relay<'a>(
    api: &'a Api,
    remote: &'a RemoteApi,
    user: &UserInfo,
    exchange: &Exchange<'_>,
    inbound: &Inbound<'_>,
) -> Result<Relay<'a>, Status> {
    if let Some(outage) = &remote.outage {
        return Err(remote.failure(outage));
    }
    if exchange.path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Status::bad_request("no segment of a path may be '.' or '..'"));
    }
    let (client, origin) = remote.server.route(&api.registry).map_err(|why| remote.failure(why))?;
    // The hash in our index may be out of date, and the server would answer that with a redirect.
    let pairs = exchange.query.pairs().filter(|_| !exchange.path.starts_with(OPENAPI));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let path = encode(exchange.path);

    let mut sent = headers::outbound(&exchange.headers, inbound.uri, inbound.from);
    sent.insert("x-forwarded-uri", header(path.clone())?);
    sent.insert("x-forwarded-proto", HeaderValue::from_static("https"));
    if let Some(host) = sent.get(HOST).cloned() {
        sent.insert("x-forwarded-host", host);
    }
    vouch_for(user, &mut sent).map_err(Status::bad_request)?;
    if !api.gates().is_on(Gate::RemoteRequestHeaderUID) {
        sent.remove("x-remote-uid");
    }

    let mut request = http::Request::new(());
    *request.uri_mut() = with_query(path, Some(&query)).try_into().map_err(Status::bad_request)?;
    *request.method_mut() = exchange.method.clone();
    *request.headers_mut() = sent;
    Ok(Relay { client, origin, request, stopping: &api.stopping, rate: None })
}
