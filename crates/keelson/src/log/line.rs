//! One line of the log, in klog's two formats.

use std::fmt::{Debug, Write};

use jiff::Timestamp;
use keelson_object::{Value, json};
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

pub(super) struct Line {
    time: Timestamp,
    level: Level,
    /// Such as `server/listener.rs:88`.
    caller: String,
    message: String,
    /// Each value is in JSON, which the text format shares for strings, numbers and booleans.
    fields: Vec<(&'static str, String)>,
}

impl Line {
    pub(super) fn of(event: &Event<'_>) -> Self {
        let place = event.metadata();
        let mut parts = place.file().unwrap_or_default().rsplit('/').filter(|part| *part != "src");
        let (file, folder) = (parts.next().unwrap_or_default(), parts.next().unwrap_or("keelson"));
        let caller = format!("{folder}/{file}:{}", place.line().unwrap_or_default());
        let mut line = Self {
            time: Timestamp::now(),
            level: *place.level(),
            caller,
            message: String::new(),
            fields: Vec::new(),
        };
        event.record(&mut line);
        line
    }

    pub(super) fn text(&self) -> String {
        let severity = match self.level {
            Level::ERROR => 'E',
            Level::WARN => 'W',
            _ => 'I',
        };
        let time = self.time.strftime("%m%d %H:%M:%S%.6f");
        let mut text = format!("{severity}{time} {:7} {}] ", std::process::id(), self.caller);
        // A line break in a client's text must not start a line of its own.
        let is_plain = self.fields.is_empty() && !self.message.contains(char::is_control);
        text += &if is_plain { self.message.clone() } else { quoted(&self.message) };
        for (key, value) in &self.fields {
            _ = write!(text, " {key}={value}");
        }
        text + "\n"
    }

    pub(super) fn json(&self) -> String {
        let micros = self.time.as_microsecond();
        let (caller, message) = (quoted(&self.caller), quoted(&self.message));
        let mut text =
            format!(r#"{{"ts":{}.{:03},"caller":{caller},"msg":{message}"#, micros / 1000, micros % 1000);
        // Collectors know an error by its lack of a verbosity.
        if self.level != Level::ERROR {
            _ = write!(text, r#","v":{}"#, super::verbosity(self.level));
        }
        for (key, value) in &self.fields {
            _ = write!(text, ",{}:{value}", quoted(key));
        }
        text + "}\n"
    }

    fn push(&mut self, field: &Field, value: String) {
        self.fields.push((if field.name() == "error" { "err" } else { field.name() }, value));
    }
}

fn quoted(text: &str) -> String {
    json::to_string(&Value::from(text))
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let text = format!("{value:?}");
        // A string's debug form has its own quotes.
        let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let inner =
            inner.filter(|_| field.name() != "message").and_then(|_| json::parse(text.as_bytes()).ok());
        self.record_str(field, inner.as_ref().and_then(Value::as_str).unwrap_or(&text));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = value.into(),
            _ => self.push(field, quoted(value)),
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.push(field, value.to_string());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.push(field, value.to_string());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.push(field, value.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_formats() {
        let mut line = Line {
            time: "2026-03-04T05:06:07.00089Z".parse().unwrap(),
            level: Level::WARN,
            caller: "a/b.rs:7".into(),
            message: "two\nlines".into(),
            fields: vec![("count", "3".into())],
        };
        let head = format!("W0304 05:06:07.000890 {:7} a/b.rs:7]", std::process::id());
        assert_eq!(line.text(), format!("{head} \"two\\nlines\" count=3\n"));
        assert_eq!(
            line.json().trim_end(),
            r#"{"ts":1772600767000.890,"caller":"a/b.rs:7","msg":"two\nlines","v":0,"count":3}"#
        );
        line.fields.clear();
        assert_eq!(line.text(), format!("{head} \"two\\nlines\"\n"));
    }
}
