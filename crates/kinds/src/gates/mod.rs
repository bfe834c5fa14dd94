//! Feature gates: which are on in a release, and which an operator may set.

/// Declares [`Gate`], from rows that are grouped by their [`Support`].
macro_rules! gates {
    ($($support:ident { $($name:ident: $($minor:literal $stage:ident $($setting:ident)?),+;)+ })+) => {
        /// Each has the name that stock gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Gate {
            $($($name,)+)+
        }

        pub(super) const COUNT: usize = [$($(Gate::$name,)+)+].len();

        /// In the order of [`Gate`].
        pub(super) static ROWS: [super::Row; COUNT] = [$($(super::Row {
            gate: Gate::$name,
            name: stringify!($name),
            support: Support::$support,
            history: &[$(Step { minor: $minor, state: gates!(@state $stage $($setting)?) }),+],
        },)+)+];
    };
    (@state Gone) => { None };
    (@state $stage:ident $setting:ident) => { Some((Stage::$stage, Setting::$setting)) };
}

pub(crate) mod fields;
mod table;

use std::fmt;

pub use table::Gate;
use table::{COUNT, ROWS};

use crate::Release;

/// The release that is served, and which gates are on. The default is the newest, with its defaults.
///
/// A gate is off before its first release, and stays as it last was once it has been removed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gates {
    release: Release,
    on: [u64; COUNT.div_ceil(64)],
}

struct Row {
    gate: Gate,
    name: &'static str,
    support: Support,
    history: &'static [Step],
}

/// What a gate became in Kubernetes 1.`minor`. It has no state once it is removed.
struct Step {
    minor: u8,
    state: Option<(Stage, Setting)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Alpha,
    Beta,
    Stable,
    Deprecated,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    Off,
    On,
    Never,
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    /// Both values work.
    Built,
    /// As `Built`, but its alpha was different, and so cannot be turned on.
    BuiltFromBeta,
    /// It cannot be turned on.
    Unbuilt,
    /// It chooses how stock does some work that keelson does in its own way.
    Moot,
    /// It is locked in every release that has it.
    Settled,
    /// Only other components ask about it.
    Elsewhere,
}

impl Gates {
    /// The defaults of a release.
    pub fn of(release: Release) -> Self {
        let mut gates = Self { release, on: Default::default() };
        for row in &ROWS {
            let last = row.steps_until(release).rev().find_map(|step| step.state);
            gates.turn(row.gate, last.is_some_and(|(_, setting)| setting.is_on()));
        }
        gates
    }

    /// The defaults of a release, changed as `--feature-gates` says. The last setting of a name counts.
    /// Also gives the names of those whose change makes no difference to keelson.
    pub fn with(release: Release, settings: &[(String, bool)]) -> Result<(Self, Vec<&'static str>), String> {
        let asked = |name: &str| settings.iter().rfind(|(set, _)| set == name).map(|(_, on)| *on);
        let is_known = |name: &str| {
            matches!(name, "AllAlpha" | "AllBeta")
                || ROWS.iter().any(|row| row.name == name && row.state(release).is_some())
        };
        if let Some((name, _)) = settings.iter().find(|(name, _)| !is_known(name)) {
            return Err(format!(
                "unrecognized feature gate: {} (in Kubernetes {release})",
                name.escape_debug()
            ));
        }

        let (mut gates, mut moot, mut unbuilt) = (Self::of(release), Vec::new(), Vec::new());
        for row in &ROWS {
            let Some((stage, default)) = row.state(release) else { continue };
            let whole_stage = match stage {
                Stage::Alpha => asked("AllAlpha"),
                Stage::Beta => asked("AllBeta"),
                Stage::Stable | Stage::Deprecated => None,
            };
            let Some(on) = asked(row.name).or(whole_stage).filter(|on| *on != default.is_on()) else {
                continue;
            };
            if matches!(default, Setting::Always | Setting::Never) {
                return Err(format!(
                    "cannot set feature gate {} to {on}, feature is locked to {}",
                    row.name, !on
                ));
            }
            match (row.support, stage, on) {
                (Support::Unbuilt, _, true) | (Support::BuiltFromBeta, Stage::Alpha, true) => {
                    unbuilt.push(row.name)
                }
                (Support::Moot, ..) => moot.push(row.name),
                _ => {}
            }
            gates.turn(row.gate, on);
        }
        if !unbuilt.is_empty() {
            let names = unbuilt.join(", ");
            return Err(format!(
                "keelson lacks these features, which are off by default in {release}: {names}"
            ));
        }
        Ok((gates, moot))
    }

    pub fn release(&self) -> Release {
        self.release
    }

    /// Whether the release is 1.`minor` or later, for a change that came with no gate.
    pub fn is_since(&self, minor: u8) -> bool {
        self.release.minor() >= minor
    }

