//! Which versions of which resources are served: the release's defaults, as `--runtime-config` changes them.

use crate::Release;

/// The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct RuntimeConfig {
    /// Each key is `api/STAGE`, a group and version, or that and a resource. The last of a key counts.
    pub settings: Vec<(String, bool)>,
    /// Also serves the later versions of whatever is served.
    pub later_versions: bool,
    /// Lets `settings` name a version that is later than the release.
    pub later_settings: bool,
}

/// One version of one resource that some release serves.
pub(super) struct Offer {
    pub(super) api_version: &'static str,
    pub(super) plural: &'static str,
    pub(super) since: u8,
    /// The first release without it.
    pub(super) removed: u8,
    pub(super) is_on_by_default: bool,
}

impl RuntimeConfig {
    pub(super) fn serves(&self, offer: &Offer, all: &[Offer], release: Release) -> bool {
        let mut earlier =
            all.iter().filter(|other| other.plural == offer.plural && other.since < offer.since);
        self.enables(offer, release)
            || self.later_versions
                && offer.since > release.minor()
                && self.named(offer) != Some(false)
                && earlier.any(|other| self.enables(other, release))
    }

    fn enables(&self, offer: &Offer, release: Release) -> bool {
        if release.minor() < offer.since {
            return self.later_settings && self.named(offer) == Some(true);
        }
        let stage = if offer.api_version.contains("beta") { "api/beta" } else { "api/ga" };
        let asked = self.named(offer).or_else(|| self.setting(stage)).or_else(|| self.setting("api/all"));
        release.minor() < offer.removed && asked.unwrap_or(offer.is_on_by_default)
    }

    fn named(&self, offer: &Offer) -> Option<bool> {
        let is_resource = |key: &str| key.rsplit_once('/') == Some((offer.api_version, offer.plural));
        self.last(is_resource).or_else(|| self.setting(offer.api_version))
    }

    fn setting(&self, wanted: &str) -> Option<bool> {
        self.last(|key| key == wanted)
    }

    fn last(&self, is_wanted: impl Fn(&str) -> bool) -> Option<bool> {
        self.settings.iter().rfind(|(key, _)| is_wanted(in_full(key))).map(|(_, on)| *on)
    }

    pub(super) fn check(&self, offers: &[Offer], release: Release) -> Result<(), String> {
        const NO_ALPHA: &str = "keelson serves no alpha API";
        if self.setting("api/alpha").or_else(|| self.setting("api/all")) == Some(true) {
            return Err(format!(
                "{NO_ALPHA}, so api/alpha must be false (api/beta=true turns on all others)"
            ));
        }
        for key in self.settings.iter().map(|(key, _)| in_full(key)) {
            if matches!(key, "api/all" | "api/ga" | "api/beta" | "api/alpha" | "api/legacy") {
                continue;
            }
            let parts = if key.split('/').next() == Some("v1") { 1 } else { 2 };
            let (api_version, resource) = match key.match_indices('/').nth(parts - 1) {
                Some((slash, _)) => (&key[..slash], &key[slash + 1..]),
                None => (key, ""),
            };
            if resource.contains(|letter: char| letter == '/' || letter.is_uppercase()) {
                return Err(format!("{key:?} must end with the plural of a resource, in lower case"));
            }
            // Older releases know more alpha versions than the newest does.
            let group = api_version.split_once('/').map(|(group, _)| group);
            let is_alpha = api_version.rsplit('/').next().is_some_and(|version| version.contains("alpha"));
            let is_known = |known: &str| known == api_version || is_alpha && known.split('/').next() == group;
            if !keelson_types::api_versions().any(is_known) {
                return Err(format!("{api_version:?} is not a group and version of Kubernetes"));
            }
            if self.setting(key) != Some(true) {
                continue;
            }
            if is_alpha {
                return Err(format!("{NO_ALPHA}, such as {api_version}"));
            }
            let named = offers.iter().filter(|offer| offer.api_version == api_version);
            let first = named
                .filter(|offer| resource.is_empty() || offer.plural == resource)
                .map(|offer| offer.since)
                .min();
            if let Some(first) = first.filter(|first| *first > release.minor() && !self.later_settings) {
                return Err(format!(
                    "{key} came with 1.{first}, so in {release} it needs --runtime-config-emulation-forward-compatible"
                ));
            }
        }
        Ok(())
    }
}

/// The core group has three spellings.
fn in_full(key: &str) -> &str {
    let key = key.strip_prefix('/').unwrap_or(key);
    key.strip_prefix("api/").filter(|rest| rest.starts_with("v1")).unwrap_or(key)
}
