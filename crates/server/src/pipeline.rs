//! The path of every request: parse, authenticate, impersonate, authorize, dispatch.

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, EXPECT, WARNING};
use http::{HeaderName, HeaderValue, Method};
use hyper::body::Incoming;
use keelson_auth::{Access, ResourceAccess};
use keelson_kinds::{Role, Verb};
use keelson_object::Status;
use keelson_object::selector::FieldSelector;
use keelson_registry::{Query as _, UserInfo, Warnings};
use percent_encoding::percent_decode_str;
use uuid::Uuid;

use crate::deadline::Deadline;
use crate::exchange::Exchange;
use crate::listener::Connection;
use crate::proxy::{self, Inbound, aggregated};
use crate::query::Query;
use crate::response::{self, Response};
use crate::target::Target;
use crate::{Api, gzip, input, route, verbs, warnings, watch};

const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");

pub(crate) async fn answer(connection: &Connection, request: http::Request<Incoming>) -> Response {
    let (mut head, body) = request.into_parts();
    // The proxy takes it away.
    let mut body = Some(body);
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let mut exchange = Exchange { method: &head.method, path: &path, query, headers: head.headers };
    let warnings = Warnings::default();

    let inbound = Inbound {
        uri: &head.uri,
        from: connection.remote.ip(),
        body: &mut body,
        upgrade: head.extensions.remove(),
    };
    let outcome = process(connection, &mut exchange, inbound, &warnings).await;
    let mut response = outcome.unwrap_or_else(|status| exchange.failure(&status));

    // A client that sent `Expect` holds its body back until it is asked for.
    if let Some(body) = body
        && !http_body::Body::is_end_stream(&body)
        && !exchange.headers.contains_key(EXPECT)
    {
        input::discard(body).await;
    }
    if head.method == Method::HEAD {
        response::drop_body(&mut response);
    }
    let headers = response.headers_mut();
    headers.insert(AUDIT_ID, exchange.headers.remove(AUDIT_ID).unwrap_or_else(new_audit_id));
    headers.entry(CACHE_CONTROL).or_insert(const { HeaderValue::from_static("no-cache, private") });
    for warning in warnings::headers(&warnings.take()) {
        headers.append(WARNING, warning);
    }
    // No query: that of an exec or of a proxied request may hold a secret.
    tracing::debug!(from = %connection.remote, "{} {:?} {}", head.method, head.uri.path(), response.status().as_u16());
    response
}

async fn process(
    connection: &Connection,
    exchange: &mut Exchange<'_>,
    inbound: Inbound<'_>,
    warnings: &Warnings,
) -> Result<Response, Status> {
    let api = &*connection.api;
    let target = Target::parse(exchange.method, exchange.path, &exchange.query);

    let user = api.authenticator.authenticate(&connection.peer, &mut exchange.headers, warnings).await?;
    let user = api.authorizer.impersonate(user, &mut exchange.headers).await?;
    authorize(api, &user, exchange, target.as_ref()).await?;

    if let Some(remote) = aggregated::find(api.registry.aggregator(), exchange.path) {
        // Both servers know the request by one ID.
        exchange.headers.entry(AUDIT_ID).or_insert_with(new_audit_id);
        return Box::pin(aggregated::forward(api, &remote, &user, exchange, target.as_ref(), inbound)).await;
    }
    let response = match target {
        None => api.document(exchange).await?,
        Some(target) => match route::resolve(api, exchange.method, &target, user, warnings)? {
            (Verb::Watch, request) => return watch::start(api, exchange, &request, inbound.upgrade).await,
            (_, request) if request.subresource().is_some_and(|part| part.role == Role::Connection) => {
                return Box::pin(proxy::connect(api, exchange, &request, inbound)).await;
            }
            (verb, request) => {
                let deadline = Deadline::new(&api.limits, &exchange.query)?;
                deadline.run(verbs::perform(&api.registry, verb, exchange, &request, inbound.body)).await?
            }
        },
    };
    Ok(gzip::compress_if_large(response, || gzip::is_accepted(exchange.header(ACCEPT_ENCODING))))
}

async fn authorize(
    api: &Api,
    user: &Arc<UserInfo>,
    exchange: &Exchange<'_>,
    target: Option<&Target<'_>>,
) -> Result<(), Status> {
    let Some(&Target { verb, group, resource, subresource, namespace, name, is_watch_path, .. }) = target
    else {
        let verb = &exchange.method.as_str().to_ascii_lowercase();
        let target = keelson_auth::Target::Path(exchange.path);
        return api.authorizer.authorize(&Access { user, verb, target }).await;
    };
    let mut access = ResourceAccess { group, resource, subresource, namespace, name, field_selector: "" };
    if matches!(verb, Some(Verb::List | Verb::Watch | Verb::DeleteCollection)) && !is_watch_path {
        access.field_selector = exchange.query.text("fieldSelector");
    }
    // A rule for one named object covers a list or a watch that can show no other.
    let selects = !access.field_selector.is_empty() && verb != Some(Verb::DeleteCollection);
    let selector = selects.then(|| FieldSelector::parse(access.field_selector).ok()).flatten();
    if let Some(only) = selector.as_ref().and_then(|selector| selector.required_value("metadata.name")) {
        access.name = if route::is_safe_name(only) { only } else { "" };
    }
    api.authorizer.authorize(&Access::resource(user, verb.map_or("", Verb::as_str), access)).await
}

fn new_audit_id() -> HeaderValue {
    let mut text = Uuid::encode_buffer();
    let text = Uuid::new_v4().hyphenated().encode_lower(&mut text);
    let mut id = HeaderValue::from_str(text).unwrap_or(HeaderValue::from_static(""));
    // It never repeats, so it is kept out of HTTP/2's table of recent headers.
    id.set_sensitive(true);
    id
}
