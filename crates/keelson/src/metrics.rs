//! What the flags for metrics say.

use std::path::PathBuf;

use keelson_config::Files;
use keelson_metrics::Exposure;
use keelson_server::Scraping;

use crate::config::Storage;
use crate::{Config, Error};

const PREVIOUS_RELEASE: &str = "1.33";

/// A retired name, and the metric that took its place.
const RETIRED: &[(&str, &str)] = &[
    ("apiserver_request_slo_duration_seconds", "apiserver_request_sli_duration_seconds"),
    ("apiserver_flowcontrol_request_concurrency_limit", "apiserver_flowcontrol_nominal_limit_seats"),
    ("apiserver_flowcontrol_request_concurrency_in_use", "apiserver_flowcontrol_current_executing_seats"),
];

#[derive(Clone, Debug, Default)]
pub(crate) struct MetricsConfig {
    pub(crate) exposure: Exposure,
    pub(crate) manifest: Option<PathBuf>,
}

impl MetricsConfig {
    /// `METRIC,LABEL=A,B`, or several of those as one line of CSV.
    pub(crate) fn allow(&mut self, text: &str) -> Result<(), String> {
        let mut items = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let items: Vec<String> = match text.matches('=').count() {
            _ if text.is_empty() => Vec::new(),
            0 | 1 => vec![text.trim_matches('"').into()],
            _ => items
                .records()
                .flatten()
                .flat_map(|row| row.iter().map(String::from).collect::<Vec<_>>())
                .collect(),
        };
        for item in items {
            let allowed =
                item.split_once('=').and_then(|(key, values)| allow(&mut self.exposure, key, values));
            allowed.ok_or("give METRIC,LABEL=VALUE,VALUE")?;
        }
        Ok(())
    }

    pub(crate) fn show_hidden(&mut self, release: &str) -> Result<(), String> {
        self.exposure.aliases = match release {
            "" => &[],
            PREVIOUS_RELEASE => RETIRED,
            _ => return Err(format!("give the previous release, {PREVIOUS_RELEASE}")),
        };
        Ok(())
    }
}

pub(crate) fn scraping(config: &Config) -> Result<Scraping, Error> {
    let MetricsConfig { mut exposure, manifest } = config.metrics.clone();
    if let Some(manifest) = manifest.filter(|_| exposure.allowed_values.is_empty()) {
        Files::default().document("allow-metric-labels-manifest", &manifest, |file| {
            for (key, values) in file.entries()? {
                allow(&mut exposure, key, values.text()?)
                    .ok_or_else(|| values.error("must be named METRIC,LABEL"))?;
            }
            Ok(())
        })?;
    }
    let data_directory = match &config.storage {
        Some(Storage::Directory(directory)) => Some(directory.clone()),
        _ => None,
    };
    Ok(Scraping { exposure: exposure.into(), data_directory })
}

/// `None` if `key` does not name a metric and a label.
fn allow(exposure: &mut Exposure, key: &str, values: &str) -> Option<()> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_:".contains(it))
    };
    let (metric, label) =
        key.trim().split_once(',').filter(|(metric, label)| is_name(metric) && is_name(label))?;
    let values = values.trim_matches('\'').split(',').map(|value| value.trim().into());
    exposure.allowed_values.insert((metric.into(), label.into()), values.collect());
    Some(())
}
