//! The numbers of one metric with one set of label values. Changing them takes no lock.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// For a histogram, a count for each bound and one for what is above them all. Then, for every
/// kind, the bits of a float: the value, or the sum.
pub(crate) type Cells = Arc<[AtomicU64]>;

#[derive(Clone)]
pub struct Counter(pub(crate) Cells);

#[derive(Clone)]
pub struct Gauge(pub(crate) Cells);

#[derive(Clone)]
pub struct Histogram {
    pub(crate) cells: Cells,
    pub(crate) bounds: &'static [f64],
}

impl Counter {
    pub fn inc(&self) {
        self.add(1);
    }

    pub fn add(&self, amount: u64) {
        add(&self.0, amount as f64);
    }

    /// For a total that is kept elsewhere.
    pub fn raise_to(&self, total: f64) {
        // Floats that are not negative are in the order of their bits.
        self.0[0].fetch_max(total.to_bits(), Relaxed);
    }
}

impl Gauge {
    pub fn set(&self, value: f64) {
        self.0[0].store(value.to_bits(), Relaxed);
    }

    pub fn add(&self, change: f64) {
        add(&self.0, change);
    }
}

impl Histogram {
    pub fn observe(&self, value: f64) {
        self.observe_many(value, 1);
    }

    /// In seconds.
    pub fn time(&self, taken: Duration) {
        self.observe(taken.as_secs_f64());
    }

    pub fn observe_many(&self, value: f64, count: u64) {
        let bucket = self.bounds.iter().take_while(|bound| value > **bound).count();
        self.cells[bucket].fetch_add(count, Relaxed);
        add(&self.cells, value * count as f64);
    }
}

fn add(cells: &Cells, change: f64) {
    if let Some(cell) = cells.last().filter(|_| change != 0.0) {
        _ = cell.fetch_update(Relaxed, Relaxed, |bits| Some((f64::from_bits(bits) + change).to_bits()));
    }
}
