//! The results as a Markdown table.

use super::{Report, show_times};
use crate::bench::rows::Target;

impl Report {
    pub(in crate::bench) fn table(&self) -> String {
        let mut table = String::from(
            "| Row | Work | Stock | keelson | Times less | Target | Floor |\n|---|---|--:|--:|--:|--:|--:|\n",
        );
        for line in &self.lines {
            let unit = line.row.unit;
            let target = match self.target(line) {
                Some(Target::TimesLess(least)) => least.to_string(),
                Some(Target::AtMost(most)) => format!("at most {}", unit.show(most)),
                None => String::new(),
            };
            let cells = [
                format!("`{}`", line.row.id),
                line.title(),
                line.stock.show(unit),
                line.keelson.show(unit),
                line.times_less().map(show_times).unwrap_or_default(),
                target + if self.misses(line) { ", **missed**" } else { "" },
                line.keelson.floor.map(|floor| unit.show(floor)).unwrap_or_default(),
            ];
            table += &format!("| {} |\n", cells.join(" | "));
        }
        table
    }
}
