//! A minor release of Kubernetes 1.

use std::fmt;
use std::str::FromStr;

/// One of those that keelson can stand in for. It is written as `1.34`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u8);

/// From the oldest on, the patch release that each was compared with.
const PATCHES: [u8; 7] = [13, 4, 3, 4, 3, 4, 3];

impl Release {
    pub const OLDEST: Self = Self(28);
    pub const NEWEST: Self = Self(Self::OLDEST.0 + PATCHES.len() as u8 - 1);

    /// The oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (Self::OLDEST.0..=Self::NEWEST.0).map(Self)
    }

    pub fn minor(self) -> u8 {
        self.0
    }

    pub fn patch(self) -> u8 {
        PATCHES.get(usize::from(self.0 - Self::OLDEST.0)).copied().unwrap_or_default()
    }
}

impl Default for Release {
    fn default() -> Self {
        Self::NEWEST
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl FromStr for Release {
    /// What was expected.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.strip_prefix('v').unwrap_or(text);
        Self::all().find(|release| release.to_string() == plain).ok_or_else(|| {
            format!("give a release from {} to {}, without a patch number", Self::OLDEST, Self::NEWEST)
        })
    }
}
