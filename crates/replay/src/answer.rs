//! The part of a response that programs depend on, as one line.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::Response;
use keelson_object::{Map, Value, json, value, yaml};

use crate::case::{self, Options};
use crate::change;
use crate::placeholders::Placeholders;
use crate::resources::{list, text};

/// Columns whose cells depend on the clock.
const AGES: &[&str] = &["Age", "Duration", "First Seen", "Last Schedule", "Last Seen", "Restarts"];

pub(crate) struct Answer {
    response: Response<Bytes>,
    /// A watch's events are a list, and what is neither JSON nor YAML is a string.
    pub(crate) body: Value,
}

impl Answer {
    pub(crate) fn new(response: Response<Bytes>, is_watch: bool) -> Self {
        let bytes = response.body();
        let body = match response.headers().get("content-type") {
            _ if is_watch && response.status().is_success() => {
                bytes.split_inclusive(|byte| *byte == b'\n').map(json::parse).collect()
            }
            Some(media_type) if media_type == "application/yaml" => yaml::parse(bytes),
            _ => json::parse(bytes),
        };
        let body = body.unwrap_or_else(|_| String::from_utf8_lossy(bytes).as_ref().into());
        Self { response, body }
    }

    pub(crate) fn code(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub(crate) fn is_success(&self) -> bool {
        self.response.status().is_success()
    }

    /// With a `base`, this answers a try, and only what differs from the base is written.
    pub(crate) fn line(
        &self,
        options: &Options,
        base: Option<&Value>,
        is_stored: bool,
        hidden: &mut Placeholders,
    ) -> String {
        let mut words = vec![self.code().to_string()];
        let headers = self.response.headers();
        let warnings = headers.get_all("warning").iter().collect::<BTreeSet<_>>().len();
        words.extend((warnings > 0).then(|| format!("warnings={warnings}")));
        for name in &options.show {
            words.push(format!("{name}={:?}", headers.get_all(name.as_str()).iter().collect::<Vec<_>>()));
        }
        for phrase in &options.says {
            let said = self.body.get("message").map_or_else(|| case::text(&self.body), case::text);
            let verb = if said.contains(phrase.as_str()) { "says" } else { "omits" };
            words.push(format!("{verb}={phrase:?}"));
        }
        if !self.is_success() {
            words.extend(self.failure(base.is_none(), hidden));
        } else if !options.quiet {
            let mut shown = |body: &Value| shown(body, options, is_stored, hidden);
            let body = match base {
                Some(base) => change::between(&shown(base), &shown(&self.body)),
                None => shown(&self.body),
            };
            words.push(body.to_string());
        }
        hidden.hide_in_text(&words.join(" "))
    }

    fn failure(&self, with_details: bool, hidden: &mut Placeholders) -> Vec<String> {
        let mut details = self.body.get("details").cloned().unwrap_or(Value::Null);
        let cause = |cause| {
            format!("[{} {}]", text(cause, "reason").trim_start_matches("FieldValue"), text(cause, "field"))
        };
        let causes: BTreeSet<_> = list(&details, "causes").iter().map(cause).collect();
        details.ensure_map().remove("causes");
        let mut words = vec![text(&self.body, "reason").to_string()];
        if with_details && details != value!({}) {
            words.push(hidden.hide(&details, false).to_string());
        }
        words.extend(causes);
        words.retain(|word| !word.is_empty());
        words
    }
}

fn shown(body: &Value, options: &Options, is_stored: bool, hidden: &mut Placeholders) -> Value {
    let mut body = if text(body, "kind") == "Table" { table(body) } else { body.clone() };
    settle_ownership(&mut body, options.managed_fields);
    let body = hidden.hide(&body, is_stored);
    if options.pick.is_empty() {
        return body;
    }
    options.pick.iter().map(|path| (path.clone(), change::pick(&body, path))).collect::<Map>().into()
}

/// Drops `managedFields`, or sorts them: their order depends on the clock.
fn settle_ownership(value: &mut Value, keep: bool) {
    if let Some(map) = value.as_map_mut() {
        if !keep {
            map.remove("managedFields");
        } else if let Some(entries) = map.get_mut("managedFields").and_then(Value::as_list_mut) {
            entries.make_mut().sort_by_key(|entry| {
                ["manager", "operation", "subresource", "apiVersion"].map(|key| text(entry, key))
            });
        }
        map.iter_mut().for_each(|(_, inner)| settle_ownership(inner, keep));
    } else if let Some(items) = value.as_list_mut() {
        items.make_mut().iter_mut().for_each(|item| settle_ownership(item, keep));
    }
}

/// A column is its name, type, format and priority. A row is its cells.
fn table(table: &Value) -> Value {
    let columns = list(table, "columnDefinitions");
    let heading = |column: &Value| {
        let parts = ["name", "type", "format", "priority"]
            .map(|key| column.get(key).map(case::text).unwrap_or_default());
        Value::from(parts.join(":"))
    };
    let cell = |(cell, column): (&Value, &Value)| match cell.as_str() {
        Some(words) if AGES.contains(&&*text(column, "name")) => {
            let is_age = |word: &str| {
                word.contains(|c: char| c.is_ascii_digit()) && word.ends_with(['s', 'm', 'h', 'd', 'y'])
            };
            words
                .split(' ')
                .map(|word| if is_age(word) { "<age>" } else { word })
                .collect::<Vec<_>>()
                .join(" ")
                .into()
        }
        _ => cell.clone(),
    };
    let row = |row| list(row, "cells").iter().zip(columns).map(cell).collect::<Value>();
    let columns: Value = columns.iter().map(heading).collect();
    let rows: Value = list(table, "rows").iter().map(row).collect();
    value!({"columns": columns, "rows": rows})
}
