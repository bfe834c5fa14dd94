//! The FlowSchemas and priority levels in force, made from their objects.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use http::{HeaderMap, HeaderName, HeaderValue};
use keelson_kinds::{default_flow_schemas, default_priority_levels};
use keelson_metrics::Metrics;
use keelson_object::{Str, Value, value};
use keelson_registry::{Filter, Objects, UserInfo};
use keelson_types::flowcontrol::v1::{FlowSchema, PriorityLevelConfiguration};
use keelson_types::view::{Int, View};

use super::borrowing::Allowance;
use super::level::Level;
use super::meters::RouteMeters;
use super::queues::{Overflow, Shape};
use super::rules::Rule;
use super::size::MOST_SEATS;
use crate::exchange::Exchange;
use crate::target::Target;

pub(super) const GROUP: &str = "flowcontrol.apiserver.k8s.io";
pub(super) const SCHEMAS: &str = "flowschemas";
pub(super) const LEVELS: &str = "prioritylevelconfigurations";

const CATCH_ALL: &str = "catch-all";
const SCHEMA_UID: HeaderName = HeaderName::from_static("x-kubernetes-pf-flowschema-uid");
const LEVEL_UID: HeaderName = HeaderName::from_static("x-kubernetes-pf-prioritylevel-uid");

#[derive(Default)]
pub(super) struct Table {
    /// How many changes to the objects it has seen.
    pub(super) edition: u64,
    /// In the order in which they are tried.
    pub(super) routes: Vec<Arc<Route>>,
    pub(super) levels: BTreeMap<Str, Arc<Level>>,
}

/// A FlowSchema whose level exists.
pub(crate) struct Route {
    pub(super) name: Str,
    pub(super) level: Arc<Level>,
    /// What one request may take, so that a flow's hand of queues cannot fill the level.
    pub(super) most_seats: u32,
    rules: Vec<Rule>,
    distinguisher: Distinguisher,
    uids: [HeaderValue; 2],
    /// Made on first use, so that an unused schema shows no series.
    meters: OnceLock<RouteMeters>,
    metrics: Metrics,
}

enum Distinguisher {
    Nothing,
    User,
    Namespace,
}

impl Table {
    /// Levels go on with the requests that they have.
    pub(super) fn revise(&self, objects: &Objects, edition: u64, seats: u32) -> Self {
        let configurations = read(objects, LEVELS, default_priority_levels());
        let configurations = configurations.values().map(PriorityLevelConfiguration::new);
        let all_shares: f64 = configurations.clone().map(shares).sum();

        let mut levels = self.levels.clone();
        levels.values().for_each(|level| level.lock().is_quiescing = true);
        let mut entrances = BTreeMap::new();
        for configuration in configurations {
            let name = configuration.metadata().name().get();
            let new = || Arc::new(Level::new(name, objects.metrics(), Instant::now()));
            let level = levels.entry(name.into()).or_insert_with(new).clone();
            let (allowance, overflow) =
                (allowance(configuration, all_shares, seats), overflow(configuration));
            let mut state = level.lock();
            (state.allowance, state.queues.overflow, state.is_quiescing) = (allowance, overflow, false);
            drop(state);
            let uid = configuration.metadata().uid().get();
            entrances.insert(name, (level, most_seats(allowance.nominal, overflow), uid));
        }
        levels.retain(|name, level| {
            entrances.contains_key(&**name) || !level.lock().queues.requests.is_empty()
        });

        let schemas = read(objects, SCHEMAS, default_flow_schemas(objects.gates().release()));
        let mut schemas: Vec<_> = schemas.values().map(FlowSchema::new).collect();
        schemas.sort_by_key(|schema| schema.spec().matching_precedence().get());
        let routes = schemas.into_iter().filter_map(|schema| {
            let (metadata, spec) = (schema.metadata(), schema.spec());
            let (level, most_seats, level_uid) =
                entrances.get(spec.priority_level_configuration().name().get())?;
            let header = |uid| HeaderValue::from_str(uid).unwrap_or(HeaderValue::from_static(""));
            Some(Arc::new(Route {
                name: metadata.name().get().into(),
                level: level.clone(),
                most_seats: *most_seats,
                rules: spec.rules().iter().map(Rule::new).collect(),
                distinguisher: match spec.distinguisher_method().r#type().get() {
                    "ByUser" => Distinguisher::User,
                    "ByNamespace" => Distinguisher::Namespace,
                    _ => Distinguisher::Nothing,
                },
                uids: [metadata.uid().get(), *level_uid].map(header),
                meters: OnceLock::new(),
                metrics: objects.metrics().clone(),
            }))
        });
        Self { edition, routes: routes.collect(), levels }
    }

    pub(super) fn classify(
        &self,
        user: &UserInfo,
        exchange: &Exchange<'_>,
        target: Option<&Target<'_>>,
    ) -> Option<&Arc<Route>> {
        let matches = |rule: &Rule| rule.matches(user, exchange.method, exchange.path, target);
        let mut routes = self.routes.iter();
        routes
            .clone()
            .find(|route| route.rules.iter().any(matches))
            .or_else(|| routes.find(|route| route.name == CATCH_ALL))
    }
}

