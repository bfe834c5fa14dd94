//! Starts a watch, as a streamed response or on a WebSocket.

mod feed;
mod stream;
mod websocket;

use std::time::Duration;

use keelson_kinds::Verb;
use keelson_object::Status;
use keelson_registry::{ListOptions, Request};

use self::feed::Feed;
use crate::Api;
use crate::exchange::Exchange;
use crate::flow::Seat;
use crate::media::Format;
use crate::render::Presenter;
use crate::response::{self, Response};
use crate::target::Target;
use crate::upgrade::OnUpgrade;

pub(crate) async fn start(
    api: &Api,
    exchange: &Exchange<'_>,
    target: &Target<'_>,
    request: &Request,
    upgrade: Option<OnUpgrade>,
    seat: Seat,
) -> Result<Response, Status> {
    let presenter = Presenter::negotiate(exchange, request, Verb::Watch)?;
    let format = presenter.format();
    let options = ListOptions::from_query(&exchange.query, true)?;
    let watching = api.registry.watch(request, &options).await?;
    let lifetime = options.timeout.or_else(|| spread(api.limits.min_watch_timeout));
    let patience = api.limits.request_timeout;
    let resource = &request.resource;
    let sent = api.meters.watch_events.with([&resource.group, &resource.version, &resource.plural]);
    let mut feed =
        Feed::new(watching, presenter, options.allow_bookmarks, lifetime, api.drain.watch_end(), sent);
    feed.occupy(seat, patience);
    feed.expiry =
        api.serving.faults.as_ref().map(|faults| Box::new(faults.expiry(&request.user, exchange, target)));

    if let Some(upgrade) = upgrade.filter(|_| crate::websocket::is_asked_for(exchange)) {
        return websocket::accept(exchange, upgrade, feed, format, patience);
    }
    let content_type = match format {
        Format::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
        _ => format.media_type(),
    };
    Ok(crate::drain::endless(response::chunks(content_type, stream::writes(feed, patience))))
}

/// So that clients that connected together do not all come back together.
fn spread(shortest: Duration) -> Option<Duration> {
    (!shortest.is_zero()).then(|| shortest.mul_f64(1.0 + fastrand::f64()))
}
