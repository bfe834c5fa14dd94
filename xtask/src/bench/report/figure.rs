//! What one server got in one row.

use std::time::Duration;

use serde_json::{Value, json};

use crate::bench::rows::Unit;

#[derive(Default)]
pub(in crate::bench) struct Figure {
    /// In the row's unit. There is none if the row was skipped, or failed.
    pub(in crate::bench) value: Option<f64>,
    pub(in crate::bench) floor: Option<f64>,
    pub(in crate::bench) size: Option<usize>,
    pub(in crate::bench) note: Option<String>,
    /// Bytes at even intervals, over `size` minutes.
    pub(in crate::bench) series: Vec<f64>,
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self { value: Some(time.as_secs_f64()), ..Self::default() }
    }
}

impl From<u64> for Figure {
    fn from(bytes: u64) -> Self {
        Self { value: Some(bytes as f64), ..Self::default() }
    }
}

impl Figure {
    pub(in crate::bench) fn growth(unit: Unit, from: f64, to: f64) -> Self {
        Self { value: Some(to / from), ..Self::default() }.noting(format!(
            "{} to {}",
            unit.show(from),
            unit.show(to)
        ))
    }

    pub(in crate::bench) fn sized(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    pub(in crate::bench) fn noting(self, note: String) -> Self {
        Self { note: Some(note), ..self }
    }

    pub(in crate::bench) fn show(&self, unit: Unit) -> String {
        let parts =
            [self.value.map(|value| unit.show(value)), self.note.as_ref().map(|note| format!("({note})"))];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn to_json(&self) -> Value {
        let series = Some(&self.series).filter(|series| !series.is_empty());
        let all = json!({"value": self.value, "floor": self.floor, "size": self.size, "note": self.note, "series": series});
        all.as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| !it.is_null())
            .map(|(key, it)| (key, it.clone()))
            .collect()
    }

    pub(super) fn from_json(saved: &Value) -> Self {
        Self {
            value: saved["value"].as_f64(),
            floor: saved["floor"].as_f64(),
            size: saved["size"].as_u64().map(|size| size as usize),
            note: saved["note"].as_str().map(String::from),
            series: saved["series"].as_array().into_iter().flatten().filter_map(Value::as_f64).collect(),
        }
    }
}
