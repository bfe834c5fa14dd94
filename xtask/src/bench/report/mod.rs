//! The results of a run, and their file.

mod chart;
mod figure;
mod table;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
pub(super) use figure::Figure;
use serde_json::{Value, json};

use super::contender::Contender;
use super::options::Options;
use super::rows::{self, Row, Target, Unit};

pub(super) struct Report {
    /// The machine and the options, as a sentence.
    setting: String,
    on_etcd: bool,
    lines: Vec<Line>,
    pub(super) failures: Vec<String>,
}

struct Line {
    row: &'static Row,
    stock: Figure,
    keelson: Figure,
}

impl Report {
    pub(super) fn new(
        options: &Options,
        stock: Option<&Contender<'_>>,
        keelson: &Contender<'_>,
        failures: Vec<String>,
    ) -> Self {
        let figure =
            |of: &Contender<'_>, row: &Row| of.figures.borrow_mut().remove(row.id).unwrap_or_default();
        let line = |row| Line {
            row,
            stock: stock.map(|it| figure(it, row)).unwrap_or_default(),
            keelson: figure(keelson, row),
        };
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let setting =
            format!("{cores} cores of {}, seed {}.", model.unwrap_or(std::env::consts::ARCH), options.seed);
        Self { setting, on_etcd: options.on_etcd, lines: options.rows().map(line).collect(), failures }
    }

    /// A line for each row, so that two files compare well. Figures are in seconds and bytes.
    pub(super) fn write(&self, file: &Path) -> Result<()> {
        let line = |line: &Line| json!({"row": line.row.id, "stock": line.stock.to_json(), "keelson": line.keelson.to_json()});
        let lines: Vec<_> = self.lines.iter().map(|it| line(it).to_string()).collect();
        let (setting, failures) = (json!(self.setting), json!(self.failures));
        let head = format!(r#""setting": {setting}, "onEtcd": {}, "failures": {failures}"#, self.on_etcd);
        Ok(fs::write(file, format!("{{{head}, \"rows\": [\n{}\n]}}\n", lines.join(",\n")))?)
    }

    pub(super) fn read(file: &Path) -> Result<Self> {
        let read = || {
            let saved: Value = serde_json::from_slice(&fs::read(file)?)?;
            let line = |line: &Value| {
                let row = rows::find(line["row"].as_str().context("a row has no name")?)?;
                Ok(Line {
                    row,
                    stock: Figure::from_json(&line["stock"]),
                    keelson: Figure::from_json(&line["keelson"]),
                })
            };
            anyhow::Ok(Self {
                setting: saved["setting"].as_str().unwrap_or_default().into(),
                on_etcd: saved["onEtcd"] == true,
                lines: saved["rows"]
                    .as_array()
                    .context("it has no rows")?
                    .iter()
                    .map(line)
                    .collect::<Result<_>>()?,
                failures: serde_json::from_value(saved["failures"].clone())?,
            })
        };
        read().with_context(|| format!("cannot read the results in {}", file.display()))
    }

    /// Replaces what is between two marks in the page on performance.
    pub(super) fn publish(&self, name: &str) -> Result<()> {
        let docs = super::repository().join("docs");
        let (page, opening, closing) =
            (docs.join("performance.md"), format!("<!-- bench {name} -->\n"), "<!-- end -->");
        let text = fs::read_to_string(&page)?;
        let parts =
            text.split_once(&opening).and_then(|(before, rest)| Some((before, rest.split_once(closing)?.1)));
        let (before, after) =
            parts.with_context(|| format!("performance.md lacks {} or {closing}", opening.trim()))?;
        fs::create_dir_all(docs.join("performance"))?;
        self.write(&docs.join(format!("performance/{name}.json")))?;
        let mut picture = String::new();
        if let Some(chart) = self.chart() {
            fs::write(docs.join(format!("performance/{name}.svg")), chart)?;
            picture = format!("![A chart of the table below](performance/{name}.svg)\n\n");
        }
        Ok(fs::write(
            page,
            format!("{before}{opening}{picture}{}\n{}\n{closing}{after}", self.table(), self.setting),
        )?)
    }

    /// The ratios are asked of the embedded store. On etcd a row must only be no worse, and reads must wait for its disk.
    fn target(&self, line: &Line) -> Option<Target> {
        match line.row.target? {
            _ if self.on_etcd && line.row.id.starts_with("stall/") => None,
            Target::TimesLess(_) if self.on_etcd => Some(Target::TimesLess(1.0)),
            target => Some(target),
        }
    }

    fn misses(&self, line: &Line) -> bool {
        match self.target(line) {
            Some(Target::TimesLess(least)) => line.times_less().is_some_and(|times| times < least),
            Some(Target::AtMost(most)) => line.keelson.value.is_some_and(|value| value > most),
            None => false,
        }
    }
}

impl Line {
    fn title(&self) -> String {
        let size = self.keelson.size.or(self.stock.size).map_or_else(|| "some".into(), thousands);
        self.row.title.replace("{}", &size)
    }

    fn times_less(&self) -> Option<f64> {
        Some(self.stock.value? / self.keelson.value?)
            .filter(|times| self.row.unit != Unit::Factor && !times.is_nan())
    }
}

fn thousands(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
}

/// Rounded down, so that a miss never reads as its target.
fn show_times(times: f64) -> String {
    if times < 100.0 {
        format!("{:.1}", (times * 10.0).floor() / 10.0)
    } else {
        format!("{:.0}", times.floor())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn saved_results_give_the_same_table() {
        let time = |micros| Figure::from(Duration::from_micros(micros));
        let line = |id, stock, keelson| Line { row: rows::find(id).unwrap(), stock, keelson };
        let lines = vec![
            line(
                "pods/list-json",
                time(999_000),
                Figure { floor: Some(0.07), ..time(100_000).sized(10_000) },
            ),
            line("stall/reads", time(1), Figure::default().noting("skipped".into())),
            line("scale/get", Figure::default(), Figure::growth(Unit::Seconds, 2e-5, 2.5e-5)),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        Report { setting: String::new(), on_etcd: false, lines, failures: Vec::new() }
            .write(file.path())
            .unwrap();
        let table = Report::read(file.path()).unwrap().table();
        let expected = [
            "| `pods/list-json` | CPU: list 10,000 Pods as JSON | 999 ms | 100 ms | 9.9 | 10, **missed** | 70.0 ms |",
            "| `stall/reads` | p99 of Lease reads while the disk stalls for 700 ms | 1.00 µs | (skipped) |  | 100 |  |",
            "| `scale/get` | From a tenth to all: CPU to get it |  | 1.25× (20.0 µs to 25.0 µs) |  | at most 1.50× |  |",
        ];
        assert_eq!(table.lines().skip(2).collect::<Vec<_>>(), expected);
    }
}
