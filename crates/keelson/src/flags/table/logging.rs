//! The flags for the log.

use regex::Regex;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{duration, number};

pub(super) const FLAGS: &[Flag] = flags! {
    "v" "LEVEL" = "0", "How much to log, also as -v. From 3, a line for each request.",
        |o, text| o.log.verbosity = number(text)?;
    "log-flush-frequency" "DURATION", "keelson writes each line at once.",
        unused |_, text| duration(text)?;
    "log-json-info-buffer-size" "SIZE" = "0", "It belongs to the alpha feature LoggingAlphaOptions.", refused;
    "log-json-split-stream" "", "It belongs to the alpha feature LoggingAlphaOptions.", refused;
    "log-text-info-buffer-size" "SIZE" = "0", "It belongs to the alpha feature LoggingAlphaOptions.", refused;
    "log-text-split-stream" "", "It belongs to the alpha feature LoggingAlphaOptions.", refused;
    "logging-format" "FORMAT" = "text", "text or json, as klog writes them.",
        |o, text| o.log.is_json = is_json(text)?;
    "vmodule" "PATTERN=LEVEL,...", "A higher -v for some of keelson's modules, such as httplog=3 for requests. A pattern may have * and ?.",
        |o, text| o.log.modules.extend(modules(text)?);
};

fn is_json(format: &str) -> Result<bool, &'static str> {
    matches!(format, "text" | "json").then_some(format == "json").ok_or("give text or json")
}

fn modules(text: &str) -> Result<Vec<(Regex, u32)>, &'static str> {
    let module = |setting: &str| {
        let (glob, level) = setting.split_once('=').filter(|(glob, _)| !glob.is_empty())?;
        let pattern = regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".");
        Some((Regex::new(&format!("^{pattern}$")).ok()?, level.parse().ok()?))
    };
    let settings = text.split(',').filter(|setting| !setting.is_empty());
    settings.map(module).collect::<Option<_>>().ok_or("give settings such as listener=3")
}
