//! The path of every request: parse, authenticate, audit, impersonate, queue, authorize, dispatch.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::ready;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, EXPECT, WARNING};
use http::{HeaderValue, Method};
use hyper::body::Incoming;
use keelson_auth::{Access, ResourceAccess};
use keelson_kinds::Gate;
use keelson_kinds::{Role, Verb};
use keelson_object::Status;
use keelson_registry::{Query as _, UserInfo, Warnings};
use keelson_timeline::{Phase, enter};
use percent_encoding::percent_decode_str;

use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::exchange::Exchange;
use crate::proxy::{self, Inbound, aggregated};
use crate::query::Query;
use crate::record::{AUDIT_ID, Record};
use crate::response::{self, Response};
use crate::target::Target;
use crate::upgrade::OnUpgrade;
use crate::{
    Api, BACKUP_PATH, OWN_PREFIX, ambiguity, backup, gzip, input, insight, route, verbosity, verbs, warnings,
    watch,
};

pub(crate) async fn answer(connection: Arc<Connection>, request: http::Request<Incoming>) -> Response {
    let (mut head, body) = request.into_parts();
    // The proxy takes it away.
    let mut body = Some(body);
    let upgrade = OnUpgrade::take(&mut head.extensions);
    let tunnel = upgrade.as_ref().map(|upgrade| upgrade.tunnel.clone());
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let target = Target::parse(&head.method, &path, &query);
    let mut exchange =
        Exchange { method: &head.method, path: &path, query, headers: head.headers, audit: None };
    let mut record = Record::open(connection.clone(), &exchange, &head.uri, target.as_ref());
    let warnings = Warnings::default();

    let inbound = Inbound { uri: &head.uri, from: connection.remote.ip(), body: &mut body, upgrade };
    let outcome = {
        let timeline = record.timeline.clone();
        timeline.follow(process(&connection, &mut exchange, target, inbound, &warnings, &mut record)).await
    };
    let mut response = outcome.unwrap_or_else(|status| exchange.failure(&status));

    // A client that sent `Expect` holds its body back until it is asked for.
    if let Some(body) = body
        && !http_body::Body::is_end_stream(&body)
        && !exchange.headers.contains_key(EXPECT)
    {
        record.timeline.enter(Phase::Receive);
        input::discard(body).await;
    }
    if head.method == Method::HEAD {
        response::drop_body(&mut response);
    }
    let headers = response.headers_mut();
    headers.insert(AUDIT_ID, record.id.clone());
    headers.entry(CACHE_CONTROL).or_insert(const { HeaderValue::from_static("no-cache, private") });
    insight::mark(exchange.path, headers);
    if let Some(route) = record.route.take() {
        route.announce(headers);
    }
    for warning in warnings::headers(&warnings.take()) {
        headers.append(WARNING, warning);
    }
    if let Some(trail) = &exchange.audit {
        Box::pin(trail.answer(&mut record, &mut response)).await;
    }
    response::split_if_large(&mut response);
    record.close_with(response, tunnel)
}

