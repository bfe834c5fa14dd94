//! The metrics of priority and fairness. What can be read off the queues is read at a scrape.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use keelson_metrics::{Counter, Histogram, Metrics};
use keelson_object::Str;

use super::level::State;
use super::queues::{Queues, Refusal, Usage};
use super::table::Table;

const LEVEL: &str = "priority_level";
const SCHEMA: &str = "flow_schema";
const SECONDS: &[f64] = &[0.0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0];

/// A name, its help, and how it is read.
type Reading<Of> = (&'static str, &'static str, fn(&Of) -> f64);

#[rustfmt::skip]
const OF_LEVELS: [Reading<State>; 10] = [
    ("apiserver_flowcontrol_nominal_limit_seats", "The level's share of the seats.", |it| it.allowance.nominal.into()),
    ("apiserver_flowcontrol_lower_limit_seats", "The seats that the level never lends.", |it| it.allowance.lower.into()),
    ("apiserver_flowcontrol_upper_limit_seats", "The most seats that borrowing may give the level.", |it| it.allowance.upper.into()),
    ("apiserver_flowcontrol_current_limit_seats", "The level's seats after lending and borrowing.", |it| it.queues.limit.into()),
    ("apiserver_flowcontrol_demand_seats_high_watermark", "The most seats wanted in the last period.", |it| it.demand.last.peak.into()),
    ("apiserver_flowcontrol_demand_seats_average", "The mean of the seats wanted in the last period.", |it| it.demand.last.average),
    ("apiserver_flowcontrol_demand_seats_stdev", "The deviation of the seats wanted in the last period.", |it| it.demand.last.deviation),
    ("apiserver_flowcontrol_demand_seats_smoothed", "The seats wanted in recent periods.", |it| it.demand.last.smoothed),
    ("apiserver_flowcontrol_target_seats", "The seats that the level claims when they are divided.", |it| it.claim().target()),
    ("apiserver_flowcontrol_current_r", "The virtual time of the level's queues, in seat-seconds.", |it| it.queues.clock),
];

/// Read from what waits and what executes.
#[rustfmt::skip]
const OF_SCHEMAS: [Reading<[Usage; 2]>; 4] = [
    ("apiserver_flowcontrol_current_inqueue_requests", "Requests that wait.", |it| it[0].requests.into()),
    ("apiserver_flowcontrol_current_inqueue_seats", "Seats that are waited for.", |it| it[0].seats.into()),
    ("apiserver_flowcontrol_current_executing_requests", "Requests that have their seats.", |it| it[1].requests.into()),
    ("apiserver_flowcontrol_current_executing_seats", "Seats in use.", |it| it[1].seats.into()),
];

pub(super) fn refresh(metrics: &Metrics, table: &Table) {
    let routes =
        table.routes.iter().map(|route| ([route.level.name.clone(), route.name.clone()], Default::default()));
    let mut usages: BTreeMap<[Str; 2], [Usage; 2]> = routes.collect();
    for level in table.levels.values() {
        let mut state = level.lock();
        state.measure(Instant::now());
        for (_, entry) in &state.queues.requests {
            let usage = usages.entry([level.name.clone(), entry.about.route.name.clone()]).or_default();
            usage[usize::from(entry.started.is_some())].add(entry.size);
        }
    }
    for (name, help, read) in OF_SCHEMAS {
        let series = usages.iter().map(|(labels, usage)| (labels.clone(), read(usage)));
        metrics.gauge(name, help, [LEVEL, SCHEMA]).replace(series);
    }
    for (name, help, read) in OF_LEVELS {
        let series = table.levels.iter().map(|(name, level)| ([name], read(&level.lock())));
        metrics.gauge(name, help, [LEVEL]).replace(series);
    }
}

pub(super) fn show_fair_fraction(metrics: &Metrics, fraction: f64) {
    let help = "The part of its target that a level gets, if its bounds allow.";
    metrics.gauge("apiserver_flowcontrol_seat_fair_frac", help, []).with([]).set(fraction);
}

/// What every request of a schema counts. The rarer events look their series up.
pub(super) struct RouteMeters {
    metrics: Metrics,
    level: Str,
    schema: Str,
    pub(super) estimated_seats: Histogram,
    dispatched: Counter,
    waited: Histogram,
    /// Of other requests, and of watches.
    executed: [Histogram; 2],
}

