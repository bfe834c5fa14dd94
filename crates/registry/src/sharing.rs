//! What it takes to share a store with other servers: doubt about refusals, and the list of who serves.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use keelson_kinds::Resource;
use keelson_object::{Status, value};
use keelson_store::{Attributes, Collection, Expected, Key, Store, Subscription, Write};
use keelson_types::core::v1::ENDPOINTS;

use crate::objects::store_failure;
use crate::{Objects, codec};

pub(crate) const ADDRESS_LEASES: &str = "masterleases";

/// A write is judged by the index, which can be a moment behind another server's writes. If it goes
/// through, its swap shows that the object was current. If it is refused, that must be confirmed.
pub(crate) struct Doubt<'a> {
    objects: &'a Objects,
    resource: &'a Arc<Resource>,
    /// The count of other servers' changes before the judgement, until it has been confirmed.
    mark: Option<u64>,
    is_dry_run: bool,
}

impl<'a> Doubt<'a> {
    pub(crate) fn new(objects: &'a Objects, resource: &'a Arc<Resource>) -> Self {
        let store = objects.store();
        Self {
            objects,
            resource,
            mark: store.is_shared().then(|| store.foreign_changes()),
            is_dry_run: false,
        }
    }

    /// A dry run makes no swap.
    pub(crate) fn of_success_too(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Passes an attempt's outcome on, or gives `None`, as for a lost swap, if it deserves another try.
    pub(crate) async fn weigh<T>(&mut self, outcome: Result<Option<T>, Status>) -> Result<Option<T>, Status> {
        // After a server's error the write may have been made.
        let is_refusal = outcome.as_ref().is_err_and(|status| status.code < 500);
        let Some(mark) = self.mark.take_if(|_| is_refusal || self.is_dry_run) else { return outcome };
        self.objects.catch_up_for(self.resource).await?;
        if self.objects.store().foreign_changes() == mark { outcome } else { Ok(None) }
    }
}

/// The addresses of the servers that are running. Each keeps a record of its own from expiring, as stock's do.
pub struct AddressLeases {
    store: Store,
    leases: Collection,
}

impl AddressLeases {
    pub fn new(objects: &Objects) -> Self {
        Self { store: objects.store().clone(), leases: objects.store().collection(ADDRESS_LEASES) }
    }

    /// In the order of their text.
    pub fn addresses(&self) -> Vec<IpAddr> {
        self.leases.snapshot().iter().filter_map(|lease| lease.key.name().parse().ok()).collect()
    }

    pub async fn renew(&self, address: IpAddr, time_to_live: Duration) -> Result<(), Status> {
        let key = Key::new("", &address.to_string());
        let expected = Expected::of(self.leases.get(&key).as_ref());
        let record = value!({"apiVersion": "v1", "kind": "Endpoints", "subsets": [{"addresses": [{"ip": key.name()}]}]});
        let write = Write::put(
            &self.leases,
            key,
            expected,
            codec::encode_as(&ENDPOINTS, &record),
            Attributes::default(),
        );
        self.store.commit(write.time_to_live(Some(time_to_live))).await.map(drop).map_err(store_failure)
    }

    pub async fn withdraw(&self, address: IpAddr) -> Result<(), Status> {
        let Some(lease) = self.leases.get(&Key::new("", &address.to_string())) else { return Ok(()) };
        let write = Write::delete(&self.leases, lease.key.clone(), lease.revision);
        self.store.commit(write).await.map(drop).map_err(store_failure)
    }

    /// Calls `notice` when a server comes or goes.
    pub fn observe(&self, notice: impl Fn() + Send + Sync + 'static) -> Subscription {
        self.leases.observe(move |change| {
            if change.old.is_none() || change.new.is_none() {
                notice();
            }
        })
    }
}
