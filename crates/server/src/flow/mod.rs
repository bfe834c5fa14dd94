//! Flow control: which requests run now, which wait, and which are refused.
//!
//! `size` says how many seats a request needs. `fairness` finds its level in the `table`, where it
//! may wait in the `queues`; `borrowing` moves seats between levels. Without fairness, `in_flight`
//! alone sets the limits. Either way, large lists then share the processors by `turns`.

mod borrowing;
mod dumps;
mod fairness;
mod in_flight;
mod level;
mod meters;
mod queues;
mod rules;
mod size;
mod table;
mod turns;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::quality::RandomState;
use futures_util::TryFutureExt;
use futures_util::stream::{self, StreamExt};
use http::StatusCode;
use http::header::RETRY_AFTER;
use keelson_kinds::Verb;
use keelson_object::Status;
use keelson_registry::{Objects, UserInfo};
use keelson_timeline::{Phase, enter};

use self::fairness::{Fairness, Place, RetryAfter};
use self::in_flight::{Counted, InFlight};
use self::level::Visitor;
use self::queues::Size;
pub(crate) use self::table::Route;
use self::turns::{Lane, Turns};
use crate::Limits;
use crate::deadline::time_limit;
use crate::exchange::Exchange;
use crate::record::Record;
use crate::response::{self, Body, Response};
use crate::target::Target;

/// A request waits for a quarter of its time limit, and no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct FlowControl {
    objects: Objects,
    limits: Limits,
    fairness: Option<Fairness>,
    /// Reads, and writes.
    waiting: [Arc<InFlight>; 2],
    executing: [Arc<InFlight>; 2],
    turns: Arc<Turns>,
    /// Random, so that nobody can pick a name whose queues are those of another.
    hasher: RandomState,
}

/// A request's right to run. Dropping it lets the next one in.
#[derive(Default)]
pub(crate) struct Seat {
    _place: Option<Place>,
    _counted: Option<Counted>,
    pub(crate) lane: Lane,
    pub(crate) waited: Duration,
}

/// A request for which there is no room.
pub(crate) struct TooMany(RetryAfter);

impl FlowControl {
    pub(crate) fn new(objects: &Objects, limits: &Limits) -> Self {
        let seats = limits.reads_in_flight.saturating_add(limits.writes_in_flight);
        let capacities =
            if limits.is_fair { [seats; 2] } else { [limits.reads_in_flight, limits.writes_in_flight] };
        Self {
            objects: objects.clone(),
            limits: limits.clone(),
            fairness: limits.is_fair.then(|| Fairness::new(objects, seats)),
            waiting: InFlight::pair(objects.metrics(), true, capacities),
            executing: InFlight::pair(objects.metrics(), false, capacities),
            turns: Arc::new(Turns::new()),
            hasher: RandomState::default(),
        }
    }