impl RouteMeters {
    pub(super) fn new(metrics: &Metrics, level: &str, schema: &str) -> Self {
        let (name, help) =
            ("apiserver_flowcontrol_work_estimated_seats", "The seats that a request asked for.");
        let seats =
            metrics.histogram(name, help, [LEVEL, SCHEMA], &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 100.0]);
        let (name, help) =
            ("apiserver_flowcontrol_dispatched_requests_total", "Requests that got their seats.");
        let dispatched = metrics.counter(name, help, [LEVEL, SCHEMA]);
        let (name, help) = ("apiserver_flowcontrol_request_execution_seconds", "How long seats were held.");
        let executed = metrics.histogram(name, help, [LEVEL, SCHEMA, "type"], SECONDS);
        Self {
            metrics: metrics.clone(),
            level: level.into(),
            schema: schema.into(),
            estimated_seats: seats.with([level, schema]),
            dispatched: dispatched.with([level, schema]),
            waited: waits(metrics, [level, schema, "true"]),
            executed: ["regular", "watch"].map(|kind| executed.with([level, schema, kind])),
        }
    }

    pub(super) fn dispatched(&self, waited: Duration) {
        self.dispatched.inc();
        self.waited.time(waited);
    }

    pub(super) fn executed(&self, is_watch: bool, took: Duration) {
        self.executed[usize::from(is_watch)].time(took);
    }

    pub(super) fn queued(&self, length: usize) {
        let labels = [self.level.as_str(), &self.schema];
        let (name, help) = (
            "apiserver_flowcontrol_request_queue_length_after_enqueue",
            "The length of a queue that was joined.",
        );
        let bounds = &[0.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1000.0];
        self.metrics.histogram(name, help, [LEVEL, SCHEMA], bounds).with(labels).observe(length as f64);
        let (name, help) = (
            "apiserver_flowcontrol_request_dispatch_no_accommodation_total",
            "Requests that found no seats.",
        );
        self.metrics.counter(name, help, [LEVEL, SCHEMA]).with(labels).inc();
    }

    pub(super) fn refused(&self, refusal: Refusal, waited: Duration) {
        let reason = match refusal {
            Refusal::NoSeat => "concurrency-limit",
            Refusal::QueueFull => "queue-full",
            Refusal::TimedOut => "time-out",
            Refusal::Cancelled => "cancelled",
        };
        let (name, help) = ("apiserver_flowcontrol_rejected_requests_total", "Requests that got no seats.");
        self.metrics
            .counter(name, help, [LEVEL, SCHEMA, "reason"])
            .with([&self.level, &self.schema, reason])
            .inc();
        if !waited.is_zero() {
            waits(&self.metrics, [&self.level, &self.schema, "false"]).time(waited);
        }
    }
}

fn waits(metrics: &Metrics, labels: [&str; 3]) -> Histogram {
    let (name, help) =
        ("apiserver_flowcontrol_request_wait_duration_seconds", "How long a request waited for seats.");
    metrics.histogram(name, help, [LEVEL, SCHEMA, "execute"], SECONDS).with(labels)
}

/// A ratio that is observed once for each nanosecond that it lasts.
pub(super) struct Lasting {
    histogram: Histogram,
    ratio: f64,
    since: Instant,
}

impl Lasting {
    pub(super) fn new(histogram: Histogram, now: Instant) -> Self {
        Self { histogram, ratio: 0.0, since: now }
    }

    pub(super) fn set(&mut self, part: u32, whole: f64, now: Instant) {
        self.histogram.observe_many(self.ratio, (now - self.since).as_nanos() as u64);
        (self.ratio, self.since) = (f64::from(part) / whole.max(1.0), now.max(self.since));
    }
}

pub(super) struct LevelMeters {
    seats: Lasting,
    demand: Lasting,
    waiting: Lasting,
    executing: Lasting,
}

impl LevelMeters {
    pub(super) fn new(metrics: &Metrics, level: &str, now: Instant) -> Self {
        let (name, help) = (
            "apiserver_flowcontrol_priority_level_seat_utilization",
            "Nanoseconds, by the part of the seats in use.",
        );
        let bounds = &[0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0];
        let seats = metrics.histogram(name, help, [LEVEL, "phase"], bounds);
        let (name, help) = (
            "apiserver_flowcontrol_demand_seats",
            "Nanoseconds, by the seats wanted for each that there is.",
        );
        let demand = metrics.histogram(
            name,
            help,
            [LEVEL],
            &[0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.7, 2.0, 2.8, 4.0, 6.0],
        );
        let (name, help) = (
            "apiserver_flowcontrol_priority_level_request_utilization",
            "Nanoseconds, by the requests for each place.",
        );
        let requests = metrics.histogram(
            name,
            help,
            [LEVEL, "phase"],
            &[0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 1.0],
        );
        Self {
            seats: Lasting::new(seats.with([level, "executing"]), now),
            demand: Lasting::new(demand.with([level]), now),
            waiting: Lasting::new(requests.with([level, "waiting"]), now),
            executing: Lasting::new(requests.with([level, "executing"]), now),
        }
    }

    pub(super) fn show<T>(&mut self, queues: &Queues<T>, now: Instant) {
        let (waiting, executing, limit) = (queues.waiting, queues.executing, queues.limit.into());
        self.seats.set(executing.seats, limit, now);
        self.demand.set(waiting.seats + executing.seats, limit, now);
        self.waiting.set(waiting.requests, queues.overflow.places(), now);
        self.executing.set(executing.requests, limit, now);
    }
}
