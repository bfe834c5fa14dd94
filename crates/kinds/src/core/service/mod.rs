//! Services. The registry allocates their addresses and ports before they are prepared.

mod addresses;
mod columns;
mod update;
mod validation;

pub use addresses::validate_service_addresses;
pub(crate) use columns::load_balancer_addresses;
use keelson_object::Value;
use keelson_types::core::v1::{Service, ServiceMut, ServiceSpec, ServiceSpecMut};
use keelson_types::view::{Editor, View};
pub use update::carry_over_service_allocations;
pub(super) use validation::validate_port;

use crate::Context;
use crate::kind::{Kind, Selectable};
use crate::table::Printed;
use crate::validation::{Errors, NameRule, Warnings};

const CLUSTER_IP: &str = "ClusterIP";
const NODE_PORT: &str = "NodePort";
const LOAD_BALANCER: &str = "LoadBalancer";
const EXTERNAL_NAME: &str = "ExternalName";

/// The cluster IP of a headless Service.
const HEADLESS: &str = "None";
const TRAFFIC_POLICIES: &[&str] = &["Cluster", "Local"];
const DEFAULT_AFFINITY_SECONDS: i64 = 3 * 60 * 60;

const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";

pub(crate) struct Services;

impl Kind for Services {
    type Object = ServiceMut;

    const NAME: NameRule = NameRule::DNS_1035_LABEL;

    const FIELDS: &[Selectable<Self>] = &[
        ("spec.clusterIP", |service| service.spec().cluster_ip().get().into()),
        ("spec.type", |service| service.spec().r#type().get().into()),
    ];

    const PRINTED: &[&str] = &["spec", "status.loadBalancer"];

    const COLUMNS: &[Printed<Self>] = Self::TABLE;

    fn default(service: &mut ServiceMut) {
        default_spec(service.spec().ensure());
        if is_load_balancer(service.view().spec()) {
            let balancer = service.status().get().and_then(|status| status.load_balancer().get());
            for ingress in balancer.into_iter().flat_map(|balancer| balancer.ingress().each()) {
                if ingress.ip().is_set() {
                    ingress.ip_mode().or_default("VIP");
                }
            }
        }
    }

    fn prepare(service: &mut ServiceMut, old: Option<Service<'_>>, _: &Context<'_>) {
        if let Some(old) = old {
            update::drop_what_the_type_no_longer_has(service, old.spec());
        }
        // Clients written when this was defaulted for every type still send it.
        let spec = service.view().spec();
        if !has_cluster_ip(spec) && TRAFFIC_POLICIES.contains(&spec.internal_traffic_policy().get()) {
            service.spec().ensure().internal_traffic_policy().clear();
        }
    }

    fn validate(service: Service<'_>, old: Option<Service<'_>>, context: &Context<'_>, errors: &mut Errors) {
        validation::validate(service, errors);
        validation::validate_distribution(service, context, errors);
        if let Some(old) = old {
            update::validate(service.spec(), old.spec(), errors);
        }
    }

    fn validate_status(service: Service<'_>, _: Service<'_>, context: &Context<'_>, errors: &mut Errors) {
        validation::validate_status(service, context, errors);
    }

    fn warn(service: Service<'_>, _: Option<Service<'_>>, warnings: &mut Warnings) {
        let spec = service.spec();
        if service.metadata().annotations().contains_key(TOPOLOGY_HINTS) {
            warnings.add(format!(
                "annotation {TOPOLOGY_HINTS} is deprecated, please use {TOPOLOGY_MODE} instead"
            ));
        }
        let addresses = spec.cluster_ips().iter().chain(spec.external_ips().iter());
        addresses.chain([spec.load_balancer_ip()]).for_each(|address| warnings.ip(address));
        spec.load_balancer_source_ranges().iter().for_each(|range| warnings.cidr(range));

        let (headless, named) = (is_headless(spec), !has_cluster_ip(spec));
        let has_external_ips = !spec.external_ips().is_empty();
        let ignored = [
            (
                headless && spec.load_balancer_ip().is_set(),
                "spec.loadBalancerIP is ignored for headless services",
            ),
            (headless && has_external_ips, "spec.externalIPs is ignored for headless services"),
            (
                headless && spec.session_affinity() != "None",
                "spec.SessionAffinity is ignored for headless services",
            ),
            (named && has_external_ips, "spec.externalIPs is ignored when spec.type is \"ExternalName\""),
            (
                !named && spec.external_name().is_set(),
                "spec.externalName is ignored when spec.type is not \"ExternalName\"",
            ),
        ];
        ignored.into_iter().filter(|(applies, _)| *applies).for_each(|(_, warning)| warnings.add(warning));
    }

    fn warn_status(service: Service<'_>, warnings: &mut Warnings) {
        for ingress in service.status().load_balancer().ingress().iter() {
            warnings.ip(ingress.ip().reported_at(&ingress.path()));
        }
    }
}

fn default_spec(spec: &mut ServiceSpecMut) {
    spec.r#type().or_default(CLUSTER_IP);
    spec.session_affinity().or_default("None");
    match spec.view().session_affinity().get() {
        "None" => spec.session_affinity_config().clear(),
        "ClientIP" => {
            let config = spec.session_affinity_config().ensure().client_ip().ensure();
            config.timeout_seconds().or_default(DEFAULT_AFFINITY_SECONDS);
        }
        _ => {}
    }
    for port in spec.ports().each() {
        port.protocol().or_default("TCP");
        let number = port.view().port().get();
        port.target_port().or_if_zero(number);
    }
    if is_reachable_from_outside(spec.view()) {
        spec.external_traffic_policy().or_default("Cluster");
    }
    if matches!(spec.view().r#type().get(), CLUSTER_IP | NODE_PORT | LOAD_BALANCER) {
        spec.internal_traffic_policy().or_default("Cluster");
    }
    if is_load_balancer(spec.view()) {
        spec.allocate_load_balancer_node_ports().or_default(true);
    }
}

fn spec_of(service: &Value) -> ServiceSpec<'_> {
    Service::new(service).spec()
}

fn has_cluster_ip(spec: ServiceSpec<'_>) -> bool {
    spec.r#type() != EXTERNAL_NAME
}

fn is_headless(spec: ServiceSpec<'_>) -> bool {
    spec.cluster_ips().strings().eq([HEADLESS])
}

fn is_load_balancer(spec: ServiceSpec<'_>) -> bool {
    spec.r#type() == LOAD_BALANCER
}

pub fn may_have_node_ports(spec: ServiceSpec<'_>) -> bool {
    matches!(spec.r#type().get(), NODE_PORT | LOAD_BALANCER)
}

fn is_reachable_from_outside(spec: ServiceSpec<'_>) -> bool {
    may_have_node_ports(spec) || spec.r#type() == CLUSTER_IP && !spec.external_ips().is_empty()
}

pub fn has_health_check(spec: ServiceSpec<'_>) -> bool {
    is_load_balancer(spec) && spec.external_traffic_policy() == "Local"
}
