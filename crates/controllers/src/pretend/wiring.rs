//! Makes a loop of a duty, and of the changes that wake it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_object::{Status, Value};
use keelson_registry::{Change, Registry, Stored, Subscription};

use super::agent::{Agent, Kind, PODS};
use super::ownership::controller_of;
use crate::queue::{Controller, Loop};
use crate::target::Target;

const MANY_PODS: usize = 50;
const LONGEST_REST: Duration = Duration::from_secs(2);

/// What a loop does for each object of its kind.
pub(super) trait Duty: Send + Sync + 'static {
    /// Whether it is left to a kube-controller-manager, while one is at work. The two would fight.
    const IS_MANAGERS: bool = true;

    fn perform(&self, agent: &Agent, object: &Value) -> impl Future<Output = Result<(), Status>> + Send;
}

/// A loop that is being put together.
pub(super) struct Wiring {
    pub(super) agent: Arc<Agent>,
    pub(super) observers: Vec<Subscription>,
}

impl Wiring {
    /// Each object of `kind` wakes the loop when it changes. `name` is its label in the metrics.
    pub(super) fn new(registry: &Registry, name: &str, kind: Kind) -> Result<Self, Status> {
        let agent = Arc::new(Agent::new(registry, name, kind)?);
        Self { agent, observers: Vec::new() }
            .watch(kind, |agent, change| agent.wake(change.namespace(), change.name()))
    }

    pub(super) fn watch(
        mut self,
        kind: Kind,
        notice: impl Fn(&Agent, &Change<'_>) + Send + Sync + 'static,
    ) -> Result<Self, Status> {
        let agent = self.agent.clone();
        let resource = self.agent.resource_of(kind)?;
        self.observers.push(self.agent.objects().observe(resource, move |change| notice(&agent, change))?);
        Ok(self)
    }

    /// A dependent of `kind` wakes its controller. One that has none wakes all that might adopt it.
    pub(super) fn owning(self, kind: Kind) -> Result<Self, Status> {
        self.watch(kind, |agent, change| {
            for controller in versions(change).filter_map(|dependent| controller_of(&dependent)) {
                agent.wake_controller(change.namespace(), &controller);
            }
            if change.after().is_some_and(|dependent| controller_of(&dependent).is_none()) {
                agent.wake_all(change.namespace());
            }
        })
    }

    /// Any change to these kinds wakes the objects that [await one](Agent::await_change).
    pub(super) fn retrying_on(self, kinds: &[Kind]) -> Result<Self, Status> {
        kinds.iter().try_fold(self, |wiring, kind| wiring.watch(*kind, |agent, _| agent.wake_stalled()))
    }

    pub(super) fn run(self, duty: impl Duty) -> Loop {
        self.agent.queue.clone().drive(Arc::new((self.agent, duty)), self.observers)
    }
}

impl<D: Duty> Controller for (Arc<Agent>, D) {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let (agent, duty) = self;
        agent.stop_awaiting(target);
        let Some(object) = target.get(agent.objects()).map(|stored| stored.to_value()) else { return Ok(()) };
        if D::IS_MANAGERS && agent.sees_manager(&object) {
            return Ok(());
        }
        let began = Instant::now();
        let outcome = duty.perform(agent, &object).await;
        // These look at all of an object's Pods. A run for each Pod's change would make the cost quadratic.
        if D::IS_MANAGERS && agent.count(PODS) > MANY_PODS {
            tokio::time::sleep((began.elapsed() * 4).min(LONGEST_REST)).await;
        }
        outcome
    }
}

/// The object before and after a change, where it exists.
pub(super) fn versions(change: &Change<'_>) -> impl Iterator<Item = Stored> + use<> {
    [change.before(), change.after()].into_iter().flatten()
}