async fn process(
    connection: &Connection,
    exchange: &mut Exchange<'_>,
    target: Option<Target<'_>>,
    inbound: Inbound<'_>,
    warnings: &Warnings,
    record: &mut Record,
) -> Result<Response, Status> {
    let api = &*connection.api;

    let sender = api
        .authenticator
        .authenticate(&connection.peer, exchange.path, &mut exchange.headers, warnings)
        .await;
    record.user = sender.as_ref().ok().cloned();
    // One HTTP/2 connection can ask for much work at little cost, so a stranger does not get to keep one.
    if connection.is_http2
        && sender.as_deref().ok().is_none_or(keelson_auth::is_anonymous)
        && api.gates().is_on(Gate::UnauthenticatedHTTP2DOSMitigation)
    {
        connection.dismiss();
    }
    if let Some(tracer) = &api.tracer {
        tracer.begin(record, exchange);
    }
    if let Some(auditor) = &api.auditor {
        Box::pin(auditor.receive(record, exchange, target.as_ref())).await?;
    }
    let sender = sender?;
    ambiguity::refuse(inbound.uri.path(), target.as_ref())?;
    let user = api.authorizer.impersonate(sender.clone(), &mut exchange.headers).await?;
    record.impersonated = (!Arc::ptr_eq(&user, &sender)).then(|| user.clone());

    let mut seat = match api.flow.admit(&user, exchange, target.as_ref(), record).await {
        Ok(seat) => seat,
        Err(too_many) => return Ok(too_many.response()),
    };

    enter(Phase::Authorization);
    if !insight::guards_itself(api, &user, exchange.path) {
        authorize(api, &user, exchange, target.as_ref()).await?;
    }

    if let (Some(faults), Some(target)) = (api.serving.faults.as_ref().filter(|it| it.are_any()), &target)
        && let Some(refusal) =
            Box::pin(faults.strike(api, &user, exchange, target, record.is_long_running(), &mut seat)).await?
    {
        return Ok(refusal);
    }
    if let Some(remote) = aggregated::find(api.registry.aggregator(), exchange.path) {
        enter(Phase::Proxy);
        // Both servers know the request by one ID.
        exchange.headers.insert(AUDIT_ID, record.id.clone());
        return Box::pin(aggregated::forward(api, &remote, &user, exchange, target.as_ref(), inbound, seat))
            .await;
    }
    let compress = |response| {
        gzip::compress_if_large(response, || {
            api.gates().is_on(Gate::APIResponseCompression)
                && gzip::is_accepted(exchange.header(ACCEPT_ENCODING))
        })
    };
    // An error can quote a whole body, so it keeps its seat like any other answer.
    let finish =
        |outcome: Result<_, _>| Ok(outcome.map_or_else(|status| exchange.failure(&status), compress));
    Ok(match target {
        None if exchange.path == BACKUP_PATH => compress(backup::respond(api, &user, exchange.method).await?),
        None if exchange.path.starts_with(OWN_PREFIX) => {
            let deadline = Deadline::new(&api.limits, &exchange.query, &seat)?;
            enter(Phase::Storage);
            match Box::pin(insight::respond(api, &user, exchange, deadline, record)).await? {
                endless if record.is_following => endless,
                response => Box::pin(deadline.run(seat.serve(ready(finish(Ok(response)))))).await?,
            }
        }
        None if exchange.path == verbosity::PATH => {
            let deadline = Deadline::new(&api.limits, &exchange.query, &seat)?;
            Box::pin(deadline.run(verbosity::respond(api, exchange.method, inbound.body.as_mut()))).await?
        }
        None => {
            enter(Phase::Encode);
            let deadline = Deadline::new(&api.limits, &exchange.query, &seat)?;
            deadline.run(seat.serve(api.document(exchange).map(finish))).await?
        }
        Some(target) => {
            let resource = route::find(api.registry.objects(), &target).await?;
            let (verb, mut request) = route::resolve(resource, exchange.method, &target, user, warnings)?;
            if let Some(trail) = &exchange.audit {
                request.audit = trail.annotations.clone();
            }
            if exchange.method != Method::GET && api.registry.objects().is_recorded() {
                request.sender = exchange.sender(record.impersonated.is_some().then_some(&sender));
            }
            record.resource = Some(request.resource.clone());
            record.running = api.meters.begin(record);
            if request.subresource().is_some_and(|part| part.role == Role::Connection) {
                enter(Phase::Proxy);
                return Box::pin(proxy::connect(api, exchange, &request, inbound)).await;
            }
            enter(Phase::Storage);
            if verb == Verb::Watch {
                return watch::start(api, exchange, &target, &request, inbound.upgrade, seat).await;
            }
            let deadline = Deadline::new(&api.limits, &exchange.query, &seat)?;
            let work = verbs::perform(&api.registry, verb, exchange, &request, inbound.body);
            deadline.run(seat.serve(work.map(finish))).await?
        }
    })
}

async fn authorize(
    api: &Api,
    user: &Arc<UserInfo>,
    exchange: &Exchange<'_>,
    target: Option<&Target<'_>>,
) -> Result<(), Status> {
    let (method, name);
    let access = match target {
        None => {
            method = exchange.method.as_str().to_ascii_lowercase();
            Access { user, verb: &method, target: keelson_auth::Target::Path(exchange.path) }
        }
        Some(
            target @ &Target { verb, group, version, resource, subresource, namespace, is_watch_path, .. },
        ) => {
            // A rule for one named object covers a list or a watch that can show no other.
            name = target.only_name(&exchange.query);
            let mut access = ResourceAccess {
                group,
                version,
                resource,
                subresource,
                namespace,
                name: &name,
                ..Default::default()
            };
            if matches!(verb, Some(Verb::List | Verb::Watch | Verb::DeleteCollection)) && !is_watch_path {
                access.field_selector = exchange.query.text("fieldSelector");
                access.label_selector = exchange.query.text("labelSelector");
            }
            Access::resource(user, verb.map_or("", Verb::as_str), access)
        }
    };
    let Some(trail) = &exchange.audit else { return api.authorizer.authorize(&access).await };
    let decision = api.authorizer.decide(&access).await;
    trail.note_decision(&decision);
    decision.enforce(&access)
}
