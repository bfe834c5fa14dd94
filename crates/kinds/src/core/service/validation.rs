//! The rules of a Service by itself.

use keelson_object::FieldPath;
use keelson_types::core::v1::{Service, ServiceSpec, ServiceType};
use keelson_types::view::{Int, Text, View};

use super::{
    CLUSTER_IP, TOPOLOGY_HINTS, TOPOLOGY_MODE, TRAFFIC_POLICIES, addresses, has_cluster_ip, has_health_check,
    is_headless, is_load_balancer, is_reachable_from_outside, may_have_node_ports,
};
use crate::validation::labels::validate_labels;
use crate::validation::network::{cidr, host_name, ip, routable_ip};
use crate::validation::{
    Errors, PROTOCOLS, Seen, dns_label, dns_subdomain, in_range, port_number, port_number_or_name,
    qualified_name,
};
use crate::{Context, Gate};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ONLY_LOAD_BALANCER: &str = "may only be used when `type` is 'LoadBalancer'";

pub(super) fn validate(service: Service<'_>, errors: &mut Errors) {
    let (spec, annotations) = (service.spec(), service.metadata().annotations());
    if let (Some(hints), Some(mode)) = (annotations.get(TOPOLOGY_HINTS), annotations.get(TOPOLOGY_MODE))
        && hints != mode
    {
        errors.invalid(annotations.at(TOPOLOGY_MODE), format!("must match annotations[{TOPOLOGY_HINTS}]"));
    }

    errors.require_one_of(spec.r#type(), ServiceType::VALUES);
    if has_cluster_ip(spec) {
        addresses::validate(spec, errors);
    } else {
        validate_external_name(spec, errors);
    }
    if may_have_node_ports(spec) && is_headless(spec) {
        errors.invalid(
            spec.cluster_ips().at(0),
            format!("may not be set to 'None' for {} services", spec.r#type()),
        );
    }
    validate_ports(spec, errors);
    validate_labels(spec.selector(), errors);
    errors.check_each(spec.external_ips(), routable_ip);

    errors.require_one_of(spec.session_affinity(), &["ClientIP", "None"]);
    if spec.session_affinity() == "ClientIP" {
        errors.check(spec.session_affinity_config().client_ip().timeout_seconds(), in_range(1..=86_400));
    }
    validate_source_ranges(service, errors);
    if is_load_balancer(spec) {
        errors.check_if_set(spec.load_balancer_class(), qualified_name);
    } else {
        errors.unset(spec.load_balancer_class(), ONLY_LOAD_BALANCER);
        errors.unset(spec.allocate_load_balancer_node_ports(), ONLY_LOAD_BALANCER);
    }
    validate_traffic(spec, errors);
}

fn validate_external_name(spec: ServiceSpec<'_>, errors: &mut Errors) {
    const NOT_HERE: &str = "may not be set for ExternalName services";
    errors.unset(spec.cluster_ips(), NOT_HERE);
    errors.unset(spec.ip_families(), NOT_HERE);
    errors.unset(spec.ip_family_policy(), NOT_HERE);

    let name = spec.external_name();
    match name.get().strip_suffix('.').unwrap_or(name.get()) {
        "" => errors.required(name, ""),
        relative => drop(errors.report(name, dns_subdomain(relative))),
    }
}

fn validate_ports(spec: ServiceSpec<'_>, errors: &mut Errors) {
    let ports = spec.ports();
    if has_cluster_ip(spec) && !is_headless(spec) {
        errors.present(ports);
    }
    errors.distinct(ports.iter().map(|port| port.name()).filter(|name| !name.is_empty()));
    let (mut numbers, mut node_ports) = (Seen::default(), Seen::default());
    for port in ports.iter() {
        validate_port(port.port(), [port.name(), port.protocol(), port.app_protocol()], ports.len(), errors);
        errors.check(port.target_port(), port_number_or_name);
        errors.unique(&mut numbers, (port.protocol().get(), port.port().get()), port);
        if let Some(number) = port.node_port().option() {
            errors.unique(&mut node_ports, (port.protocol().get(), number), port.node_port());
            if spec.r#type() == CLUSTER_IP {
                errors.forbidden(port.node_port(), "may not be used when `type` is 'ClusterIP'");
            }
        }
    }
}

/// One of the `ports` ports of a Service, or of its Endpoints. A port that is not alone needs a name.
pub(crate) fn validate_port(
    number: Int<'_>,
    [name, protocol, app_protocol]: [Text<'_>; 3],
    ports: usize,
    errors: &mut Errors,
) {
    if ports > 1 {
        errors.present(name);
    }
    errors.check_unless_blank(name, dns_label);
    errors.check(number, port_number);
    errors.require_one_of(protocol, PROTOCOLS);
    errors.check_if_set(app_protocol, qualified_name);
}

/// The field wins over the annotation that came before it. Both may pad a range with spaces.
fn validate_source_ranges(service: Service<'_>, errors: &mut Errors) {
    let ranges = service.spec().load_balancer_source_ranges();
    let annotation = service.metadata().annotations().at(SOURCE_RANGES);
    let allowed = is_load_balancer(service.spec());
    if !ranges.is_empty() {
        let path = FieldPath::new("spec.LoadBalancerSourceRanges");
        let ranges = ranges.reported_at(&path);
        if !allowed {
            errors.forbidden(ranges, ONLY_LOAD_BALANCER);
        }
        errors.check_each(ranges, |range| cidr(range.trim()));
    } else if annotation.is_set() {
        if !allowed {
            errors.forbidden(annotation, ONLY_LOAD_BALANCER);
        }
        errors.check(annotation, |list| match list.trim() {
            "" => Ok(()),
            list => list.split(',').try_for_each(|range| cidr(range.trim())),
        });
    }
}

fn validate_traffic(spec: ServiceSpec<'_>, errors: &mut Errors) {
    let (external, health_check) = (spec.external_traffic_policy(), spec.health_check_node_port());
    if is_reachable_from_outside(spec) {
        errors.require_one_of(external, TRAFFIC_POLICIES);
    } else if external.is_set() {
        errors.invalid(external, "is only for a Service that can be reached from outside the cluster");
    }
    if has_health_check(spec) {
        errors.require(health_check, port_number);
    } else if health_check.is_set() {
        errors.invalid(
            health_check,
            "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'",
        );
    }
    errors.one_of_if_set(spec.internal_traffic_policy(), TRAFFIC_POLICIES);
}

pub(super) fn validate_distribution(service: Service<'_>, context: &Context<'_>, errors: &mut Errors) {
    let choices: &[&str] = match context.is_on(Gate::PreferSameTrafficDistribution) {
        true => &["PreferClose", "PreferSameNode", "PreferSameZone"],
        false => &["PreferClose"],
    };
    errors.one_of_if_set(service.spec().traffic_distribution(), choices);
}

pub(super) fn validate_status(service: Service<'_>, context: &Context<'_>, errors: &mut Errors) {
    let ingresses = service.status().load_balancer().ingress();
    let is_for_any = context.is_on(Gate::AllowServiceLBStatusOnNonLB) || !context.policy.gates.is_since(29);
    if !is_load_balancer(service.spec()) && !is_for_any {
        errors.unset(ingresses, "may only be used when `spec.type` is 'LoadBalancer'");
        return;
    }
    for ingress in ingresses.iter() {
        if ingress.ip().is_set() {
            errors.check(ingress.ip(), ip);
            errors.one_of_if_set(ingress.ip_mode(), &["Proxy", "VIP"]);
            // Only a status that is sent along with its Service's type gets the default.
            if context.is_on(Gate::LoadBalancerIPMode) {
                errors.set(ingress.ip_mode());
            }
        } else {
            errors.unset(ingress.ip_mode(), "may not be specified when `ip` is not set");
        }
        errors.check_unless_blank(ingress.hostname(), host_name);
    }
}
