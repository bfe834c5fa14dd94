//! An item of the history, as a person reads it.

use keelson_object::{Value, value, yaml};

use crate::inspect::fields::{flag, items, text, texts};
use crate::inspect::terminal::{Line, Style};

pub(super) fn describe(item: &Value, is_brief: bool) -> Vec<Line> {
    let field = |name| text(item, name);
    let when = Line::new(Style::Dim, format_args!("{}  ", moment(field("time"))));
    if field("type") == "gap" {
        let warning = format!("changes may be missing here: {}", field("reason"));
        return std::iter::once(when.then(Style::Yellow, warning))
            .chain((!is_brief).then(Line::default))
            .collect();
    }
    let what = format!(
        "{} {}{}{} {}{}{}{}",
        if flag(item, "beginsDeletion") { "began to delete" } else { field("type") },
        field("resource"),
        around(".", field("group"), ""),
        around("/", field("subresource"), ""),
        around("", field("namespace"), "/"),
        field("name"),
        around(", revision ", field("revision"), ""),
        around(" after ", field("previousRevision"), ""),
    );
    let who = match field("user") {
        "" => Line::new(Style::Dim, "  through another server"),
        user => Line::plain("  by ").then(Style::Cyan, user),
    };
    if is_brief {
        return vec![when.then(Style::Bold, what).join(who)];
    }
    let how = [
        around(", impersonated by ", field("impersonator"), ""),
        around(", with ", field("client"), ""),
        around(", as manager ", field("manager"), ""),
    ];
    let mut lines = vec![when.then(Style::Bold, what), who.then(Style::Plain, how.concat())];

    lines.extend(items(item, "changes").iter().flat_map(change));
    let remark = match field("unreadable") {
        "" if flag(item, "clipped") => "some of this was left out, and --revision prints it whole".into(),
        "" if field("type") == "updated" && items(item, "changes").is_empty() => {
            "only bookkeeping changed".into()
        }
        why => around("it cannot be read: ", why, ""),
    };
    lines.extend((!remark.is_empty()).then(|| Line::new(Style::Dim, format_args!("  ({remark})"))));
    for mark in items(item, "admission") {
        let name = match text(mark, "plugin") {
            "" => format!("webhook {} of {}", text(mark, "webhook"), text(mark, "configuration")),
            plugin => format!("plugin {plugin}"),
        };
        let paths = texts(mark, "paths").join(", ");
        lines.push(
            Line::new(Style::Yellow, format_args!("  * {name}"))
                .then(Style::Plain, format_args!(" changed {paths}")),
        );
    }
    lines.push(Line::default());
    lines
}

fn change(change: &Value) -> Vec<Line> {
    let (before, after) = (change.get("before"), change.get("after"));
    let (sign, style) = match (before, after) {
        (None, Some(_)) => ('+', Style::Green),
        (Some(_), None) => ('-', Style::Red),
        _ => ('~', Style::Plain),
    };
    let mut head = Line::new(style, format_args!("  {sign} {}:", text(change, "path")));
    let sides = [(before, '-', Style::Red), (after, '+', Style::Green)];
    let sides = sides.into_iter().filter_map(|(value, sign, style)| Some((value?, sign, style)));
    let mut below: Vec<String> = texts(change, "lines").into_iter().map(Into::into).collect();
    if sides.clone().any(|(value, ..)| block(value).is_some()) {
        for (value, sign, _) in sides {
            let text = block(value).unwrap_or_else(|| value.to_string());
            below.extend(text.split_terminator('\n').map(|line| format!("{sign}{line}")));
        }
    } else {
        for (at, (value, _, style)) in sides.enumerate() {
            head = head.then(Style::Plain, if at == 0 { " " } else { " -> " }).then(style, value);
        }
    }
    let head = head.then(Style::Yellow, around("  (by ", &texts(change, "by").join(", "), ")"));
    let indented = |line: String| {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            _ => Style::Dim,
        };
        Line::new(style, format_args!("      {line}"))
    };
    std::iter::once(head).chain(below.into_iter().map(indented)).collect()
}

/// A value that reads better on lines of its own.
fn block(value: &Value) -> Option<String> {
    match value {
        Value::Str(text) => text.trim_end().contains('\n').then(|| text.to_string()),
        Value::Map(_) | Value::List(_) if *value != value!({}) && *value != value!([]) => {
            let mut text = Vec::new();
            yaml::encode(value, &mut text);
            Some(String::from_utf8_lossy(&text).into())
        }
        _ => None,
    }
}

/// To the second.
pub(super) fn moment(time: &str) -> String {
    time.split_once('.').map_or(time.into(), |(seconds, _)| format!("{seconds}Z"))
}

/// Nothing, if `text` is empty.
pub(super) fn around(before: &str, text: &str, after: &str) -> String {
    if text.is_empty() { String::new() } else { [before, text, after].concat() }
}