impl Route {
    pub(super) fn meters(&self) -> &RouteMeters {
        self.meters.get_or_init(|| RouteMeters::new(&self.metrics, &self.level.name, &self.name))
    }

    /// What tells a request's flow from the schema's others.
    pub(super) fn flow<'a>(&self, user: &'a UserInfo, target: Option<&Target<'a>>) -> &'a str {
        match self.distinguisher {
            Distinguisher::Nothing => "",
            Distinguisher::User => &user.name,
            Distinguisher::Namespace => target.map_or("", |target| target.namespace),
        }
    }

    /// By UID, because anyone is told, and a name may say too much.
    pub(crate) fn announce(&self, headers: &mut HeaderMap) {
        headers.insert(SCHEMA_UID, self.uids[0].clone());
        headers.insert(LEVEL_UID, self.uids[1].clone());
    }
}

/// The objects by name. The two mandatory ones hold even in the moment after their deletion.
fn read(
    objects: &Objects,
    plural: &str,
    defaults: impl Iterator<Item = (&'static str, Value)>,
) -> BTreeMap<Str, Value> {
    let mandatory = defaults.filter(|(name, _)| matches!(*name, "exempt" | CATCH_ALL));
    let mandatory =
        mandatory.map(|(name, spec)| (Str::from(name), value!({"metadata": {"name": name}, "spec": spec})));
    let stored =
        objects.catalog().resource(GROUP, plural).map(|resource| objects.list(resource, Filter::default()));
    let mut all: BTreeMap<_, _> = mandatory.collect();
    all.extend(stored.into_iter().flatten().map(|object| (object.name().into(), object.to_value())));
    all
}

/// Only one of `limited` and `exempt` is set, and the other reads as zero.
fn shares(level: PriorityLevelConfiguration<'_>) -> f64 {
    let spec = level.spec();
    (spec.limited().nominal_concurrency_shares().get() + spec.exempt().nominal_concurrency_shares().get())
        as f64
}

fn allowance(level: PriorityLevelConfiguration<'_>, all_shares: f64, seats: u32) -> Allowance {
    let spec = level.spec();
    let nominal = (f64::from(seats) * shares(level) / all_shares).ceil() as u32;
    let part = |percent: i64| (f64::from(nominal) * percent as f64 / 100.0).round() as u32;
    let lendable = part(spec.limited().lendable_percent().get() + spec.exempt().lendable_percent().get());
    let borrowable = spec.limited().borrowing_limit_percent().option().map_or(seats, part);
    Allowance { nominal, lower: nominal.saturating_sub(lendable), upper: nominal.saturating_add(borrowable) }
}

fn overflow(level: PriorityLevelConfiguration<'_>) -> Overflow {
    let response = level.spec().limited().limit_response();
    let positive = |number: Int<'_>| u32::try_from(number.get()).unwrap_or_default().max(1);
    match (level.spec().r#type().get(), response.r#type().get()) {
        ("Exempt", _) => Overflow::Exempt,
        (_, "Queue") => Overflow::Queue(Shape {
            queues: positive(response.queuing().queues()),
            hand: positive(response.queuing().hand_size()),
            length: positive(response.queuing().queue_length_limit()) as usize,
        }),
        _ => Overflow::Reject,
    }
}

fn most_seats(nominal: u32, overflow: Overflow) -> u32 {
    let most = match overflow {
        Overflow::Exempt => MOST_SEATS,
        Overflow::Reject => nominal,
        Overflow::Queue(shape) => (nominal / shape.hand).min((f64::from(nominal) * 0.15).ceil() as u32),
    };
    most.clamp(1, MOST_SEATS)
}
