//! The feature gates that rules, plugins and verbs depend on, and their history.
//!
//! The rules are complete only for the defaults of 1.34: a field whose gate is off there is dropped, and
//! has no validation, and not every rule whose gate is on there asks for it.

/// Which gates are on. The default is that of the release that keelson stands in for.
#[derive(Clone, Debug)]
pub struct Gates([bool; Gate::ALL.len()]);

impl Gates {
    const RELEASE: u8 = 34;

    /// The defaults of Kubernetes 1.`minor`. A gate that it did not have yet is off.
    pub fn of_release(minor: u8) -> Self {
        Self(Gate::ALL.map(|gate| gate.in_release(minor).is_some_and(|step| step.setting.is_on())))
    }

    pub fn is_on(&self, gate: Gate) -> bool {
        self.0.get(gate as usize) == Some(&true)
    }
}

impl Default for Gates {
    fn default() -> Self {
        Self::of_release(Self::RELEASE)
    }
}

/// What a gate became in Kubernetes 1.`minor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub minor: u8,
    pub stage: Stage,
    pub setting: Setting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alpha,
    Beta,
    Stable,
    Deprecated,
}

/// A gate's default, and whether it may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Off,
    On,
    LockedOff,
    LockedOn,
}

impl Setting {
    pub fn is_on(self) -> bool {
        matches!(self, Self::On | Self::LockedOn)
    }
}

macro_rules! gates {
    ($($name:ident: $($minor:literal $stage:ident $setting:ident),+;)+) => {
        /// Each is spelled as in `--feature-gates`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Gate {
            $($name),+
        }

        impl Gate {
            pub const ALL: [Self; [$(Self::$name),+].len()] = [$(Self::$name),+];

            fn history(self) -> &'static [Step] {
                match self {
                    $(Self::$name => &[$(Step { minor: $minor, stage: Stage::$stage, setting: Setting::$setting }),+]),+
                }
            }
        }
    };
}

impl Gate {
    /// `None` before the gate's first release.
    pub fn in_release(self, minor: u8) -> Option<Step> {
        self.history().iter().rfind(|step| step.minor <= minor).copied()
    }
}

