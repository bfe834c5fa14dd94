//! Which Pod Security Standard a namespace enforces, audits and warns of, as its labels say.

use std::fmt;

use keelson_object::{FieldError, FieldPath};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Privileged,
    Baseline,
    Restricted,
}

/// The release whose definition of a level counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    Minor(i64),
    #[default]
    Latest,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Standard {
    pub(super) level: Level,
    pub(super) version: Version,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Policy {
    pub(super) enforce: Standard,
    pub(super) audit: Standard,
    pub(super) warn: Standard,
}

pub(super) const PREFIX: &str = "pod-security.kubernetes.io/";

/// The labels of each mode's level and version, in the order of [`Policy::modes`].
pub(super) const LABELS: [[&str; 2]; 3] = [
    ["pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version"],
    ["pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version"],
    ["pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version"],
];

const LEVELS: [(Level, &str); 3] =
    [(Level::Privileged, "privileged"), (Level::Baseline, "baseline"), (Level::Restricted, "restricted")];

impl Policy {
    pub(super) fn modes(&mut self) -> [&mut Standard; 3] {
        [&mut self.enforce, &mut self.audit, &mut self.warn]
    }

    /// Takes these as the defaults. A label that makes no sense enforces the most, and reports nothing.
    pub(super) fn with_labels<'a>(
        mut self,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> (Self, Vec<FieldError>) {
        let mut errors = Vec::new();
        let mut refuse = |key, text: &str, rule: &str| {
            errors.push(FieldError::invalid(FieldPath::new("metadata.labels").key(key), text, rule));
        };
        let fallbacks = [Level::Restricted, Level::Privileged, Level::Privileged];
        for ((standard, [level, version]), fallback) in self.modes().into_iter().zip(LABELS).zip(fallbacks) {
            if let Some(text) = label(level) {
                standard.level =
                    Level::parse(text).inspect_err(|rule| refuse(level, text, rule)).unwrap_or(fallback);
            }
            if let Some(text) = label(version) {
                standard.version =
                    Version::parse(text).inspect_err(|rule| refuse(version, text, rule)).unwrap_or_default();
            }
        }

        // Only warnings reach whoever writes a Deployment whose Pods will be refused.
        let [[enforce, _], _, [warn, warn_version]] = LABELS;
        let is_chosen = || label(enforce).is_some_and(|text| Level::parse(text).is_ok());
        if self.enforce.level > self.warn.level && is_chosen() && label(warn).is_none() {
            let version =
                if label(warn_version).is_some() { self.warn.version } else { self.enforce.version };
            self.warn = Standard { level: self.enforce.level, version };
        }
        (self, errors)
    }

    /// Without the versions that make no difference.
    pub(super) fn in_effect(mut self) -> Self {
        self.modes()
            .into_iter()
            .filter(|mode| mode.allows_all())
            .for_each(|mode| *mode = Standard::default());
        self
    }
}

impl Standard {
    pub(super) fn allows_all(self) -> bool {
        self.level == Level::Privileged
    }
}

impl Level {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let found = LEVELS.into_iter().find(|(_, name)| *name == text);
        found.map(|(level, _)| level).ok_or("must be one of privileged, baseline, restricted")
    }
}

impl Version {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        if text == "latest" {
            return Ok(Self::Latest);
        }
        let is_plain = |digits: &&str| *digits == "0" || !digits.starts_with(['0', '+', '-']);
        let minor = text.strip_prefix("v1.").filter(is_plain).and_then(|digits| digits.parse().ok());
        minor.map(Self::Minor).ok_or(r#"must be "latest" or "v1.x""#)
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = LEVELS.into_iter().find(|(level, _)| *level == self.level).map_or("", |(_, name)| name);
        match self.version {
            Version::Latest => write!(f, "{level}:latest"),
            Version::Minor(minor) => write!(f, "{level}:v1.{minor}"),
        }
    }
}
