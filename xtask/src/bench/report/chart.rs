//! The results as an SVG chart. It has no background, and its colours read on a light page and on a dark one.

use super::{Line, Report, show_times};
use crate::bench::rows::{Target, Unit};

const INK: &str = "#79818c";
const BLUE: &str = "#3b8ae6";
const ORANGE: &str = "#dd7320";
const WIDTH: f64 = 860.0;

/// Bars begin here, at a ratio of 1, and each tenfold is so long.
const AXIS: f64 = 410.0;
const DECADE: f64 = 130.0;
const DECADES: u8 = 3;
const TOP: f64 = 62.0;
const ROW: f64 = 18.0;
const GROUP_GAP: f64 = 8.0;

const PANEL: (f64, f64) = (330.0, 110.0);

impl Report {
    /// Ratios as bars, or else series as lines.
    pub(super) fn chart(&self) -> Option<String> {
        let (shapes, height) = self.bars().or_else(|| self.panels())?;
        Some(format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' height='{height}' \
             font-family='Helvetica, Arial, sans-serif' font-size='12' fill='{INK}'>\n{shapes}</svg>\n"
        ))
    }

    fn bars(&self) -> Option<(String, f64)> {
        let x = |times: f64| AXIS + DECADE * times.log10().clamp(-0.04, DECADES.into());
        let (mut bars, mut y, mut group) = (String::new(), TOP, None);
        for (line, times) in self.lines.iter().filter_map(|line| Some((line, line.times_less()?))) {
            let name = line.row.id.split('/').next();
            y += if group.replace(name).is_some_and(|last| last != name) { GROUP_GAP } else { 0.0 };
            let (colour, mut end) = (if self.misses(line) { ORANGE } else { BLUE }, x(times).max(AXIS));
            bars += &text((AXIS - 12.0, y + 12.0), "text-anchor='end'", &line.title().replace('`', ""));
            let (left, width) = (x(times).min(AXIS), (x(times) - AXIS).abs().max(1.0));
            bars += &format!(
                "<rect x='{left:.1}' y='{}' width='{width:.1}' height='10' rx='2' fill='{colour}'/>\n",
                y + 3.0
            );
            if let Some(Target::TimesLess(least @ 2.0..)) = self.target(line) {
                bars += &stroke(&format!("M{:.1} {y}v16", x(least)), INK, "stroke-width='2'");
                end = end.max(x(least));
            }
            bars += &text(
                (end + 6.0, y + 12.0),
                &format!("fill='{colour}' font-weight='bold'"),
                &show_times(times),
            );
            y += ROW;
        }
        group?;
        let mut frame =
            text((AXIS, 16.0), "font-size='14' font-weight='bold'", "Times less than kube-apiserver");
        frame +=
            &text((AXIS, 33.0), "", "A tick is the target, and orange misses it. The scale is logarithmic.");
        for times in (0..=DECADES).map(|decade| 10f64.powi(decade.into())) {
            frame += &stroke(&format!("M{} {}V{y}", x(times), TOP - 4.0), INK, "opacity='0.3'");
            frame += &text((x(times), TOP - 9.0), "text-anchor='middle'", &times.to_string());
        }
        Some((frame + &bars, y + 6.0))
    }

    /// Each server has its own scale, since the shape is what matters.
    fn panels(&self) -> Option<(String, f64)> {
        let (mut shapes, mut top) = (String::new(), 0.0);
        for line in self.lines.iter().filter(|line| !line.keelson.series.is_empty()) {
            shapes += &panel(line, "keelson", &line.keelson.series, (80.0, top + 30.0), BLUE);
            shapes += &panel(line, "Stock", &line.stock.series, (510.0, top + 30.0), ORANGE);
            top += PANEL.1 + 60.0;
        }
        (top > 0.0).then_some((shapes, top))
    }
}

fn panel(line: &Line, server: &str, series: &[f64], (left, top): (f64, f64), colour: &str) -> String {
    let Some(most) = series.iter().copied().reduce(f64::max) else { return String::new() };
    let (bottom, step) = (top + PANEL.1, PANEL.0 / (series.len() - 1).max(1) as f64);
    let point = |(index, value): (usize, &f64)| {
        format!("{:.1} {:.1} ", left + step * index as f64, bottom - PANEL.1 * value / most)
    };
    let subject = line.row.id.rsplit('/').next().unwrap_or_default();
    let minutes = format!("{} minutes", line.keelson.size.unwrap_or_default());
    [
        text((left, top - 12.0), "font-size='14' font-weight='bold'", &format!("{server}: {subject}")),
        stroke(&format!("M{left} {top}V{bottom}h{}", PANEL.0), INK, "opacity='0.5'"),
        text((left - 6.0, top + 4.0), "text-anchor='end'", &Unit::Bytes.show(most)),
        text((left - 6.0, bottom + 4.0), "text-anchor='end'", "0"),
        text((left + PANEL.0, bottom + 16.0), "text-anchor='end'", &minutes),
        stroke(
            &format!("M{}", series.iter().enumerate().map(point).collect::<String>()),
            colour,
            "stroke-width='2'",
        ),
    ]
    .concat()
}

fn text((x, y): (f64, f64), style: &str, words: &str) -> String {
    format!(
        "<text x='{x:.1}' y='{y:.1}' {style}>{}</text>\n",
        words.replace('&', "&amp;").replace('<', "&lt;")
    )
}

fn stroke(path: &str, colour: &str, style: &str) -> String {
    format!("<path d='{path}' fill='none' stroke='{colour}' {style}/>\n")
}
