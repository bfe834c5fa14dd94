//! Every plugin that stock knows, in the order in which they run.

mod always_pull_images;
mod certificates;
mod claim_resize;
mod default_class;
mod default_toleration_seconds;
mod escalation;
mod event_rate_limit;
mod extended_resource_toleration;
mod image_policy;
mod limit_ranger;
mod namespace_lifecycle;
mod namespace_presence;
mod node_restriction;
mod owner_references;
mod parameter_access;
mod pod_node_selector;
mod pod_security;
mod pod_toleration_restriction;
mod priority;
mod prohibitions;
mod resource_quota;
mod runtime_class;
mod service_account;
mod storage_protection;
mod taint_nodes;

use keelson_kinds::Gate;
use keelson_object::schema::Releases;

use self::Build::{Configured, Fixed, Idle, MutatingHooks, Plain, Quota, Unbuilt};
pub(crate) use self::escalation::Escalation;
pub(crate) use self::parameter_access::ParameterAccess;
pub(crate) use self::resource_quota::Quotas;
pub use self::resource_quota::quota_usage;
use crate::dynamic::{Policies, ValidatingWebhooks};
use crate::plugin::{Phase, Plugin, Rule, Setup};
use keelson_config::Setting;

pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) on_by_default: bool,
    /// In which of the two lists that a start logs it appears.
    pub(crate) phases: &'static [Phase],
    pub(crate) build: Build,
    /// The minor releases that have it.
    pub(crate) releases: Releases,
    /// It does nothing while this is off.
    pub(crate) gate: Option<Gate>,
}

pub(crate) enum Build {
    Fixed(Rule),
    Plain(fn(&Setup<'_>) -> Box<dyn Plugin>),
    /// It has a part in `--admission-control-config-file`.
    Configured(fn(&Setup<'_>, Setting<'_>) -> Built),
    /// It can have the plugins before it run again.
    MutatingHooks,
    /// It runs after all others, as part of the commit.
    Quota,
    /// It does nothing on stock either, unless a feature gate that is off by default is turned on.
    Idle,
    /// Stock needs an alpha feature gate for it. It may be named only to be disabled.
    Unbuilt,
}

/// An error says what is wrong with the plugin's settings.
type Built = Result<Box<dyn Plugin>, String>;

const MUTATES: &[Phase] = &[Phase::Mutating];
const VALIDATES: &[Phase] = &[Phase::Validating];
const BOTH: &[Phase] = &[Phase::Mutating, Phase::Validating];

const fn on(name: &'static str, phases: &'static [Phase], build: Build) -> Known {
    Known { name, on_by_default: true, phases, build, releases: Releases::ALL, gate: None }
}

const fn off(name: &'static str, phases: &'static [Phase], build: Build) -> Known {
    Known { on_by_default: false, ..on(name, phases, build) }
}

impl Known {
    const fn since(self, first: u8) -> Self {
        Self { releases: Releases { first, ..Releases::ALL }, ..self }
    }

    const fn until(self, last: u8) -> Self {
        Self { releases: Releases { last, ..Releases::ALL }, ..self }
    }

    const fn behind(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }
}

pub(crate) const KNOWN: &[Known] = &[
    off("AlwaysAdmit", BOTH, Idle),
    off("NamespaceAutoProvision", MUTATES, Plain(namespace_presence::auto_provision)),
    on("NamespaceLifecycle", MUTATES, Plain(namespace_lifecycle::build)),
    off("NamespaceExists", VALIDATES, Plain(namespace_presence::exists)),
    off("SecurityContextDeny", VALIDATES, Unbuilt).until(29),
    off("LimitPodHardAntiAffinityTopology", VALIDATES, Fixed(prohibitions::WIDE_ANTI_AFFINITY)),
    on("LimitRanger", BOTH, Plain(limit_ranger::build)),
    on("ServiceAccount", BOTH, Plain(service_account::build)),
    off("NodeRestriction", MUTATES, Plain(node_restriction::build)),
    on("TaintNodesByCondition", MUTATES, Plain(taint_nodes::build)),
    off("AlwaysPullImages", BOTH, Plain(always_pull_images::build)),
    off("ImagePolicyWebhook", VALIDATES, Configured(image_policy::build)),
    on("PodSecurity", VALIDATES, Configured(pod_security::build)),
    off("PodNodeSelector", BOTH, Configured(pod_node_selector::build)),
    on("Priority", BOTH, Plain(priority::build)),
    on("DefaultTolerationSeconds", MUTATES, Plain(default_toleration_seconds::build)),
    off("PodTolerationRestriction", BOTH, Configured(pod_toleration_restriction::build)),
    off("EventRateLimit", VALIDATES, Configured(event_rate_limit::build)),
    off("ExtendedResourceToleration", MUTATES, Plain(extended_resource_toleration::build)),
    // It asks the in-tree cloud provider, and there is none.
    off("PersistentVolumeLabel", MUTATES, Idle).until(30),
    on("DefaultStorageClass", MUTATES, Plain(default_class::of_claims)),
    on("StorageObjectInUseProtection", MUTATES, Plain(storage_protection::build)),
    off("OwnerReferencesPermissionEnforcement", VALIDATES, Plain(owner_references::build)),
    on("PersistentVolumeClaimResize", VALIDATES, Plain(claim_resize::build)),
    on("RuntimeClass", BOTH, Plain(runtime_class::build)),
    on("CertificateApproval", VALIDATES, Plain(certificates::approval)),
    on("CertificateSigning", VALIDATES, Plain(certificates::signing)),
    on("ClusterTrustBundleAttest", VALIDATES, Idle),
    on("CertificateSubjectRestriction", VALIDATES, Fixed(certificates::SUBJECT_RESTRICTION)),
    on("DefaultIngressClass", MUTATES, Plain(default_class::of_ingresses)),
    off("DenyServiceExternalIPs", VALIDATES, Fixed(prohibitions::EXTERNAL_IPS)),
    on("PodTopologyLabels", MUTATES, Idle).since(33),
    on("MutatingAdmissionPolicy", MUTATES, Idle).since(32),
    on("MutatingAdmissionWebhook", MUTATES, MutatingHooks),
    on("ValidatingAdmissionPolicy", VALIDATES, Plain(Policies::build))
        .behind(Gate::ValidatingAdmissionPolicy),
    on("ValidatingAdmissionWebhook", VALIDATES, Configured(ValidatingWebhooks::build)),
    on("ResourceQuota", VALIDATES, Quota),
    off("AlwaysDeny", BOTH, Plain(prohibitions::everything)),
];
