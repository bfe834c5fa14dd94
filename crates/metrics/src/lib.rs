//! One server's counters, gauges and histograms, and their text for Prometheus.
//!
//! Whatever measures something declares its metric once, when it is built, and keeps the handle:
//!
//! ```
//! # let metrics = keelson_metrics::Metrics::default();
//! let reloads = metrics.counter("reloads_total", "Reloads of the file, by outcome.", ["status"]);
//! reloads.with(["success"]).inc();
//! ```
//!
//! A series lasts as long as the server. So a label's value is never text that a client chose.

mod family;
mod series;
mod text;

pub use family::{Counters, Family, Gauges, Histograms, Metrics};
pub use series::{Counter, Gauge, Histogram};
pub use text::Exposure;
