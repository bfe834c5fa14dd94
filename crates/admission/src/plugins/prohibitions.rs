//! The optional plugins that only forbid something, and read nothing but the request.

use std::collections::HashSet;

use async_trait::async_trait;
use keelson_object::Value;
use keelson_registry::Attempt;
use keelson_types::core::v1::{Pod, Service};
use keelson_types::view::View;

use crate::plugin::{Phase, Plugin, Rule, Setup, Verdict, forbid, require, writes};

/// One Pod that keeps others out of a whole zone could deny it to everyone.
pub(super) const WIDE_ANTI_AFFINITY: Rule = Rule {
    concerns: |attempt| writes(attempt, "", "pods"),
    check: |_, pod| {
        const HOST: &str = "kubernetes.io/hostname";
        let anti_affinity = Pod::new(pod).spec().affinity().pod_anti_affinity();
        for term in anti_affinity.required_during_scheduling_ignored_during_execution().iter() {
            let key = term.topology_key();
            require!(key == HOST, "{} is {key}, but only {HOST} is allowed", key.path());
        }
        Ok(())
    },
};

/// An external IP draws the cluster's traffic for any address. Those that a Service has, it may keep.
pub(super) const EXTERNAL_IPS: Rule = Rule {
    concerns: |attempt| writes(attempt, "", "services"),
    check: |attempt, service| {
        let addresses = |service| Service::new(service).spec().external_ips().strings();
        let old: HashSet<_> = attempt.old.into_iter().flat_map(addresses).collect();
        require!(
            addresses(service).all(|address| old.contains(address)),
            "spec.externalIPs may not gain an address"
        );
        Ok(())
    },
};

struct Everything;

pub(super) fn everything(_: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(Everything)
}

#[async_trait]
impl Plugin for Everything {
    fn handles(&self, _: Phase, _: &Attempt<'_>) -> bool {
        true
    }

    fn sees_connections(&self) -> bool {
        true
    }

    async fn mutate(&self, _: &Attempt<'_>, _: &mut Value) -> Verdict {
        Err(forbid("the admission plugin AlwaysDeny refuses every change"))
    }
}
