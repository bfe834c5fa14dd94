//! Gives each LoadBalancer Service an address.

use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Value, value};
use keelson_registry::Registry;
use keelson_types::core::v1::{Service, ServiceMut};
use keelson_types::view::{Editor, View};

use super::addresses::Pool;
use super::agent::{Agent, SERVICES};
use super::wiring::{Duty, Wiring};
use crate::queue::Loop;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    Ok(Wiring::new(registry, "service", SERVICES)?.run(LoadBalancers(Pool::of_load_balancers(registry))))
}

struct LoadBalancers(Pool);

impl Duty for LoadBalancers {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, service: &Value) -> Result<(), Status> {
        let spec = Service::new(service).spec();
        let is_ours = spec.r#type() == "LoadBalancer" && !spec.load_balancer_class().is_set();
        if !is_ours || addresses(service).next().is_some() {
            return Ok(());
        }
        let others = agent.select(SERVICES, "", LabelSelector::default());
        let mut own = self.0.take(|address| others.iter().flat_map(addresses).any(|used| used == address))?;
        own.retain(|address| {
            spec.ip_families().contains(if address.contains(':') { "IPv6" } else { "IPv4" })
        });
        let ingress: Value = own.into_iter().map(|address| value!({"ip": address})).collect();
        let report = |it: &mut Value| {
            ServiceMut::new(it).status().ensure().load_balancer().ensure().ingress().set(ingress)
        };
        agent.report(service, report).await
    }
}

fn addresses(service: &Value) -> impl Iterator<Item = &str> {
    Service::new(service).status().load_balancer().ingress().iter().map(|ingress| ingress.ip().get())
}
