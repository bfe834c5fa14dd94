//! Replaces what differs from run to run, and prose. What the case itself wrote is left alone.

use std::net::Ipv4Addr;

use keelson_object::{Map, Str, Value};

use crate::resources::text;

pub(crate) struct Placeholders {
    /// The whole case, as JSON.
    written: String,
    /// Texts that are replaced wherever they occur, with their placeholders.
    learned: Vec<(String, &'static str)>,
    /// Numbered by first appearance, which shows what stayed the same between steps.
    versions: Vec<Str>,
    uids: Vec<Str>,
}

impl Placeholders {
    pub(crate) fn new(written: String, namespace: &str) -> Self {
        Self { written, learned: vec![(namespace.into(), "$ns")], versions: Vec::new(), uids: Vec::new() }
    }

    /// The UID of an object that was not stored gets no number, so that two such objects are equal.
    pub(crate) fn hide(&mut self, value: &Value, is_stored: bool) -> Value {
        self.learn(value);
        self.replace("", value, is_stored)
    }

    pub(crate) fn hide_in_text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (found, placeholder) in self.learned.iter().rev() {
            text = text.replace(found, placeholder);
        }
        for (number, uid) in (1..).zip(&self.uids) {
            text = text.replace(uid.as_str(), &format!("<uid{number}>"));
        }
        text
    }

    fn learn(&mut self, value: &Value) {
        value.as_list().into_iter().flatten().for_each(|item| self.learn(item));
        for (key, inner) in value.as_map().into_iter().flat_map(Map::iter) {
            let (found, placeholder) = match (key.as_str(), inner) {
                ("generateName", _) => (text(value, "name").to_string(), "<name>"),
                ("nodePort" | "healthCheckNodePort", Value::Int(port)) => (format!(":{port}/"), ":<port>/"),
                ("name", _) if text(value, key).starts_with("kube-api-access-") => {
                    (text(value, key).to_string(), "kube-api-access-<random>")
                }
                _ => {
                    self.learn(inner);
                    continue;
                }
            };
            let is_written =
                self.written.contains(self.hide_in_text(found.trim_matches([':', '/'])).as_str());
            if !is_written && self.hide_in_text(&found) != placeholder {
                self.learned.push((found, placeholder));
            }
        }
    }

    fn replace(&mut self, key: &str, value: &Value, is_stored: bool) -> Value {
        match value {
            Value::List(items) => items.iter().map(|item| self.replace(key, item, is_stored)).collect(),
            Value::Map(map) => {
                // A list's version moves with every write to the server, whoever makes it.
                let is_list_metadata = key == "metadata" && !map.contains_key("name");
                let entry = |(key, value): (&Str, &Value)| match key.as_str() {
                    "resourceVersion" if is_list_metadata => (key.to_string(), "<rv>".into()),
                    _ => (self.hide_in_text(key), self.replace(key, value, is_stored)),
                };
                map.iter().map(entry).collect::<Map>().into()
            }
            Value::Int(port)
                if matches!(key, "nodePort" | "healthCheckNodePort")
                    && !self.written.contains(&port.to_string()) =>
            {
                "<port>".into()
            }
            _ => value
                .as_str()
                .map_or_else(|| value.clone(), |text| self.replace_text(key, text, is_stored).into()),
        }
    }

    fn replace_text(&mut self, key: &str, original: &str, is_stored: bool) -> String {
        let text = self.hide_in_text(original);
        let is_written = self.written.contains(&Value::from(text.as_str()).to_string());
        match key {
            _ if is_written || text.is_empty() => text,
            "resourceVersion" => format!("<rv{}>", number(&mut self.versions, original)),
            "continue" | "token" => format!("<{key}>"),
            "message" | "error" | "evaluationError" | "description" => "<text>".into(),
            "reason" if text.contains(' ') => "<text>".into(),
            _ if has_shape(&text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx") && text.len() == 36 => {
                if is_stored { format!("<uid{}>", number(&mut self.uids, original)) } else { "<uid>".into() }
            }
            _ if text.starts_with("JTI=") => "<credential>".into(),
            _ if has_shape(&text, "xxxx-xx-xxTxx:xx:xx") => "<time>".into(),
            _ if text.parse().is_ok_and(|ip: Ipv4Addr| matches!(ip.octets(), [10, 96..112, ..])) => {
                "<ip>".into()
            }
            _ => text,
        }
    }
}

fn number(seen: &mut Vec<Str>, text: &str) -> usize {
    1 + seen.iter().position(|known| known == text).unwrap_or_else(|| {
        seen.push(text.into());
        seen.len() - 1
    })
}

/// Whether `text` starts as `shape` does, in which `x` is any hexadecimal digit.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() >= shape.len()
        && text
            .bytes()
            .zip(shape.bytes())
            .all(|(byte, wanted)| byte == wanted || wanted == b'x' && byte.is_ascii_hexdigit())
}
