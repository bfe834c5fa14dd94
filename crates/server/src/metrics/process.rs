//! The metrics of the process, as far as Linux's `/proc` tells them, and of the build.

use std::fs;

use keelson_kinds::Release;
use keelson_metrics::Metrics;
use keelson_object::Value;
use tokio::runtime::Handle;

use crate::version;

/// The unit of the times in `/proc`, whatever the kernel's own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

/// A metric, its help, a file, how its line begins, and the unit of the number that follows.
#[rustfmt::skip]
const READINGS: [(&str, &str, &str, &str, f64); 4] = [
    ("process_resident_memory_bytes", "Memory in use.", "/proc/self/status", "VmRSS:", 1024.0),
    ("process_virtual_memory_bytes", "Address space in use.", "/proc/self/status", "VmSize:", 1024.0),
    ("process_virtual_memory_max_bytes", "The limit on address space.", "/proc/self/limits", "Max address space", 1.0),
    ("process_max_fds", "The limit on open files.", "/proc/self/limits", "Max open files", 1.0),
];

/// Each label of the build, and its field in `/version`.
#[rustfmt::skip]
const BUILD: [(&str, &str); 9] = [
    ("major", "major"), ("minor", "minor"), ("git_version", "gitVersion"), ("git_commit", "gitCommit"),
    ("git_tree_state", "gitTreeState"), ("build_date", "buildDate"), ("go_version", "goVersion"),
    ("compiler", "compiler"), ("platform", "platform"),
];

pub(super) fn refresh(metrics: &Metrics, release: Release) {
    for (name, help, file, key, unit) in READINGS {
        show(metrics, name, help, number_after(file, key).map(|number| number * unit));
    }
    show(
        metrics,
        "process_open_fds",
        "Open files.",
        fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as f64),
    );
    // Dashboards show a server's concurrency by this name.
    show(
        metrics,
        "go_goroutines",
        "Tasks that are alive.",
        Some(Handle::current().metrics().num_alive_tasks() as f64),
    );
    show_start(metrics);
    if let Some((user, system)) = own_seconds(14).zip(own_seconds(15)) {
        metrics
            .counter("process_cpu_seconds_total", "Processor time used.", [])
            .with([])
            .raise_to(user + system);
    }

    let info = version::info(release);
    let values = BUILD.map(|(_, field)| info.get(field).and_then(Value::as_str).unwrap_or_default());
    metrics
        .gauge("kubernetes_build_info", "Always 1, with what /version says.", BUILD.map(|(label, _)| label))
        .with(values)
        .set(1.0);
}

pub(super) fn show_start(metrics: &Metrics) {
    let start = number_after("/proc/stat", "btime").zip(own_seconds(22)).map(|(boot, since)| boot + since);
    show(metrics, "process_start_time_seconds", "When the process began, in Unix time.", start);
}

fn show(metrics: &Metrics, name: &'static str, help: &'static str, value: Option<f64>) {
    metrics.gauge(name, help, []).replace(value.map(|value| ([""; 0], value)));
}

fn number_after(file: &str, key: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    match text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()? {
        "unlimited" => Some(u64::MAX as f64),
        number => number.parse().ok(),
    }
}

/// A time in `stat`, by its number in proc(5). The second field is a name, which may hold anything.
fn own_seconds(field: usize) -> Option<f64> {
    let text = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks: f64 = text.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()?;
    Some(ticks / TICKS_PER_SECOND)
}
