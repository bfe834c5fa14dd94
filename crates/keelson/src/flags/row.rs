//! One row of the table of flags, and what giving that flag does.

use super::Options;
use super::values::switch;
use crate::Error;

pub(super) struct Flag {
    pub(super) name: &'static str,
    /// What the help calls the value. Empty for a switch, whose value can only follow an `=`.
    pub(super) value: &'static str,
    /// What keelson does without the flag. A test checks it against [`crate::Config::default`].
    pub(super) default: &'static str,
    /// What the flag does, or else why it is unused or refused.
    pub(super) about: &'static str,
    pub(super) support: Support,
    /// Fails with what it expected.
    pub(super) set: fn(&mut Options, &str) -> Result<(), String>,
}

/// No flag is ignored in silence: a server that seems to audit, and does not, is worse than one
/// that does not start.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Support {
    Works,
    /// It tunes something that keelson does not have. A line in the log says so.
    Unused,
    /// It stops the start, unless it is given its default.
    Refused,
}

/// kubectl's short forms, for the commands that have these flags.
pub(super) const LETTERS: [(char, &str); 5] =
    [('n', "namespace"), ('A', "all-namespaces"), ('o', "output"), ('f', "follow"), ('s', "server")];

impl Flag {
    pub(super) fn apply(&self, options: &mut Options, text: &str) -> Result<(), Error> {
        let Self { name, about, .. } = self;
        (self.set)(options, text).map_err(|expected| {
            // A URL may have a password.
            let shown = text.rsplit_once('@').map_or_else(|| text.into(), |(_, rest)| format!("...@{rest}"));
            Error::new(format_args!("--{name} cannot be {shown:?}"), expected)
        })?;
        if self.support == Support::Works || self.is_default(text) {
            return Ok(());
        }
        if self.support == Support::Refused {
            return Err(Error::new(
                format_args!("--{name} is refused. {}", about.trim_end_matches('.')),
                "remove it",
            ));
        }
        let notice = format!("--{name} has no effect. {about}");
        if !options.config.notices.contains(&notice) {
            options.config.notices.push(notice);
        }
        Ok(())
    }

    fn is_default(&self, text: &str) -> bool {
        match self.value {
            "" => switch(text) == Ok(self.default == "true"),
            _ => text == self.default,
        }
    }

    pub(super) fn description(&self) -> String {
        match self.support {
            Support::Works => self.about.into(),
            Support::Unused => format!("Has no effect. {}", self.about),
            Support::Refused => format!("Refused. {}", self.about),
        }
    }
}

/// Rows, each in one of three forms. The `= "default"` is optional.
///
/// ```text
/// "name" "VALUE" = "default", "What it does.", |options, text| effect;
/// "name" "VALUE" = "default", "Why it changes nothing.", unused |_, text| check(text)?;
/// "name" "VALUE" = "default", "Why it is refused.", refused;
/// ```
macro_rules! flags {
    ($(
        $name:literal $value:literal $(= $default:literal)?, $about:literal,
        $($support:ident)? $(|$options:pat_param, $text:pat_param| $set:expr)?;
    )*) => {
        &[$(Flag {
            name: $name,
            value: $value,
            default: concat!($($default)?),
            about: $about,
            support: flags!(@support $($support)?),
            set: flags!(@set $($options, $text, $set)?),
        }),*]
    };
    (@support) => { $crate::flags::row::Support::Works };
    (@support unused) => { $crate::flags::row::Support::Unused };
    (@support refused) => { $crate::flags::row::Support::Refused };
    (@set) => { |_, _| Ok(()) };
    (@set $options:pat_param, $text:pat_param, $set:expr) => {
        |$options, $text| {
            $set;
            Ok(())
        }
    };
}
pub(super) use flags;
