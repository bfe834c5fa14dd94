//! What is allowed in a Pod or a template, but is deprecated or probably not meant.

use keelson_types::core::v1::{Container, PodSpec};
use keelson_types::view::Text;

use super::annotations::Annotations;
use super::{all_containers, overlaps, profiles, scheduling};
use crate::core::compute_resources::{EPHEMERAL_STORAGE, MEMORY, ResourceList};
use crate::core::node_selector::label_deprecation;
use crate::core::persistent_volume_claim::spec::warn_claim_spec;
use crate::validation::{Seen, Warnings, dns_label, label_value};

const DEAD_ANNOTATIONS: [(&str, &str); 3] = [
    (
        "scheduler.alpha.kubernetes.io/critical-pod",
        r#"non-functional in v1.16+; use the "priorityClassName" field instead"#,
    ),
    ("security.alpha.kubernetes.io/sysctls", r#"non-functional in v1.11+; use the "sysctls" field instead"#),
    (
        "security.alpha.kubernetes.io/unsafe-sysctls",
        r#"non-functional in v1.11+; use the "sysctls" field instead"#,
    ),
];

const TOO_LONG: &str = "must be no more than 63 characters";

pub(super) fn warn(annotations: Annotations<'_>, spec: PodSpec<'_>, warnings: &mut Warnings) {
    for (key, advice) in DEAD_ANNOTATIONS.into_iter().filter(|(key, _)| annotations.contains_key(key)) {
        warnings.at(annotations.at(key), advice);
    }
    profiles::warn_seccomp(annotations, spec, warnings);
    warn_scheduling(spec, warnings);
    warn_volumes(spec, warnings);
    overlaps::warn_ports(spec, warnings);
    warn_bytes(spec.overhead(), warnings);
    for container in all_containers(spec) {
        warn_bytes(container.resources().limits(), warnings);
        warn_bytes(container.resources().requests(), warnings);
        warn_hidden_variables(container, warnings);
    }

    let mut addresses = Seen::default();
    for address in spec.host_aliases().iter().map(|alias| alias.ip()) {
        if !addresses.insert(address.get()) {
            warnings.at(address, format_args!("duplicate ip {:?}", address.get()));
        }
        warnings.ip(address);
    }
    spec.dns_config().nameservers().iter().for_each(|server| warnings.ip(server));

    let mut secrets = Seen::default();
    for name in spec.image_pull_secrets().iter().map(|secret| secret.name()) {
        if !secrets.insert(name.get()) {
            warnings.at(name, format_args!("duplicate name {:?}", name.get()));
        }
        if name.is_empty() {
            warnings.at(name, r#"invalid empty name """#);
        }
    }
    let grace_period = spec.termination_grace_period_seconds();
    if grace_period.get() < 0 {
        warnings.at(grace_period, "must be >= 0; negative values are invalid and will be treated as 1");
    }
}

impl Warnings {
    /// Warns if an object's name, which is a valid subdomain, would not do as the host name that it becomes.
    pub(crate) fn host_name(&mut self, name: Text<'_>, used_in: &str) {
        if dns_label(name.get()).is_ok() {
            return;
        }
        let faults = [(name.get().len() > 63, TOO_LONG), (name.get().contains('.'), "must not contain dots")];
        let faults: Vec<_> =
            faults.into_iter().filter_map(|(applies, fault)| applies.then_some(fault)).collect();
        let advice = "which can result in surprising behavior; a DNS label is recommended";
        self.at(name, format_args!("this is used in {used_in}, {advice}: [{}]", faults.join(" ")));
    }
}

fn warn_scheduling(spec: PodSpec<'_>, warnings: &mut Warnings) {
    for (key, value) in spec.node_selector().iter() {
        if let Some(advice) = label_deprecation(key) {
            warnings.at(value, advice);
        }
    }
    let nodes = spec.affinity().node_affinity();
    warnings.node_selector(nodes.required_during_scheduling_ignored_during_execution());
    let preferences = nodes.preferred_during_scheduling_ignored_during_execution().iter();
    for expression in preferences.flat_map(|term| term.preference().match_expressions().iter()) {
        warnings.node_label(expression.key());
        expression.values().iter().for_each(|value| warn_label_value(value, warnings));
    }

    let constraints = spec.topology_spread_constraints().iter();
    constraints.clone().for_each(|constraint| warnings.node_label(constraint.topology_key()));
    let selectors = scheduling::affinity_terms(spec).map(|term| term.label_selector());
    for selector in selectors.chain(constraints.map(|constraint| constraint.label_selector())) {
        if !selector.is_set() {
            warnings.at(selector, "a null labelSelector results in matching no pod");
        }
    }
}

fn warn_label_value(value: Text<'_>, warnings: &mut Warnings) {
    const SYNTAX: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or \
        '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', \
        regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
    let text = value.get();
    if label_value(text).is_ok() {
        return;
    }
    let is_word = text.trim_matches(['-', '_', '.']) == text
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    for (_, fault) in
        [(text.len() > 63, TOO_LONG), (!is_word, SYNTAX)].into_iter().filter(|(applies, _)| *applies)
    {
        warnings.at(value, format_args!("{text} is invalid, {fault}"));
    }
}

fn warn_volumes(spec: PodSpec<'_>, warnings: &mut Warnings) {
    for volume in spec.volumes().iter() {
        for (source, _) in volume.members() {
            warnings.removed_source(volume, source);
        }
        warn_claim_spec(volume.ephemeral().volume_claim_template().spec(), warnings);
        overlaps::warn_files(volume, warnings);
    }
}

fn warn_bytes(list: ResourceList<'_>, warnings: &mut Warnings) {
    warnings.fractional_bytes(list.at(MEMORY));
    warnings.fractional_bytes(list.at(EPHEMERAL_STORAGE));
}

/// A second definition is fine if it builds on the first, as in `PATH=$(PATH):/opt`.
fn warn_hidden_variables(container: Container<'_>, warnings: &mut Warnings) {
    let mut names = Seen::default();
    for variable in container.env().iter().filter(|variable| !names.insert(variable.name().get())) {
        let (name, value) = (variable.name().get(), variable.value().get());
        let earlier = format!("$({name})");
        if value == earlier || !value.contains(&earlier) {
            warnings.at(
                variable,
                format_args!("hides previous definition of {name:?}, which may be dropped when using apply"),
            );
        }
    }
}