// Each step is a minor release, and the stage and default that began with it.
gates! {
    AllowInsecureKubeletCertificateSigningRequests: 0 Stable On, 31 Deprecated Off;
    AllowServiceLBStatusOnNonLB: 0 Stable On, 29 Deprecated Off, 32 Deprecated LockedOn;
    AuthorizeNodeWithSelectors: 31 Alpha Off, 32 Beta On, 34 Stable LockedOn;
    // Stock has it from 1.35. Without it, whoever may read a Pod's streams can run commands in it.
    AuthorizePodWebsocketUpgradeCreatePermission: 0 Beta On;
    AuthorizeWithSelectors: 31 Alpha Off, 32 Beta On, 34 Stable LockedOn;
    ClusterTrustBundle: 27 Alpha Off, 33 Beta Off;
    ClusterTrustBundleProjection: 29 Alpha Off, 33 Beta Off;
    ContainerRestartRules: 34 Alpha Off;
    ContainerStopSignals: 33 Alpha Off;
    CoordinatedLeaderElection: 31 Alpha Off, 33 Beta Off;
    CrossNamespaceVolumeDataSource: 26 Alpha Off;
    DRAAdminAccess: 32 Alpha Off, 34 Beta On;
    DRAConsumableCapacity: 34 Alpha Off;
    DRADeviceBindingConditions: 34 Alpha Off;
    DRADeviceTaints: 33 Alpha Off;
    DRAExtendedResource: 34 Alpha Off;
    DRAPartitionableDevices: 33 Alpha Off;
    DRAPrioritizedList: 33 Alpha Off, 34 Beta On;
    DRAResourceClaimDeviceStatus: 32 Alpha Off, 33 Beta On;
    DeploymentReplicaSetTerminatingReplicas: 33 Alpha Off;
    DynamicResourceAllocation: 26 Alpha Off, 32 Beta Off, 34 Stable On;
    EnvFiles: 34 Alpha Off;
    HPAConfigurableTolerance: 33 Alpha Off;
    HPAScaleToZero: 16 Alpha Off;
    HostnameOverride: 34 Alpha Off;
    ImageVolume: 31 Alpha Off, 33 Beta Off;
    InPlacePodVerticalScaling: 27 Alpha Off, 33 Beta On;
    JobBackoffLimitPerIndex: 28 Alpha Off, 29 Beta On, 33 Stable LockedOn;
    JobManagedBy: 30 Alpha Off, 32 Beta On;
    JobPodReplacementPolicy: 28 Alpha Off, 29 Beta On, 34 Stable LockedOn;
    JobSuccessPolicy: 30 Alpha Off, 31 Beta On, 33 Stable LockedOn;
    KubeletServiceAccountTokenForCredentialProviders: 33 Alpha Off, 34 Beta On;
    LoadBalancerIPMode: 29 Alpha Off, 30 Beta On, 32 Stable LockedOn;
    MatchLabelKeysInPodAffinity: 29 Alpha Off, 31 Beta On, 33 Stable LockedOn;
    MatchLabelKeysInPodTopologySpreadSelectorMerge: 34 Beta On;
    MaxUnavailableStatefulSet: 24 Alpha Off;
    MultiCIDRServiceAllocator: 27 Alpha Off, 31 Beta Off, 33 Stable On, 34 Stable LockedOn;
    MutableCSINodeAllocatableCount: 33 Alpha Off, 34 Beta Off;
    PodCertificateRequest: 34 Alpha Off;
    PodLevelResources: 32 Alpha Off, 34 Beta On;
    PodLifecycleSleepAction: 29 Alpha Off, 30 Beta On, 34 Stable LockedOn;
    PodLifecycleSleepActionAllowZero: 32 Alpha Off, 33 Beta On, 34 Stable LockedOn;
    PodLogsQuerySplitStreams: 32 Alpha Off;
    PodObservedGenerationTracking: 33 Alpha Off, 34 Beta On;
    PodTopologyLabelsAdmission: 33 Alpha Off;
    PortForwardWebsockets: 30 Alpha Off, 31 Beta On;
    PreferSameTrafficDistribution: 33 Alpha Off, 34 Beta On;
    ProcMountType: 12 Alpha Off, 31 Beta Off, 33 Beta On;
    RecoverVolumeExpansionFailure: 23 Alpha Off, 32 Beta On, 34 Stable LockedOn;
    RecursiveReadOnlyMounts: 30 Alpha Off, 31 Beta On, 33 Stable LockedOn;
    RelaxedDNSSearchValidation: 32 Alpha Off, 33 Beta On, 34 Stable LockedOn;
    RelaxedEnvironmentVariableValidation: 30 Alpha Off, 32 Beta On, 34 Stable LockedOn;
    RelaxedServiceNameValidation: 34 Alpha Off;
    ResourceHealthStatus: 31 Alpha Off;
    SELinuxChangePolicy: 32 Alpha Off, 33 Beta On;
    SELinuxMount: 30 Alpha Off, 33 Beta Off;
    ServiceAccountNodeAudienceRestriction: 32 Beta Off, 33 Beta On;
    ServiceAccountTokenJTI: 29 Alpha Off, 30 Beta On, 32 Stable LockedOn;
    ServiceAccountTokenNodeBinding: 29 Alpha Off, 31 Beta On, 33 Stable LockedOn;
    ServiceAccountTokenNodeBindingValidation: 29 Alpha Off, 30 Beta On, 32 Stable LockedOn;
    ServiceAccountTokenPodNodeInfo: 29 Alpha Off, 30 Beta On, 32 Stable LockedOn;
    ServiceTrafficDistribution: 30 Alpha Off, 31 Beta On, 33 Stable LockedOn;
    SidecarContainers: 28 Alpha Off, 29 Beta On, 33 Stable LockedOn;
    StrictIPCIDRValidation: 33 Alpha Off;
    SupplementalGroupsPolicy: 31 Alpha Off, 33 Beta On;
    TokenRequestServiceAccountUIDValidation: 34 Beta On;
    TranslateStreamCloseWebsocketRequests: 29 Alpha Off, 30 Beta On;
    UserNamespacesPodSecurityStandards: 29 Alpha Off;
    UserNamespacesSupport: 25 Alpha Off, 30 Beta Off, 33 Beta On;
    VolumeAttributesClass: 29 Alpha Off, 31 Beta Off, 34 Stable On;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(gate: Gate, releases_with_it_on: &[u8]) {
        let on: Vec<_> = (28..=34).filter(|minor| Gates::of_release(*minor).is_on(gate)).collect();
        assert_eq!(on, releases_with_it_on);
    }

    #[test]
    fn a_release_has_the_default_of_its_latest_step() {
        check(Gate::ImageVolume, &[]);
        check(Gate::DRAPrioritizedList, &[34]);
        check(Gate::JobManagedBy, &[32, 33, 34]);
        check(Gate::AllowInsecureKubeletCertificateSigningRequests, &[28, 29, 30]);
    }

    #[test]
    fn histories_are_in_order() {
        for gate in Gate::ALL {
            assert!(gate.history().is_sorted_by(|a, b| a.minor < b.minor), "{gate:?}");
        }
    }
}
