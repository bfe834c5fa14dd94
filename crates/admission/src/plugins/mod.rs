//! Every plugin that stock knows, in the order in which they run.

mod default_storage_class;
mod default_toleration_seconds;
mod escalation;
mod namespace_lifecycle;
mod node_restriction;
mod priority;
mod service_account;
mod storage_protection;
mod taint_nodes;

pub(crate) use self::escalation::Escalation;
use crate::plugin::{Plugin, Setup};

type Build = fn(&Setup<'_>) -> Box<dyn Plugin>;

pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) on_by_default: bool,
    /// `None` if the plugin is not implemented. It can then be disabled, but not enabled.
    pub(crate) build: Option<Build>,
}

const fn on(name: &'static str, build: Option<Build>) -> Known {
    Known { name, on_by_default: true, build }
}

const fn off(name: &'static str, build: Option<Build>) -> Known {
    Known { name, on_by_default: false, build }
}

pub(crate) const KNOWN: &[Known] = &[
    off("AlwaysAdmit", None),
    off("NamespaceAutoProvision", None),
    on("NamespaceLifecycle", Some(namespace_lifecycle::build)),
    off("NamespaceExists", None),
    off("LimitPodHardAntiAffinityTopology", None),
    on("LimitRanger", None),
    on("ServiceAccount", Some(service_account::build)),
    off("NodeRestriction", Some(node_restriction::build)),
    on("TaintNodesByCondition", Some(taint_nodes::build)),
    off("AlwaysPullImages", None),
    off("ImagePolicyWebhook", None),
    on("PodSecurity", None),
    off("PodNodeSelector", None),
    on("Priority", Some(priority::build)),
    on("DefaultTolerationSeconds", Some(default_toleration_seconds::build)),
    off("PodTolerationRestriction", None),
    off("EventRateLimit", None),
    off("ExtendedResourceToleration", None),
    on("DefaultStorageClass", Some(default_storage_class::build)),
    on("StorageObjectInUseProtection", Some(storage_protection::build)),
    off("OwnerReferencesPermissionEnforcement", None),
    on("PersistentVolumeClaimResize", None),
    on("RuntimeClass", None),
    on("CertificateApproval", None),
    on("CertificateSigning", None),
    on("ClusterTrustBundleAttest", None),
    on("CertificateSubjectRestriction", None),
    on("DefaultIngressClass", None),
    off("DenyServiceExternalIPs", None),
    on("PodTopologyLabels", None),
    on("MutatingAdmissionPolicy", None),
    on("MutatingAdmissionWebhook", None),
    on("ValidatingAdmissionPolicy", None),
    on("ValidatingAdmissionWebhook", None),
    on("ResourceQuota", None),
    off("AlwaysDeny", None),
];
