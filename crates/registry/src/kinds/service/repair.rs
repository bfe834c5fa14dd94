//! Brings the records of what is allocated into line with the Services.
//!
//! On etcd a record and its Service are written one after the other, so a failure can part them. So does a
//! change of release, since each keeps only its own kind of record, and a client that deletes an IPAddress.

use std::collections::HashSet;
use std::net::IpAddr;

use keelson_kinds::Gate;
use keelson_object::{Status, Str};
use keelson_store::{Filter, Write};
use keelson_types::core::v1::Service;
use keelson_types::networking::v1::IPAddress;
use keelson_types::view::View;

use super::address_map::AddressMap;
use super::addresses::{self, MANAGED_BY, NETWORKING, addresses_of};
use super::bitmap::Bitmap;
use super::every_service;
use super::node_ports::{self, Pool};
use crate::objects::store_failure;
use crate::{Registry, Revision, Stored, codec};

/// What is recorded as taken, and no Service has. Another server may be about to create one that does.
#[derive(Default)]
pub struct Unclaimed(HashSet<Record>);

#[derive(PartialEq, Eq, Hash)]
enum Record {
    Bit(&'static str, usize),
    Address(Str, Revision),
}

struct Pass<'a> {
    earlier: &'a Unclaimed,
    unclaimed: Unclaimed,
    writes: Vec<Write>,
}

impl Registry {
    /// Records all that the Services have, and frees what was unclaimed in an `earlier` pass and still is.
    /// Gives `None` if nothing was amiss. Losing a race is a conflict.
    pub async fn repair_allocations(&self, earlier: &Unclaimed) -> Result<Option<Unclaimed>, Status> {
        let objects = self.objects();
        objects.catch_up_for(objects.catalog().require("", "services")?).await?;
        // What an unreadable Service has is not known, and an unreadable record cannot be replaced.
        let is_sound = |name| objects.store().collection(name).check_all_readable(&Filter::default()).is_ok();
        if objects.store().has_faults()
            && !["services/specs", "ipaddresses", codec::RANGES].into_iter().all(is_sound)
        {
            return Ok(Some(Unclaimed::default()));
        }
        // The bitmaps are read first, so that a Service which comes or goes meanwhile fails their swap.
        let (pool, maps) = (Pool::read(self, false), AddressMap::read_all(self));
        let stored = every_service(objects);
        let services = || stored.iter().map(Service::new);
        let mut pass = Pass { earlier, unclaimed: Unclaimed::default(), writes: Vec::new() };

        let ports = services().flat_map(|service| node_ports::ports_of(service.spec()));
        pass.align(ports.filter_map(|port| pool.offset(port)).collect(), pool.taken);
        for map in maps {
            pass.align(services().flat_map(addresses_of).filter_map(|it| map.offset(it)).collect(), map.bits);
        }

        if objects.gates().is_on(Gate::MultiCIDRServiceAllocator) {
            let mut held = HashSet::<IpAddr>::new();
            for service in &stored {
                for address in addresses_of(Service::new(service)).filter(|address| held.insert(*address)) {
                    pass.writes.extend(addresses::reclaim(self, service, address)?);
                }
            }
            for record in
                objects.list(objects.catalog().require(NETWORKING, "ipaddresses")?, Filter::default())
            {
                let is_free = record.label(MANAGED_BY.0) == Some(MANAGED_BY.1)
                    && !record.name().parse().is_ok_and(|address| held.contains(&address))
                    && !IPAddress::new(&record.to_value()).metadata().deletion_timestamp().is_set();
                if is_free && pass.frees(Record::Address(record.name().into(), record.revision())) {
                    pass.writes.extend(self.deletion_of(&record)?);
                }
            }
        }

        let Pass { unclaimed, mut writes, .. } = pass;
        let was_amiss = !writes.is_empty() || !unclaimed.0.is_empty();
        // A transaction of etcd's has at most 128 operations.
        while !writes.is_empty() {
            let batch = writes.split_off(writes.len().saturating_sub(100));
            objects.store().commit_all(batch).await.map_err(store_failure)?;
        }
        Ok(was_amiss.then_some(unclaimed))
    }

    /// Whether the Service that an IPAddress names has that address.
    pub fn is_address_in_use(&self, record: &Stored) -> bool {
        let (objects, whole) = (self.objects(), record.to_value());
        let parent = IPAddress::new(&whole).spec().parent_ref();
        let services = objects.catalog().resource("", "services");
        let service = services.and_then(|it| objects.get(it, parent.namespace().get(), parent.name().get()));
        let service = service.map(|service| service.to_value()).unwrap_or_default();
        addresses_of(Service::new(&service)).any(|address| record.name().parse() == Ok(address))
    }
}

impl Pass<'_> {
    fn align(&mut self, in_use: HashSet<usize>, mut bitmap: Bitmap) {
        let unclaimed: Vec<_> = bitmap.taken().filter(|offset| !in_use.contains(offset)).collect();
        for offset in unclaimed {
            bitmap.set(offset, !self.frees(Record::Bit(bitmap.name(), offset)));
        }
        in_use.into_iter().for_each(|offset| _ = bitmap.set(offset, true));
        self.writes.extend(bitmap.into_write());
    }

    fn frees(&mut self, record: Record) -> bool {
        self.earlier.0.contains(&record) || !self.unclaimed.0.insert(record)
    }
}
