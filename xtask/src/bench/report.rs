//! The benchmark's figures, as a Markdown table.

use std::fmt::{self, Write};
use std::time::Duration;

pub(super) struct Row {
    pub(super) work: String,
    pub(super) figure: Figure,
}

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Time(Duration),
    Bytes(u64),
}

impl Figure {
    fn number(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, unit) = match *self {
            Self::Bytes(_) => (self.number() / f64::from(1 << 20), "MiB"),
            Self::Time(_) => (self.number() * 1e3, "ms"),
        };
        let decimals = [100.0, 10.0, 1.0].iter().filter(|bound| number < **bound).count();
        write!(f, "{number:.decimals$} {unit}")
    }
}

pub(super) fn table(stock: Option<&[Row]>, keelson: &[Row]) -> String {
    let mut table = String::from("| Work | Stock | keelson | Times less |\n|---|--:|--:|--:|\n");
    for (index, Row { work, figure }) in keelson.iter().enumerate() {
        _ = match stock.and_then(|rows| rows.get(index)).map(|row| row.figure) {
            Some(stock) => {
                writeln!(table, "| {work} | {stock} | {figure} | {:.1} |", stock.number() / figure.number())
            }
            None => writeln!(table, "| {work} | | {figure} | |"),
        };
    }
    table
}
