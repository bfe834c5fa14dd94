//! The endpoints of the `kubernetes` Service, where several servers share a store.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use keelson_object::{Reason, Status};
use keelson_registry::{AddressLeases, Registry};
use keelson_types::core::v1::Endpoints;
use keelson_types::view::View;
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::service::{self, NAME, NAMESPACE};
use crate::Config;
use crate::queue::Loop;
use crate::target::Target;

const RENEWAL: Duration = Duration::from_secs(10);
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A server that cannot withdraw in this time stops all the same, and its lease expires.
const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(5);

/// How servers agree on the list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reconciler {
    /// It is those whose leases have not expired.
    #[default]
    Lease,
    /// Each adds itself, and keeps the list to this length.
    Count(usize),
    /// Someone else keeps it.
    None,
}

pub(crate) struct Roster {
    registry: Registry,
    leases: AddressLeases,
    reconciler: Reconciler,
    address: IpAddr,
    port: u16,
    targets: [Target; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    /// Only then does a server put its own port in, or two with different ports would never agree.
    Joining,
    Renewing,
    /// Something has changed.
    Checking,
    Leaving,
}

impl Roster {
    /// `None` if this server has no part in the list.
    pub(crate) fn new(registry: &Registry, config: &Config) -> Result<Option<Arc<Self>>, Status> {
        let (objects, address, reconciler) =
            (registry.objects(), config.advertise_address, config.reconciler);
        if !objects.store().is_shared() || reconciler == Reconciler::None || !service::is_reachable(address) {
            return Ok(None);
        }
        let target = |group, plural| {
            objects.catalog().require(group, plural).map(|it| Target::new(it, NAMESPACE, NAME))
        };
        let targets = [target("", "endpoints")?, target("discovery.k8s.io", "endpointslices")?];
        let (registry, leases) = (registry.clone(), AddressLeases::new(objects));
        Ok(Some(Arc::new(Self { registry, leases, reconciler, address, port: config.secure_port, targets })))
    }

    /// Adds this server, and gives the loop that keeps the list from then on.
    pub(crate) async fn join(self: Arc<Self>) -> Result<Loop, Status> {
        self.settle(Moment::Joining).await;
        let changed = Arc::new(Notify::new());
        let mut observers = Vec::new();
        // By count, servers that are too many push each other out. That must not be done in a rush.
        if self.reconciler == Reconciler::Lease {
            let notice = changed.clone();
            observers.push(self.leases.observe(move || notice.notify_one()));
            for Target { resource, .. } in &self.targets {
                let notice = changed.clone();
                observers.push(self.registry.objects().observe(resource, move |change| {
                    if (change.namespace(), change.name()) == (NAMESPACE, NAME) {
                        notice.notify_one();
                    }
                })?);
            }
        }
        Ok(Box::pin(async move {
            let (_observers, mut renewals) = (observers, interval(RENEWAL));
            renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
            renewals.reset();
            loop {
                let moment = tokio::select! {
                    _ = renewals.tick() => Moment::Renewing,
                    () = changed.notified() => Moment::Checking,
                };
                self.settle(moment).await;
            }
        }))
    }

    pub(crate) async fn leave(&self) {
        if timeout(WITHDRAWAL_LIMIT, self.settle(Moment::Leaving)).await.is_err() {
            tracing::warn!("cannot withdraw this server from the kubernetes Service in time");
        }
    }

    async fn settle(&self, moment: Moment) {
        while let Err(status) = self.try_settle(moment).await {
            match status.reason {
                Reason::Conflict | Reason::NotFound => tokio::task::yield_now().await,
                // The store reports its own outages.
                Reason::ServiceUnavailable => return,
                _ => {
                    return tracing::warn!(reason = ?status.message, "cannot update the kubernetes Service's endpoints");
                }
            }
        }
    }

    async fn try_settle(&self, moment: Moment) -> Result<(), Status> {
        match (self.reconciler, moment) {
            (Reconciler::Lease, Moment::Joining | Moment::Renewing) => {
                self.leases.renew(self.address, LEASE_DURATION).await?
            }
            (Reconciler::Lease, Moment::Leaving) => self.leases.withdraw(self.address).await?,
            _ => {}
        }
        let live =
            self.targets[0].get(self.registry.objects()).map(|stored| stored.to_value()).unwrap_or_default();
        let subset = Endpoints::new(&live).subsets().at(0);
        let listed: Vec<IpAddr> =
            subset.addresses().iter().filter_map(|it| it.ip().get().parse().ok()).collect();
        let wanted = self.wanted(&listed, moment);
        if wanted.is_empty() && moment != Moment::Leaving {
            // Even this server's lease has run out. An empty list would only do harm.
            return Ok(());
        }
        let is_same = wanted.len() == listed.len() && wanted.iter().all(|address| listed.contains(address));
        let port = u16::try_from(subset.ports().at(0).port().get()).ok().filter(|port| *port != 0);
        let port = port.filter(|_| moment != Moment::Joining).unwrap_or(self.port);
        let mut writes = Vec::new();
        let objects =
            service::endpoints(if is_same { &listed } else { &wanted }, self.address.is_ipv4(), port);
        for (target, object) in self.targets.iter().zip(objects) {
            writes.extend(super::plan(&self.registry, target, &object).await?);
        }
        self.registry.seed(writes).await
    }

    fn wanted(&self, listed: &[IpAddr], moment: Moment) -> Vec<IpAddr> {
        let Reconciler::Count(count) = self.reconciler else { return self.leases.addresses() };
        let mut others: Vec<_> = listed.iter().copied().filter(|other| *other != self.address).collect();
        if moment != Moment::Leaving {
            // Those that follow this one go first, so that each server pushes out another.
            others.sort_by_key(|other| (*other < self.address, *other));
            others.drain(..others.len().saturating_sub(count.saturating_sub(1)));
            others.push(self.address);
        }
        others.sort_by_cached_key(IpAddr::to_string);
        others
    }
}
