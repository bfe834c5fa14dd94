//! Declares metrics, and finds their series by label values.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::series::Cells;
use crate::{Counter, Gauge, Histogram};

/// Ends each value in a series' key. No UTF-8 text has this byte.
pub(crate) const SEPARATOR: u8 = 0xff;

/// Cheap to clone. Declaring a name again gives the same metric.
#[derive(Clone, Default)]
pub struct Metrics(pub(crate) Arc<Mutex<BTreeMap<&'static str, Arc<Table>>>>);

/// A metric with `LABELS` labels. Cheap to clone.
#[derive(Clone)]
pub struct Family<Series, const LABELS: usize>(Arc<Table>, PhantomData<Series>);

pub type Counters<const LABELS: usize> = Family<Counter, LABELS>;
pub type Gauges<const LABELS: usize> = Family<Gauge, LABELS>;
pub type Histograms<const LABELS: usize> = Family<Histogram, LABELS>;

pub(crate) struct Table {
    pub(crate) help: &'static str,
    pub(crate) kind: Kind,
    pub(crate) labels: Box<[&'static str]>,
    pub(crate) series: RwLock<HashMap<Box<[u8]>, Cells, foldhash::fast::RandomState>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Counter,
    Gauge,
    Histogram(&'static [f64]),
}

impl Metrics {
    pub fn counter<const N: usize>(
        &self,
        name: &'static str,
        help: &'static str,
        labels: [&'static str; N],
    ) -> Counters<N> {
        Family(self.declare(name, help, Kind::Counter, &labels), PhantomData)
    }

    pub fn gauge<const N: usize>(
        &self,
        name: &'static str,
        help: &'static str,
        labels: [&'static str; N],
    ) -> Gauges<N> {
        Family(self.declare(name, help, Kind::Gauge, &labels), PhantomData)
    }

    /// `bounds` are the buckets' upper ends, rising.
    pub fn histogram<const N: usize>(
        &self,
        name: &'static str,
        help: &'static str,
        labels: [&'static str; N],
        bounds: &'static [f64],
    ) -> Histograms<N> {
        Family(self.declare(name, help, Kind::Histogram(bounds), &labels), PhantomData)
    }

    fn declare(
        &self,
        name: &'static str,
        help: &'static str,
        kind: Kind,
        labels: &[&'static str],
    ) -> Arc<Table> {
        let new = || Arc::new(Table { help, kind, labels: labels.into(), series: RwLock::default() });
        let table = self.0.lock().entry(name).or_insert_with(new).clone();
        debug_assert_eq!((table.kind, &*table.labels), (kind, labels), "{name} is declared in two ways");
        table
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Metrics")
    }
}

impl<const N: usize> Counters<N> {
    pub fn with(&self, values: [&str; N]) -> Counter {
        Counter(self.0.cells(&values))
    }
}

impl<const N: usize> Gauges<N> {
    pub fn with(&self, values: [&str; N]) -> Gauge {
        Gauge(self.0.cells(&values))
    }

    /// Makes these the only series, for a gauge of things that come and go.
    pub fn replace<Text: AsRef<str>>(&self, series: impl IntoIterator<Item = ([Text; N], f64)>) {
        let series = series.into_iter().map(|(values, value)| {
            let key = key(&values.each_ref().map(AsRef::as_ref));
            (key.as_slice().into(), Cells::from([AtomicU64::new(value.to_bits())]))
        });
        let series = series.collect();
        *self.0.series.write() = series;
    }
}

impl<const N: usize> Histograms<N> {
    pub fn with(&self, values: [&str; N]) -> Histogram {
        Histogram { cells: self.0.cells(&values), bounds: self.0.kind.bounds().unwrap_or_default() }
    }
}

impl Kind {
    pub(crate) fn bounds(self) -> Option<&'static [f64]> {
        match self {
            Self::Histogram(bounds) => Some(bounds),
            Self::Counter | Self::Gauge => None,
        }
    }
}

impl Table {
    fn cells(&self, values: &[&str]) -> Cells {
        let key = key(values);
        if let Some(cells) = self.series.read().get(key.as_slice()) {
            return cells.clone();
        }
        let buckets = self.kind.bounds().map_or(0, |bounds| bounds.len() + 1);
        let zeros = || (0..=buckets).map(|_| AtomicU64::new(0)).collect();
        self.series.write().entry(key.as_slice().into()).or_insert_with(zeros).clone()
    }
}

fn key(values: &[&str]) -> SmallVec<[u8; 128]> {
    let mut key = SmallVec::new();
    for value in values {
        key.extend_from_slice(value.as_bytes());
        key.push(SEPARATOR);
    }
    key
}
