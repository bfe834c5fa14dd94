//! The earlier versions of resources: those that some release serves, and those that it writes to etcd.

use std::convert::identity;
use std::ops::RangeInclusive;

use keelson_object::Value;

use crate::{devices, discovery, flowcontrol};

/// Kinds of the version `of`, in which they are held, and whose rules they follow.
pub(super) struct Earlier {
    pub(super) api_version: &'static str,
    pub(super) of: &'static str,
    pub(super) kinds: &'static [&'static str],
    /// `None` if keelson never serves it.
    pub(super) beta: Option<Beta>,
    /// The releases that write this version.
    pub(super) at_rest: Option<RangeInclusive<u8>>,
    pub(super) to_stored: fn(Value) -> Value,
    pub(super) from_stored: fn(Value) -> Value,
}

/// A beta API is deprecated three releases after its first, and removed after three more.
#[derive(Clone, Copy)]
pub(super) struct Beta {
    pub(super) since: u8,
    pub(super) is_on_by_default: bool,
    /// What its deprecation warning recommends.
    pub(super) successor: Option<&'static str>,
}

impl Beta {
    pub(super) const fn since(since: u8) -> Self {
        Self { since, is_on_by_default: false, successor: None }
    }

    const fn on_by_default(self) -> Self {
        Self { is_on_by_default: true, ..self }
    }

    const fn succeeded_by(self, api_version: &'static str) -> Self {
        Self { successor: Some(api_version), ..self }
    }

    pub(super) fn removed(self) -> u8 {
        self.since + 6
    }

    pub(super) fn warning(self, api_version: &str, kind: &str, minor: u8) -> Option<String> {
        let (deprecated, removed) = (self.since + 3, self.removed());
        (minor >= deprecated).then(|| {
            let advice =
                self.successor.map(|successor| format!("; use {successor} {kind}")).unwrap_or_default();
            format!(
                "{api_version} {kind} is deprecated in v1.{deprecated}+, unavailable in v1.{removed}+{advice}"
            )
        })
    }
}

const SAME: Earlier = Earlier {
    api_version: "",
    of: "",
    kinds: &[],
    beta: None,
    at_rest: None,
    to_stored: identity,
    from_stored: identity,
};

const POLICIES: &[&str] = &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
const ADDRESSES: &[&str] = &["IPAddress", "ServiceCIDR"];
const DEVICES: &[&str] = &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"];
const FLOWS: &[&str] = &["FlowSchema", "PriorityLevelConfiguration"];

/// Within a group, the preferred version comes first. A version that the table of types lacks is laid
/// out as `of` is.
pub(super) const EARLIER: &[Earlier] = &[
    Earlier {
        api_version: "admissionregistration.k8s.io/v1beta1",
        of: "admissionregistration.k8s.io/v1",
        kinds: POLICIES,
        beta: Some(Beta::since(28)),
        at_rest: Some(28..=30),
        ..SAME
    },
    Earlier {
        api_version: "admissionregistration.k8s.io/v1alpha1",
        of: "admissionregistration.k8s.io/v1",
        kinds: POLICIES,
        ..SAME
    },
    Earlier {
        api_version: "admissionregistration.k8s.io/v1alpha1",
        of: "admissionregistration.k8s.io/v1beta1",
        kinds: &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"],
        at_rest: Some(28..=34),
        ..SAME
    },
    Earlier {
        api_version: "authentication.k8s.io/v1beta1",
        of: "authentication.k8s.io/v1",
        kinds: &["SelfSubjectReview"],
        beta: Some(Beta::since(27)),
        ..SAME
    },
    Earlier {
        api_version: "discovery.k8s.io/v1beta1",
        of: "discovery.k8s.io/v1",
        kinds: &["EndpointSlice"],
        beta: None,
        at_rest: Some(28..=30),
        to_stored: discovery::v1beta1::to_v1,
        from_stored: discovery::v1beta1::from_v1,
    },
    Earlier {
        api_version: "flowcontrol.apiserver.k8s.io/v1beta3",
        of: "flowcontrol.apiserver.k8s.io/v1",
        kinds: FLOWS,
        beta: Some(Beta::since(26).on_by_default().succeeded_by("flowcontrol.apiserver.k8s.io/v1")),
        at_rest: Some(28..=29),
        to_stored: flowcontrol::beta::from_v1beta3,
        from_stored: flowcontrol::beta::to_v1beta3,
    },
    Earlier {
        api_version: "flowcontrol.apiserver.k8s.io/v1beta2",
        of: "flowcontrol.apiserver.k8s.io/v1",
        kinds: FLOWS,
        beta: Some(Beta::since(23).on_by_default().succeeded_by("flowcontrol.apiserver.k8s.io/v1beta3")),
        at_rest: None,
        to_stored: flowcontrol::beta::from_v1beta2,
        from_stored: flowcontrol::beta::to_v1beta2,
    },
    Earlier {
        api_version: "networking.k8s.io/v1beta1",
        of: "networking.k8s.io/v1",
        kinds: ADDRESSES,
        beta: Some(Beta::since(31)),
        at_rest: Some(28..=33),
        ..SAME
    },
    Earlier {
        api_version: "networking.k8s.io/v1alpha1",
        of: "networking.k8s.io/v1",
        kinds: ADDRESSES,
        ..SAME
    },
    Earlier {
        api_version: "resource.k8s.io/v1beta2",
        of: "resource.k8s.io/v1",
        kinds: DEVICES,
        beta: Some(Beta::since(33)),
        at_rest: Some(34..=34),
        ..SAME
    },
    Earlier {
        api_version: "resource.k8s.io/v1beta1",
        of: "resource.k8s.io/v1",
        kinds: DEVICES,
        beta: Some(Beta::since(32)),
        at_rest: Some(28..=33),
        to_stored: devices::v1beta1::to_v1,
        from_stored: devices::v1beta1::from_v1,
    },
    Earlier {
        api_version: "storage.k8s.io/v1beta1",
        of: "storage.k8s.io/v1",
        kinds: &["VolumeAttributesClass"],
        beta: Some(Beta::since(31).succeeded_by("storage.k8s.io/v1")),
        at_rest: Some(28..=34),
        ..SAME
    },
    Earlier {
        api_version: "storage.k8s.io/v1alpha1",
        of: "storage.k8s.io/v1",
        kinds: &["VolumeAttributesClass"],
        ..SAME
    },
];