    #[inline]
    pub fn is_on(&self, gate: Gate) -> bool {
        self.on[gate as usize / 64] >> (gate as usize % 64) & 1 == 1
    }

    /// Each gate that the release knows: its name, its stage as stock's metrics spell it, and whether it is on.
    pub fn known(&self) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        ROWS.iter().filter_map(|row| {
            let stage = match row.state(self.release)?.0 {
                Stage::Alpha => "ALPHA",
                Stage::Beta => "BETA",
                Stage::Stable => "",
                Stage::Deprecated => "DEPRECATED",
            };
            Some((row.name, stage, self.is_on(row.gate)))
        })
    }

    fn turn(&mut self, gate: Gate, on: bool) {
        let (word, bit) = (&mut self.on[gate as usize / 64], gate as usize % 64);
        *word = *word & !(1 << bit) | u64::from(on) << bit;
    }
}

impl Default for Gates {
    fn default() -> Self {
        Self::of(Release::NEWEST)
    }
}

impl fmt::Debug for Gates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defaults = Self::of(self.release);
        let changed = ROWS.iter().filter(|row| self.is_on(row.gate) != defaults.is_on(row.gate));
        write!(f, "{} ", self.release)?;
        f.debug_map().entries(changed.map(|row| (row.name, self.is_on(row.gate)))).finish()
    }
}

impl Gate {
    pub fn named(name: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.name == name).map(|row| row.gate)
    }
}

impl Row {
    fn steps_until(&self, release: Release) -> impl DoubleEndedIterator<Item = &'static Step> {
        self.history.iter().filter(move |step| step.minor <= release.minor())
    }

    /// `None` if the release does not know the gate.
    fn state(&self, release: Release) -> Option<(Stage, Setting)> {
        self.steps_until(release).next_back()?.state
    }
}

impl Setting {
    fn is_on(self) -> bool {
        matches!(self, Self::On | Self::Always)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(gate: Gate, releases_with_it_on: &[u8]) {
        let on = Release::all().filter(|release| Gates::of(*release).is_on(gate));
        assert_eq!(on.map(Release::minor).collect::<Vec<_>>(), releases_with_it_on);
    }

    fn set(release: &str, line: &str) -> Result<(Gates, Vec<&'static str>), String> {
        let settings = line.split(',').filter_map(|setting| setting.split_once('='));
        let settings: Vec<_> = settings.map(|(name, on)| (name.to_owned(), on == "true")).collect();
        Gates::with(release.parse().unwrap(), &settings)
    }

    #[test]
    fn a_release_has_the_default_of_its_latest_step() {
        check(Gate::ImageVolume, &[]);
        check(Gate::DRAResourceClaimDeviceStatus, &[33, 34]);
        check(Gate::WatchList, &[32, 34]);
        check(Gate::ValidatingAdmissionPolicy, &[30, 31, 32, 33, 34]);
    }

    #[test]
    fn a_name_counts_for_more_than_its_stage() {
        let (gates, moot) = set("1.34", "WatchList=false,WatchList=true,AllBeta=false").unwrap();
        assert!(gates.is_on(Gate::WatchList) && gates.is_on(Gate::SidecarContainers));
        assert!(!gates.is_on(Gate::PodLevelResources));
        assert!(moot.contains(&"ListFromCacheSnapshot"));
    }

    #[test]
    fn refusals_name_the_gate() {
        for (release, line, expected) in [
            ("1.34", "SidecarContainers=false", "SidecarContainers to false, feature is locked to true"),
            ("1.34", "AppArmor=true", "unrecognized feature gate: AppArmor"),
            ("1.28", "ImageVolume=false", "unrecognized feature gate: ImageVolume"),
            ("1.34", "ImageVolume=true", "off by default in 1.34: ImageVolume"),
            ("1.34", "AllAlpha=true", "EnvFiles, "),
            ("1.31", "DynamicResourceAllocation=true", "DynamicResourceAllocation"),
        ] {
            let error = set(release, line).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
        set("1.32", "DynamicResourceAllocation=true,ImageVolume=false,MemoryQoS=true").unwrap();
    }

    #[test]
    fn the_table_is_in_order_and_refuses_no_default() {
        for row in &ROWS {
            assert!(row.history.is_sorted_by(|a, b| a.minor < b.minor), "{}", row.name);
            let mut settings = row.history.iter().filter_map(|step| Some(step.state?.1));
            let holds = match row.support {
                // With it on, as in 1.28, a KMS v1 provider is refused where it is configured.
                Support::Unbuilt => row.gate == Gate::KMSv1 || !settings.any(Setting::is_on),
                Support::Settled => settings.all(|it| matches!(it, Setting::Always | Setting::Never)),
                _ => true,
            };
            assert!(holds, "{}", row.name);
        }
    }
}
