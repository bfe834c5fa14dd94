//! Rules that came later than their fields. A stored spec that breaks one must stay writable.

use keelson_types::core::v1::PodSpec;

use super::{all_containers, scheduling, security, volumes};
use crate::core::compute_resources::splits_huge_page;
use crate::core::node_selector;
use crate::validation::{Errors, labels};

/// Each is true if the stored spec already has it.
#[derive(Default)]
pub(super) struct Tolerated {
    pub(super) split_huge_pages: bool,
    pub(super) bad_affinity_values: bool,
    pub(super) bad_node_affinity_values: bool,
    pub(super) bad_spread_selectors: bool,
    pub(super) escaping_token_paths: bool,
    pub(super) host_sysctls: bool,
    pub(super) devices_in_user_namespace: bool,
    pub(super) any_selinux_change_policy: bool,
}

impl Tolerated {
    pub(super) fn by(old: PodSpec<'_>) -> Self {
        if !old.is_set() {
            return Self::default();
        }
        let resources = all_containers(old).map(|container| container.resources());
        let lists = resources
            .flat_map(|resources| [resources.limits(), resources.requests()])
            .chain([old.overhead()]);
        let required_nodes =
            old.affinity().node_affinity().required_during_scheduling_ignored_during_execution();
        let projections = old.volumes().iter().flat_map(|volume| volume.projected().sources().iter());
        let mut tokens = projections.map(|source| source.service_account_token().path());
        Self {
            split_huge_pages: lists
                .flat_map(|list| list.iter())
                .any(|(name, amount)| splits_huge_page(name, amount)),
            bad_affinity_values: scheduling::affinity_terms(old).any(|term| {
                labels::has_bad_value(term.label_selector())
                    || labels::has_bad_value(term.namespace_selector())
            }),
            bad_node_affinity_values: node_selector::has_bad_value(required_nodes),
            bad_spread_selectors: old.topology_spread_constraints().iter().any(|constraint| {
                !Errors::of(|errors| labels::validate_selector(constraint.label_selector(), errors))
                    .is_empty()
            }),
            escaping_token_paths: tokens.any(|path| volumes::file_path(path.get()).is_err()),
            host_sysctls: (old.security_context().sysctls().iter())
                .any(|sysctl| security::sysctl_spares_host(sysctl.name().get(), old).is_err()),
            devices_in_user_namespace: security::has_user_namespace(old)
                && all_containers(old).any(|container| !container.volume_devices().is_empty()),
            any_selinux_change_policy: old.security_context().se_linux_change_policy().is_set(),
        }
    }
}
