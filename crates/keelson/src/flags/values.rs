//! The syntax of flags' values. Each function fails with what it expected.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;

type Parsed<T> = Result<T, String>;

/// An unset variable in a script must not turn a question into another.
pub(super) fn name(text: &str) -> Parsed<String> {
    if text.is_empty() { Err("give a name".into()) } else { Ok(text.into()) }
}

pub(super) fn switch(text: &str) -> Parsed<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("give true or false".into()),
    }
}

pub(super) fn number<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| "give a whole number that is not negative".into())
}

pub(super) fn port(text: &str) -> Parsed<u16> {
    text.parse().map_err(|_| "give a port, up to 65535".into())
}

/// An empty value leaves the flag unset.
pub(super) fn path(text: &str) -> Option<PathBuf> {
    (!text.is_empty()).then(|| text.into())
}

/// A directory that is made if it is missing. Shells leave a `~` after an `=` as it is, and removing
/// a directory of that name is a known way to lose a home directory.
pub(super) fn directory(text: &str) -> Parsed<Option<PathBuf>> {
    match path(text) {
        Some(path) if path.starts_with("~") => Err("the shell did not expand the ~, so write $HOME".into()),
        path => Ok(path),
    }
}

pub(super) fn address(text: &str) -> Parsed<Option<IpAddr>> {
    let address = (!text.is_empty()).then(|| text.trim().parse());
    address.transpose().map_err(|_| "give an IP address".into())
}

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    let duration = keelson_object::time::parse_duration(text).and_then(|signed| signed.try_into().ok());
    duration.ok_or_else(|| "give a duration such as 90s or 1h30m".into())
}

/// In bytes.
pub(super) fn size(text: &str) -> Parsed<u64> {
    let bytes = keelson_object::Quantity::parse(text).ok().and_then(|size| u64::try_from(size.value()).ok());
    bytes
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or_else(|| "give a size of at least 1Mi, such as 512Mi or 2Gi".into())
}

pub(super) fn time_limit(text: &str) -> Parsed<Duration> {
    Some(duration(text)?).filter(|limit| !limit.is_zero()).ok_or_else(|| "give a duration above zero".into())
}

pub(super) fn address_types(text: &str) -> Parsed<Vec<String>> {
    Some(list(text)?).filter(|types| !types.is_empty()).ok_or_else(|| "give a type such as InternalIP".into())
}

/// One line of CSV, so that an item may be quoted.
pub(super) fn list(text: &str) -> Parsed<Vec<String>> {
    match csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).records().next() {
        None => Ok(Vec::new()),
        Some(Ok(items)) => Ok(items.iter().map(String::from).collect()),
        Some(Err(_)) => Err("give a comma-separated list".into()),
    }
}

/// What the text stands for, among these.
pub(super) fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let chosen = choices.iter().find(|(name, _)| *name == text);
    chosen.map(|(_, meaning)| *meaning).ok_or_else(|| format!("give one of {}", names()))
}

/// `FIRST-LAST`, `FIRST+MORE` or one port.
pub(super) fn port_range(text: &str) -> Parsed<RangeInclusive<u16>> {
    let port = |text: &str| text.trim().parse::<u16>().ok();
    let ends = match (text.split_once('-'), text.split_once('+')) {
        (Some((first, last)), _) => port(first).zip(port(last)),
        (_, Some((first, more))) => {
            port(first).and_then(|first| Some((first, first.checked_add(port(more)?)?)))
        }
        _ => port(text).zip(port(text)),
    };
    let range = ends.map(|(first, last)| first..=last).filter(|range| !range.is_empty());
    range.ok_or_else(|| "give a range of ports such as 30000-32767".into())
}

pub(super) fn service_ranges(text: &str) -> Parsed<Vec<IpNet>> {
    let ranges: Result<Vec<_>, _> =
        text.split(',').map(|range| range.trim().parse().map(|net: IpNet| net.trunc())).collect();
    let ranges = ranges.map_err(|_| "give a range such as 10.96.0.0/12")?;
    if !matches!(ranges[..], [_] | [IpNet::V4(_), IpNet::V6(_)] | [IpNet::V6(_), IpNet::V4(_)]) {
        return Err("give one range, or one of each family".into());
    }
    if ranges.iter().any(|range| range.max_prefix_len() - range.prefix_len() < 3) {
        return Err("give ranges of at least 8 addresses".into());
    }
    Ok(ranges)
}