    /// Waits for the request's seats, and notes its schema in `record`.
    pub(crate) async fn admit(
        &self,
        user: &Arc<UserInfo>,
        exchange: &Exchange<'_>,
        target: Option<&Target<'_>>,
        record: &mut Record,
    ) -> Result<Seat, TooMany> {
        let verb = target.and_then(|target| target.verb);
        let is_watch = verb == Some(Verb::Watch);
        if record.is_long_running() && !is_watch {
            return Ok(Seat::default());
        }
        let (arrived, kind) = (Instant::now(), usize::from(!exchange.method.is_safe()));
        let seats = size::seats(&self.objects, exchange, target);
        let is_large_list = seats > 1 && exchange.method.is_safe();
        let lane = |flow| if is_large_list { self.turns.lane(flow) } else { Lane::default() };

        let classify =
            |fairness: &Fairness| fairness.table(arrived).classify(user, exchange, target).cloned();
        let Some((fairness, route)) = self.fairness.as_ref().and_then(|it| Some((it, classify(it)?))) else {
            let limit = [self.limits.reads_in_flight, self.limits.writes_in_flight][kind];
            let counted = if is_watch { None } else { self.executing[kind].enter(limit, arrived) };
            if counted.is_none() && !is_watch && !user.in_group("system:masters") {
                return Err(TooMany(RetryAfter(1)));
            }
            return Ok(Seat {
                _counted: counted,
                lane: lane(self.hasher.hash_one(&user.name)),
                ..Seat::default()
            });
        };

        record.route = Some(route.clone());
        let flow = self.hasher.hash_one((&route.name, route.flow(user, target)));
        let size = Size { seats: seats.min(route.most_seats), is_large: seats > 1 };
        let (method, uri) = (record.method.clone(), record.uri.clone());
        let visitor = Visitor { route, user: user.clone(), method, uri, arrived };
        let mut place = Fairness::enter(visitor, size, flow, is_watch).map_err(TooMany)?;
        let mut started = arrived;
        if place.must_wait() {
            enter(Phase::Queue);
            let _counted = self.waiting[kind].enter(0, arrived);
            let limit = time_limit(&self.limits, &exchange.query).unwrap_or(self.limits.request_timeout);
            place = Box::pin(fairness.wait(place, arrived, LONGEST_WAIT.min(limit / 4)))
                .await
                .map_err(TooMany)?;
            started = Instant::now();
        }
        let counted = self.executing[kind].enter(0, started);
        Ok(Seat { _place: Some(place), _counted: counted, lane: lane(flow), waited: started - arrived })
    }

    /// `None` if the path is not that of a debug endpoint.
    pub(crate) fn respond(&self, exchange: &Exchange<'_>) -> Option<Response> {
        let name = exchange.path.strip_prefix(dumps::PREFIX).filter(|_| self.limits.has_debug_endpoints)?;
        let text = dumps::dump(&self.fairness.as_ref()?.table(Instant::now()), name, &exchange.query)?;
        Some(response::text(StatusCode::OK, text))
    }

    /// Brings its metrics up to now.
    pub(crate) fn refresh(&self) {
        let table = self.fairness.as_ref().map(|fairness| fairness.table(Instant::now()));
        let places = table.map(|table| {
            meters::refresh(self.objects.metrics(), &table);
            table.levels.values().map(|level| level.lock().queues.overflow.places()).sum::<f64>()
        });
        self.waiting.iter().for_each(|count| count.refresh(places));
        self.executing.iter().for_each(|count| count.refresh(None));
    }
}

impl Seat {
    /// Keeps the seat until the last chunk of the answer is made. A [`crate::deadline::Deadline`] must
    /// run it, so that a client that stops reading holds neither the seat for ever, nor a turn.
    // Not `async`, which would hold `work` twice in the task of every request.
    pub(crate) fn serve(
        self,
        work: impl Future<Output = Result<Response, Status>>,
    ) -> impl Future<Output = Result<Response, Status>> {
        self.lane.pace(work).map_ok(|response| self.keep_for(response))
    }

    /// So seats bound the memory of the large answers that are not read.
    fn keep_for(self, mut response: Response) -> Response {
        response::split_if_large(&mut response);
        let Body::Chunks(chunks) = response.body_mut() else { return response };
        let chunks = std::mem::replace(chunks, stream::empty().boxed());
        let paced = stream::unfold((self, chunks), |(seat, mut chunks)| async move {
            let chunk = seat.lane.pace(chunks.next()).await?;
            Some((chunk, (seat, chunks)))
        });
        response.map(|_| Body::Chunks(paced.boxed()))
    }
}

impl TooMany {
    pub(crate) fn retry_after(seconds: u32) -> Self {
        Self(RetryAfter(seconds))
    }

    pub(crate) fn response(self) -> Response {
        let mut response =
            response::text(StatusCode::TOO_MANY_REQUESTS, "Too many requests, please try again later.\n");
        response.headers_mut().insert(RETRY_AFTER, self.0.0.into());
        response
    }
}
