//! The registry's settings, and what the layers above plug into it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use keelson_kinds::Policy;
use keelson_object::ownership::Takeover;
use keelson_object::{Status, Value};

use crate::{Admission, Aggregator, ConnectionPolicy, Objects, Request, ServiceRanges, WriteOptions};

/// The verbs. Cheap to clone.
#[derive(Clone)]
pub struct Registry(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    objects: Objects,
    config: Config,
    wiring: Wiring,
    aggregator: Aggregator,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub policy: Policy,
    pub event_time_to_live: Duration,
    pub services: ServiceRanges,
    pub connections: ConnectionPolicy,
    /// Whether a deletion leaves finalizers for the garbage collector.
    pub collects_garbage: bool,
    /// How many objects of a collection are deleted at a time, on etcd.
    pub deletion_workers: usize,
}

impl Default for Config {
    fn default() -> Self {
        let event_time_to_live = Duration::from_secs(60 * 60);
        Self {
            policy: Policy::default(),
            event_time_to_live,
            services: ServiceRanges::default(),
            connections: ConnectionPolicy::default(),
            collects_garbage: true,
            deletion_workers: 1,
        }
    }
}

pub struct Wiring {
    pub admission: Arc<dyn Admission>,
    pub authorizer: Arc<dyn CreateAuthorizer>,
    pub actions: Vec<ActionRoute>,
    pub takeovers: Option<Arc<dyn TakeoverObserver>>,
}

/// Hears of each committed write that changed or removed fields of other managers. It must be quick.
pub trait TakeoverObserver: Send + Sync {
    fn note(&self, request: &Request, takeovers: &[Takeover]);
}

/// An update or an apply that turns out to create its object needs the right to create it, too.
/// So does a GET that opens a stream.
#[async_trait]
pub trait CreateAuthorizer: Send + Sync {
    async fn authorize_create(&self, request: &Request) -> Result<(), Status>;
}

/// A POST that stores nothing, such as a review. Its body has been admitted.
#[async_trait]
pub trait Action: Send + Sync {
    /// Fills in the body's defaults, before its fields' owners are recorded.
    fn default(&self, _body: &mut Value) {}

    /// Gives the body back with its status filled in. It need not be normalized.
    async fn perform(&self, request: &Request, body: Value, options: &WriteOptions) -> Result<Value, Status>;
}

pub struct ActionRoute {
    pub group: &'static str,
    pub resource: &'static str,
    pub subresource: &'static str,
    pub action: Arc<dyn Action>,
}

impl Registry {
    pub fn new(objects: Objects, config: Config, wiring: Wiring) -> Self {
        let aggregator = Aggregator::follow(&objects, config.connections.front_proxy.clone());
        let registry = Self(Arc::new(Parts { objects, config, wiring, aggregator }));
        _ = registry.objects().registry.set(Arc::downgrade(&registry.0));
        registry
    }

    pub fn objects(&self) -> &Objects {
        &self.0.objects
    }

    pub fn aggregator(&self) -> &Aggregator {
        &self.0.aggregator
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub(crate) fn wiring(&self) -> &Wiring {
        &self.0.wiring
    }
}
