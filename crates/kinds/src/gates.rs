//! The feature gates that some rule asks about, and their history.
//!
//! Nothing can set a gate: each has its default of 1.34. A field whose gate is off is dropped, and may
//! have no validation. Behaviour that is built in without a question has no gate here.

/// Which gates are on. The default is that of the release that keelson stands in for.
#[derive(Clone, Debug)]
pub struct Gates([bool; Gate::ALL.len()]);

impl Gates {
    const RELEASE: u8 = 34;

    /// The defaults of Kubernetes 1.`minor`. A gate that it did not have yet is off.
    fn of_release(minor: u8) -> Self {
        Self(Gate::ALL.map(|gate| gate.in_release(minor).is_some_and(|step| step.setting == Setting::On)))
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
struct Step {
    minor: u8,
    stage: Stage,
    setting: Setting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Alpha,
    Beta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Setting {
    Off,
    On,
}

macro_rules! gates {
    ($($name:ident: $($minor:literal $stage:ident $setting:ident),+;)+) => {
        /// Each has the name that stock gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Gate {
            $($name),+
        }

        impl Gate {
            const ALL: [Self; [$(Self::$name),+].len()] = [$(Self::$name),+];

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
    fn in_release(self, minor: u8) -> Option<Step> {
        self.history().iter().rfind(|step| step.minor <= minor).copied()
    }
}

// Each step is a minor release, and the stage and default that began with it.
gates! {
    // Stock has it from 1.35. Without it, whoever may read a Pod's streams can run commands in it.
    AuthorizePodWebsocketUpgradeCreatePermission: 0 Beta On;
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
    EnvFiles: 34 Alpha Off;
    HPAConfigurableTolerance: 33 Alpha Off;
    HostnameOverride: 34 Alpha Off;
    ImageVolume: 31 Alpha Off, 33 Beta Off;
    MaxUnavailableStatefulSet: 24 Alpha Off;
    MutableCSINodeAllocatableCount: 33 Alpha Off, 34 Beta Off;
    PodCertificateRequest: 34 Alpha Off;
    PreferSameTrafficDistribution: 33 Alpha Off, 34 Beta On;
    ResourceHealthStatus: 31 Alpha Off;
    SELinuxMount: 30 Alpha Off, 33 Beta Off;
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
        check(Gate::DRAResourceClaimDeviceStatus, &[33, 34]);
    }

    #[test]
    fn histories_are_in_order() {
        for gate in Gate::ALL {
            assert!(gate.history().is_sorted_by(|a, b| a.minor < b.minor), "{gate:?}");
        }
    }
}
