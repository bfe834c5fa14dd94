//! Output for a terminal. All text passes through a [`Line`] or is JSON, so none of it can act.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write as _};

use keelson_object::{Value, json, yaml};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Stop;
use crate::Error;

/// Wider cells are not cut, but they push aside only their own row.
const MAX_COLUMN_WIDTH: usize = 72;

/// The value is the terminal's code for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// One line, or one cell of a table. Whatever is added to it is made [`inert`].
#[derive(Clone, Debug, Default)]
pub(super) struct Line(Vec<(Style, String)>);

impl Line {
    pub(super) fn new(style: Style, text: impl Display) -> Self {
        Self::default().then(style, text)
    }

    pub(super) fn plain(text: impl Display) -> Self {
        Self::new(Style::Plain, text)
    }

    pub(super) fn then(mut self, style: Style, text: impl Display) -> Self {
        self.0.push((style, inert(&text.to_string())));
        self
    }

    pub(super) fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// With `…` in place of what does not fit.
    fn cut(&self, width: usize) -> Self {
        if self.width() <= width {
            return self.clone();
        }
        let mut used = 0;
        let mut fits = |character: &char| {
            used += character.width().unwrap_or(0);
            used < width
        };
        let spans = self.0.iter().map(|(style, text)| (*style, text.chars().take_while(&mut fits).collect()));
        Self(spans.collect()).then(Style::Dim, '…')
    }

    fn render(&self, has_colour: bool) -> String {
        let span = |(style, text): &(Style, String)| match *style {
            style if has_colour && style != Style::Plain => format!("\x1b[{}m{text}\x1b[0m", style as u8),
            _ => text.clone(),
        };
        self.0.iter().map(span).collect()
    }
}

/// Without styles.
impl Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Spells out, as `\n` or `\u{1b}`, each character that would move the cursor, reorder the line or hide.
pub(super) fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

fn acts(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// The headings, and a line for each row. A heading that starts with `>` aligns its column to the right.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let head = headings.iter().map(|heading| Line::new(Style::Bold, heading.trim_start_matches('>')));
    let rows: Vec<Vec<Line>> = std::iter::once(head.collect()).chain(rows).collect();
    let width = |column| {
        let widths = rows.iter().filter_map(|row| row.get(column)).map(Line::width);
        widths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
    };
    let columns: Vec<_> = headings
        .iter()
        .enumerate()
        .map(|(column, heading)| (width(column), heading.starts_with('>')))
        .collect();
    let lay_out = |row: Vec<Line>| {
        // Spaces are owed until text follows them, so that no line ends with any.
        let (mut line, mut owed) = (Line::default(), 0);
        for (cell, (width, is_right)) in row.into_iter().zip(&columns) {
            let spare = width.saturating_sub(cell.width());
            let (before, after) = if *is_right { (spare, 0) } else { (0, spare) };
            owed += before;
            if cell.width() > 0 {
                line = line.then(Style::Plain, " ".repeat(std::mem::take(&mut owed))).join(cell);
            }
            owed += after + 2;
        }
        line
    };
    rows.into_iter().map(lay_out).collect()
}

/// Whether the output goes to a terminal that can be drawn on.
pub(super) fn is_screen() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// In columns. A pipe has no limit.
pub(super) fn width() -> usize {
    let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col);
    if columns == 0 { usize::MAX } else { columns.into() }
}

fn has_colour() -> bool {
    is_screen() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub(super) fn print(lines: &[Line]) -> Result<(), Stop> {
    let has_colour = has_colour();
    write(&lines.iter().map(|line| line.render(has_colour) + "\n").collect::<String>())
}

/// Replaces what the screen shows, and cuts off what does not fit. It leaves no mode set, so Ctrl-C is safe.
pub(super) fn redraw(lines: &[Line]) -> Result<(), Stop> {
    let (has_colour, width) = (has_colour(), width());
    // Unlike a newline, "next line" stops at the bottom and does not scroll.
    let draw = |line: &Line| format!("\x1b[K{}\x1b[E", line.cut(width).render(has_colour));
    let lines: String = lines.iter().map(draw).collect();
    write(&format!("\x1b[?7l\x1b[H{lines}\x1b[J\x1b[?7h"))
}

/// A remark beside the output, on stderr.
pub(super) fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", inert(&text.to_string()));
}

/// Indented.
pub(super) fn print_json(value: &Value) -> Result<(), Stop> {
    write(&indented_json(value))
}

/// On one line, for a stream.
pub(super) fn print_json_line(value: &Value) -> Result<(), Stop> {
    write(&inert_json(&json::to_string(value)))
}

pub(super) fn print_yaml(value: &Value) -> Result<(), Stop> {
    write(&inert_yaml(value))
}

fn indented_json(value: &Value) -> String {
    let mut text = Vec::new();
    json::pretty(&json::to_vec(value), &mut text);
    inert_json(String::from_utf8_lossy(&text).trim_end())
}

/// The same value: such characters can only be in its strings, where an escape means them.
fn inert_json(text: &str) -> String {
    let mut shown = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        if acts(character) && character != '\n' {
            character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
        } else {
            shown.push(character);
        }
    }
    shown + "\n"
}

/// A plain scalar has no escapes, so a value that needs some is written as JSON, which kubectl reads too.
fn inert_yaml(value: &Value) -> String {
    let mut text = Vec::new();
    yaml::encode(value, &mut text);
    let text = String::from_utf8_lossy(&text);
    if text.contains(|character| acts(character) && character != '\n') {
        indented_json(value)
    } else {
        text.into()
    }
}

fn write(text: &str) -> Result<(), Stop> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::Unread,
        _ => Error::cannot_print(error).into(),
    })
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    const HOSTILE: &str = "é\x1b]0;x\x07\r\n\u{9b}2J\x7f\u{202e}\u{2066}\u{e0041}界";

    #[test]
    fn text_cannot_act() {
        assert_eq!(
            Line::new(Style::Red, HOSTILE).render(true),
            "\x1b[31mé\\u{1b}]0;x\\u{7}\\r\\n\\u{9b}2J\\u{7f}\\u{202e}\\u{2066}\\u{e0041}界\x1b[0m"
        );
    }

    #[test]
    fn json_and_yaml_cannot_act_and_keep_their_meaning() {
        for text in [HOSTILE, "a\u{202e}b", "a\x1bb"] {
            let value = value!({"text": text});
            for shown in [indented_json(&value), inert_yaml(&value)] {
                assert!(!shown.replace('\n', "").contains(acts), "{shown:?}");
                let read = json::parse(shown.as_bytes()).or_else(|_| yaml::parse(shown.as_bytes()));
                assert_eq!(read.unwrap(), value);
            }
        }
        assert_eq!(inert_yaml(&value!({"text": "é"})), "text: é\n");
    }

    #[test]
    fn a_line_is_cut_to_the_screen() {
        let line = Line::plain("ab").then(Style::Red, "世界").then(Style::Plain, "c");
        assert_eq!([7, 6, 5, 1].map(|width| line.cut(width).to_string()), ["ab世界c", "ab世…", "ab世…", "…"]);
    }

    #[test]
    fn columns_align_by_their_width_on_the_screen() {
        let rows = [["世界", "7", "x"], ["a\tb", "1024", ""]].map(|row| row.map(Line::plain).to_vec());
        let lines: Vec<_> = table(&["WHO", ">N", "NOTE"], rows).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["WHO      N  NOTE", "世界     7  x", "a\\tb  1024"]);
    }
}
