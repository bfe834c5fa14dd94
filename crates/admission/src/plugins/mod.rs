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

use self::Build::{Configured, Fixed, Idle, MutatingHooks, Plain, Quota};
pub(crate) use self::escalation::Escalation;
pub(crate) use self::parameter_access::ParameterAccess;
pub(crate) use self::resource_quota::Quotas;
use crate::dynamic::{Policies, ValidatingWebhooks};
use crate::plugin::{Plugin, Rule, Setup};
use keelson_config::Setting;

pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) on_by_default: bool,
    pub(crate) build: Build,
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
}

/// An error says what is wrong with the plugin's settings.
type Built = Result<Box<dyn Plugin>, String>;

const fn on(name: &'static str, build: Build) -> Known {
    Known { name, on_by_default: true, build }
}

const fn off(name: &'static str, build: Build) -> Known {
    Known { name, on_by_default: false, build }
}

pub(crate) const KNOWN: &[Known] = &[
    off("AlwaysAdmit", Idle),
    off("NamespaceAutoProvision", Plain(namespace_presence::auto_provision)),
    on("NamespaceLifecycle", Plain(namespace_lifecycle::build)),
    off("NamespaceExists", Plain(namespace_presence::exists)),
    off("LimitPodHardAntiAffinityTopology", Fixed(prohibitions::WIDE_ANTI_AFFINITY)),
    on("LimitRanger", Plain(limit_ranger::build)),
    on("ServiceAccount", Plain(service_account::build)),
    off("NodeRestriction", Plain(node_restriction::build)),
    on("TaintNodesByCondition", Plain(taint_nodes::build)),
    off("AlwaysPullImages", Plain(always_pull_images::build)),
    off("ImagePolicyWebhook", Configured(image_policy::build)),
    on("PodSecurity", Configured(pod_security::build)),
    off("PodNodeSelector", Configured(pod_node_selector::build)),
    on("Priority", Plain(priority::build)),
    on("DefaultTolerationSeconds", Plain(default_toleration_seconds::build)),
    off("PodTolerationRestriction", Configured(pod_toleration_restriction::build)),
    off("EventRateLimit", Configured(event_rate_limit::build)),
    off("ExtendedResourceToleration", Plain(extended_resource_toleration::build)),
    on("DefaultStorageClass", Plain(default_class::of_claims)),
    on("StorageObjectInUseProtection", Plain(storage_protection::build)),
    off("OwnerReferencesPermissionEnforcement", Plain(owner_references::build)),
    on("PersistentVolumeClaimResize", Plain(claim_resize::build)),
    on("RuntimeClass", Plain(runtime_class::build)),
    on("CertificateApproval", Plain(certificates::approval)),
    on("CertificateSigning", Plain(certificates::signing)),
    on("ClusterTrustBundleAttest", Idle),
    on("CertificateSubjectRestriction", Fixed(certificates::SUBJECT_RESTRICTION)),
    on("DefaultIngressClass", Plain(default_class::of_ingresses)),
    off("DenyServiceExternalIPs", Fixed(prohibitions::EXTERNAL_IPS)),
    on("PodTopologyLabels", Idle),
    on("MutatingAdmissionPolicy", Idle),
    on("MutatingAdmissionWebhook", MutatingHooks),
    on("ValidatingAdmissionPolicy", Plain(Policies::build)),
    on("ValidatingAdmissionWebhook", Configured(ValidatingWebhooks::build)),
    on("ResourceQuota", Quota),
    off("AlwaysDeny", Plain(prohibitions::everything)),
];
