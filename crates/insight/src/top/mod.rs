//! `/keelson/top`: who loads the server, what is slow or large, and which fields are fought over.
//!
//! Every table has a fixed size, and ages only when it is written or read, so an idle server does nothing.

mod clients;
mod fights;
mod series;
mod slowest;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use keelson_auth::{Access, Authorizer, ResourceAccess};
use keelson_object::ownership::Takeover;
use keelson_object::{Status, Str, Value, time, value};
use keelson_registry::{Objects, Query, Request, TakeoverObserver};
use keelson_server::{Question, Traffic};
use parking_lot::Mutex;

use self::clients::Clients;
use self::fights::Fights;
use self::series::{Measure, STEP_SECONDS};
use self::slowest::Slowest;

const DEFAULT_LIMIT: usize = 20;
/// Of any text that a client chose.
const MAX_TEXT_BYTES: usize = 256;

/// Times in its tables count from `started`.
pub struct Top {
    started: Instant,
    requests: Mutex<(Clients, Slowest)>,
    fights: Mutex<Fights>,
}

impl Default for Top {
    fn default() -> Self {
        Self { started: Instant::now(), requests: Mutex::default(), fights: Mutex::default() }
    }
}

impl TakeoverObserver for Top {
    fn note(&self, request: &Request, takeovers: &[Takeover]) {
        for takeover in takeovers {
            let change = fights::Change::new(request, takeover);
            self.fights.lock().note(change, self.started.elapsed());
        }
    }
}

impl Top {
    pub(crate) fn note_traffic(&self, traffic: &Traffic<'_>) {
        let now = traffic.at.saturating_duration_since(self.started);
        let (clients, slowest) = &mut *self.requests.lock();
        clients.note(traffic, now);
        slowest.note(traffic, now);
    }

    pub(crate) async fn answer(
        &self,
        authorizer: &Authorizer,
        objects: &Objects,
        question: Question<'_>,
    ) -> Result<Value, Status> {
        let (order, limit) = read_options(question.query)?;
        let clock = Clock { now: self.started.elapsed(), time: Timestamp::now() };
        let ((total, clients), slow) = {
            let (clients, slowest) = &mut *self.requests.lock();
            (clients.heaviest(order, limit, clock.now), slowest.recent(limit, clock.now))
        };
        let contests = self.fights.lock().current(clock.now);

        let (mut slowest, mut fights) = (Vec::new(), Vec::new());
        for request in slow {
            let names_object = match &request.object {
                Some(object) => authorizer.allows(&object.get_by(question)).await,
                None => false,
            };
            slowest.push(request.to_value(clock, names_object));
        }
        for fight in contests.iter().filter(|fight| fight.object.exists(objects)) {
            if fights.len() < limit && authorizer.allows(&fight.object.get_by(question)).await {
                fights.push(fight.to_value(clock));
            }
        }
        Ok(value!({
            "time": time::format(clock.time),
            "stepSeconds": number(STEP_SECONDS),
            "total": total.to_value(clock.now),
            "clients": clients.iter().map(|client| client.to_value(clock.now)).collect::<Value>(),
            "slowest": slowest,
            "resources": largest_resources(objects, limit),
            "fights": fights,
        }))
    }
}

fn read_options(query: &dyn Query) -> Result<(Measure, usize), Status> {
    let order = match query.text("sort") {
        "" => Some(Measure::Requests),
        sort => Measure::ALL.iter().find(|(name, _)| *name == sort).map(|(_, measure)| *measure),
    };
    let limit = query.integer("limit")?.map_or(Some(DEFAULT_LIMIT), |limit| limit.try_into().ok());
    let limit = limit.filter(|limit| (1..=clients::CAPACITY).contains(limit));
    Ok((
        order.ok_or_else(|| Status::bad_request("sort must be requests, bytes or refusals"))?,
        limit.ok_or_else(|| {
            Status::bad_request(format_args!("limit must be from 1 to {}", clients::CAPACITY))
        })?,
    ))
}

fn largest_resources(objects: &Objects, limit: usize) -> Value {
    let stored = objects.catalog().all_stored();
    let mut extents: Vec<_> = stored.iter().filter_map(|it| Some((it, objects.extent(it)?))).collect();
    extents.retain(|(_, (count, _))| *count > 0);
    extents.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
    let describe = extents.into_iter().take(limit).map(|(resource, (count, bytes))| {
        value!({"resource": resource.qualified().to_string(), "objects": number(count), "bytes": number(bytes)})
    });
    describe.collect()
}

/// One object or, with no name, the objects of a namespace.
#[derive(Clone, Debug, PartialEq)]
struct ObjectName {
    group: Str,
    resource: Str,
    namespace: Str,
    name: Str,
}

impl ObjectName {
    fn new(parts: [&str; 4]) -> Self {
        let [group, resource, namespace, name] = parts.map(|part| clipped(part).into());
        Self { group, resource, namespace, name }
    }

    fn get_by<'a>(&'a self, question: Question<'a>) -> Access<'a> {
        let Self { group, resource, namespace, name } = self;
        Access::resource(question.user, "get", ResourceAccess::of_object(group, resource, namespace, name))
    }

    fn exists(&self, objects: &Objects) -> bool {
        let resource = objects.catalog().stored(&self.group, &self.resource);
        resource.is_some_and(|resource| objects.get(&resource, &self.namespace, &self.name).is_some())
    }
}

/// One moment, in the tables' time and by the calendar.
#[derive(Clone, Copy)]
struct Clock {
    now: Duration,
    time: Timestamp,
}

impl Clock {
    fn date(self, earlier: Duration) -> Str {
        time::format(self.time.checked_sub(self.now.saturating_sub(earlier)).unwrap_or(self.time))
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn number(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
