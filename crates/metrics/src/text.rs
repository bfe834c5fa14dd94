//! Writes metrics in Prometheus' text format, version 0.0.4.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::Metrics;
use crate::family::{Kind, SEPARATOR, Table};

/// Stands for every value that is not allowed.
const UNEXPECTED: &str = "unexpected";

/// What a scrape shows. The default is everything, as it was recorded.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    pub disabled: BTreeSet<String>,
    /// For a metric and one of its labels, the values that are told apart.
    pub allowed_values: BTreeMap<(String, String), BTreeSet<String>>,
    /// A further name, and the metric that is also shown under it.
    pub aliases: &'static [(&'static str, &'static str)],
}

/// The sum of the series that show the same labels.
#[derive(Default)]
struct Total {
    buckets: Vec<u64>,
    value: f64,
}

impl Metrics {
    /// The text of one metric after another, each made when it is asked for.
    pub fn text(&self, exposure: Arc<Exposure>) -> impl Iterator<Item = String> + Send + use<> {
        let mut tables = self.0.lock().clone();
        for (alias, name) in exposure.aliases {
            tables.extend(tables.get(name).map(|table| (*alias, table.clone())));
        }
        tables.retain(|name, table| !exposure.disabled.contains(*name) && !table.series.read().is_empty());
        tables.into_iter().map(move |(name, table)| write(name, &table, totals(name, &table, &exposure)))
    }
}

/// By the text of their labels, which are in alphabetical order and each followed by a comma.
fn totals(name: &str, table: &Table, exposure: &Exposure) -> BTreeMap<String, Total> {
    let allowed = |label: &str| exposure.allowed_values.get(&(name.into(), label.into()));
    let labels: Vec<_> = table.labels.iter().map(|label| (*label, allowed(label))).collect();
    let series: Vec<_> =
        table.series.read().iter().map(|(key, cells)| (key.clone(), cells.clone())).collect();

    let mut totals = BTreeMap::<String, Total>::new();
    for (key, cells) in series {
        let Some((value, buckets)) = cells.split_last() else { continue };
        let values =
            key.split(|byte| *byte == SEPARATOR).map(|text| str::from_utf8(text).unwrap_or_default());
        let mut pairs: Vec<_> = labels.iter().zip(values).collect();
        pairs.sort_by_key(|((label, _), _)| *label);
        let mut text = String::new();
        for ((label, allowed), value) in pairs {
            let value =
                if allowed.is_none_or(|allowed| allowed.contains(value)) { value } else { UNEXPECTED };
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            _ = write!(text, "{label}=\"{value}\",");
        }
        let total = totals.entry(text).or_default();
        total.value += f64::from_bits(value.load(Relaxed));
        total.buckets.resize(buckets.len(), 0);
        total.buckets.iter_mut().zip(buckets).for_each(|(sum, count)| *sum += count.load(Relaxed));
    }
    totals
}

fn write(name: &str, table: &Table, totals: BTreeMap<String, Total>) -> String {
    let kind = match table.kind {
        Kind::Counter => "counter",
        Kind::Gauge => "gauge",
        Kind::Histogram(_) => "histogram",
    };
    let bounds = table.kind.bounds().unwrap_or_default().iter().map(|bound| spell(*bound));
    let bounds: Vec<_> = bounds.chain(["+Inf".into()]).collect();

    let mut text = format!("# HELP {name} {}\n# TYPE {name} {kind}\n", table.help);
    for (labels, Total { buckets, value }) in totals {
        let braced = labels.strip_suffix(',').map(|labels| format!("{{{labels}}}")).unwrap_or_default();
        let mut count = 0;
        for (bound, within) in bounds.iter().zip(&buckets) {
            count += within;
            _ = writeln!(text, "{name}_bucket{{{labels}le=\"{bound}\"}} {count}");
        }
        _ = match buckets.is_empty() {
            true => writeln!(text, "{name}{braced} {value}"),
            false => writeln!(text, "{name}_sum{braced} {value}\n{name}_count{braced} {count}"),
        };
    }
    text
}

/// As Go does, because queries match a bound as text.
fn spell(bound: f64) -> String {
    let scientific = format!("{bound:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => bound.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(metrics: &Metrics, exposure: Exposure, expected: &[&str]) {
        let text: String = metrics.text(exposure.into()).collect();
        assert_eq!(text.lines().filter(|line| !line.starts_with("# HELP")).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn buckets_accumulate_and_include_their_bound() {
        let metrics = Metrics::default();
        let sizes = metrics.histogram("size", "", ["verb"], &[0.00001, 0.5, 2_592_000.0]).with(["GET"]);
        sizes.observe(0.5);
        sizes.observe_many(3e6, 2);
        let expected = [
            "# TYPE size histogram",
            r#"size_bucket{verb="GET",le="1e-05"} 0"#,
            r#"size_bucket{verb="GET",le="0.5"} 1"#,
            r#"size_bucket{verb="GET",le="2.592e+06"} 1"#,
            r#"size_bucket{verb="GET",le="+Inf"} 3"#,
            r#"size_sum{verb="GET"} 6000000.5"#,
            r#"size_count{verb="GET"} 3"#,
        ];
        check(&metrics, Exposure::default(), &expected);
    }

    #[test]
    fn labels_are_sorted_and_stay_text() {
        let metrics = Metrics::default();
        metrics.gauge("open", "", ["b", "a"]).with(["\"}\n\\", ""]).add(-1.5);
        check(&metrics, Exposure::default(), &["# TYPE open gauge", r#"open{a="",b="\"}\n\\"} -1.5"#]);
    }

    #[test]
    fn an_exposure_merges_hides_and_repeats() {
        let metrics = Metrics::default();
        for code in ["200", "404", "500"] {
            metrics.counter("calls", "", ["code"]).with([code]).inc();
        }
        metrics.counter("noise", "", []).with([]).add(7);
        metrics.counter("unused", "", []);
        let exposure = Exposure {
            disabled: ["noise".into()].into(),
            allowed_values: [(("calls".into(), "code".into()), ["200".into()].into())].into(),
            aliases: &[("old_noise", "noise")],
        };
        let expected = [
            "# TYPE calls counter",
            r#"calls{code="200"} 1"#,
            r#"calls{code="unexpected"} 2"#,
            "# TYPE old_noise counter",
            "old_noise 7",
        ];
        check(&metrics, exposure, &expected);
    }
}
