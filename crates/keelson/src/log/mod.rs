//! The program's log, on stderr. The library only emits `tracing` events, and installs nothing.

mod line;

use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use regex::Regex;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use self::line::Line;
use crate::Error;

/// The `-v` in force, which may change while the server runs.
static VERBOSITY: AtomicU32 = AtomicU32::new(0);

pub(crate) fn set_verbosity(level: u32) {
    VERBOSITY.store(level, Ordering::Relaxed);
    tracing::callsite::rebuild_interest_cache();
}

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) verbosity: u32,
    pub(crate) is_json: bool,
    /// Below `-v=1`, only warnings and errors are shown.
    pub(crate) is_quiet: bool,
    /// Source files that have a verbosity of their own. The first match counts.
    pub(crate) modules: Vec<(Regex, u32)>,
}

impl Log {
    pub(crate) fn is_default(&self) -> bool {
        self.verbosity == 0 && !self.is_json && self.modules.is_empty()
    }

    pub(crate) fn install(self) -> Result<(), Error> {
        if self.is_json && !self.modules.is_empty() {
            return Err(Error::new("--vmodule works only with --logging-format=text", "remove one of them"));
        }
        VERBOSITY.store(self.verbosity, Ordering::Relaxed);
        tracing::subscriber::set_global_default(self).map_err(Error::verbatim)
    }
}

/// Whether a log in JSON is installed. Then nothing else may be written to stderr.
pub(crate) fn is_json() -> bool {
    tracing::dispatcher::get_default(|installed| {
        installed.downcast_ref::<Log>().is_some_and(|log| log.is_json)
    })
}

/// The `-v` from which a level is shown.
fn verbosity(level: Level) -> u32 {
    match level {
        Level::TRACE => 5,
        Level::DEBUG => 3,
        _ => 0,
    }
}

impl Subscriber for Log {
    /// Asked once for each place that logs, and again when the verbosity changes.
    fn enabled(&self, place: &Metadata<'_>) -> bool {
        let module = place.target().rsplit("::").next().unwrap_or_default();
        let own =
            self.modules.iter().find(|(pattern, _)| pattern.is_match(module)).map_or(0, |(_, own)| *own);
        let least =
            if self.is_quiet && *place.level() == Level::INFO { 1 } else { verbosity(*place.level()) };
        // Only our own crates: the HTTP libraries' debug lines can hold headers, and so tokens.
        place.is_event()
            && place.target().starts_with("keelson")
            && least <= VERBOSITY.load(Ordering::Relaxed).max(own)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let highest =
            self.modules.iter().map(|(_, own)| *own).fold(VERBOSITY.load(Ordering::Relaxed), u32::max);
        [Level::TRACE, Level::DEBUG, Level::INFO]
            .into_iter()
            .find(|level| verbosity(*level) <= highest)
            .map(Into::into)
    }

    fn event(&self, event: &Event<'_>) {
        let line = Line::of(event);
        let text = if self.is_json { line.json() } else { line.text() };
        // One write, so that lines do not mix. A server goes on when nobody reads its log.
        _ = io::stderr().write_all(text.as_bytes());
    }

    // No span is enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
