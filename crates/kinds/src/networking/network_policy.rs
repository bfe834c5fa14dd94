//! NetworkPolicies.

use keelson_object::Value;
use keelson_types::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyMut, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
    PolicyType,
};
use keelson_types::view::{Editor, View};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::labels::{has_bad_value, validate_selector_tolerating};
use crate::validation::network::{cidr, parse_cidr};
use crate::validation::{Errors, PROTOCOLS, Warnings, must, port_number, port_number_or_name};
use crate::workload::selector_cell;

pub(crate) struct NetworkPolicies;

impl Kind for NetworkPolicies {
    type Object = NetworkPolicyMut;

    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Pod-Selector", "The Pods that it applies to.", |policy| selector_cell(
            policy.spec().pod_selector()
        )),
        AGE,
    ];

    fn default(policy: &mut NetworkPolicyMut) {
        let spec = policy.spec().ensure();
        let egress = (!spec.view().egress().is_empty()).then_some("Egress");
        spec.policy_types().or_default(["Ingress"].into_iter().chain(egress).collect::<Value>());
        for port in spec.ingress().each().flat_map(|rule| rule.ports().each()) {
            port.protocol().or_default("TCP");
        }
        for port in spec.egress().each().flat_map(|rule| rule.ports().each()) {
            port.protocol().or_default("TCP");
        }
    }

    fn validate(
        policy: NetworkPolicy<'_>,
        old: Option<NetworkPolicy<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = policy.spec();
        let tolerant = old.is_some_and(|old| has_bad_value(old.spec().pod_selector()));
        validate_selector_tolerating(spec.pod_selector(), tolerant, errors);
        peers(spec).for_each(|peer| validate_peer(peer, tolerant, errors));

        let ports = spec
            .ingress()
            .iter()
            .map(|rule| rule.ports())
            .chain(spec.egress().iter().map(|rule| rule.ports()));
        ports.flat_map(|ports| ports.iter()).for_each(|port| validate_port(port, errors));

        if errors.check(spec.policy_types(), |types| {
            must(types.len() <= 2, "may not specify more than two policyTypes")
        }) {
            for direction in spec.policy_types().iter() {
                errors.one_of(direction, PolicyType::VALUES);
            }
        }
    }

    fn warn(policy: NetworkPolicy<'_>, _: Option<NetworkPolicy<'_>>, warnings: &mut Warnings) {
        for block in peers(policy.spec()).map(|peer| peer.ip_block()) {
            [block.cidr()].into_iter().chain(block.except().iter()).for_each(|range| warnings.cidr(range));
        }
    }
}

fn peers(spec: NetworkPolicySpec<'_>) -> impl Iterator<Item = NetworkPolicyPeer<'_>> {
    let lists =
        spec.ingress().iter().map(|rule| rule.from()).chain(spec.egress().iter().map(|rule| rule.to()));
    lists.flat_map(|peers| peers.iter())
}

fn validate_port(port: NetworkPolicyPort<'_>, errors: &mut Errors) {
    errors.one_of(port.protocol(), PROTOCOLS);
    errors.check_if_set(port.port(), port_number_or_name);
    errors.check_if_set(port.end_port(), |end| {
        let start = port.port().as_int().ok_or("may only be specified when `port` is a number")?;
        must(end >= start, "must be greater than or equal to `port`").and(port_number(end))
    });
}

fn validate_peer(peer: NetworkPolicyPeer<'_>, tolerant: bool, errors: &mut Errors) {
    let selectors = [peer.pod_selector(), peer.namespace_selector()];
    selectors.into_iter().for_each(|selector| validate_selector_tolerating(selector, tolerant, errors));
    match (selectors.iter().any(|selector| selector.is_set()), peer.ip_block().is_set()) {
        (false, false) => errors.required(peer, "must specify a peer"),
        (true, true) => errors.forbidden(peer, "may not specify both ipBlock and another peer"),
        _ => {}
    }
    if let Some(block) = peer.ip_block().if_set() {
        validate_block(block, errors);
    }
}

fn validate_block(block: IPBlock<'_>, errors: &mut Errors) {
    errors.require(block.cidr(), cidr);
    let Some(whole) = parse_cidr(block.cidr().get()) else { return };
    errors.check_each(block.except(), |text| {
        let is_inside = parse_cidr(text)
            .is_some_and(|part| whole.contains(&part) && part.prefix_len() > whole.prefix_len());
        cidr(text).and(must(is_inside, "must be a strict subset of `cidr`"))
    });
}
