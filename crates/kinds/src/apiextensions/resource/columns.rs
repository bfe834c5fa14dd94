//! A custom resource's table: its name, and then the definition's printer columns.

use jiff::Timestamp;
use keelson_object::{Str, Value, time, value};
use keelson_types::apiextensions::v1::CustomResourceColumnDefinition as Declared;
use keelson_types::view::{ListOf, View};

use crate::Column;
use crate::json_path::{self, JsonPath};
use crate::table::{UNKNOWN, duration};

/// For all the searches of one row. A byte of a cell's text counts as a visit. Later cells are empty.
const MAX_VISITS: usize = 2_000_000;

pub(super) struct Columns {
    headings: Vec<Column>,
    paths: Vec<JsonPath>,
    pub(super) leading_keys: Vec<Vec<Str>>,
}

impl Columns {
    /// A definition may hold a path that does not parse. As in stock, the table ends before it.
    pub(super) fn new<'a>(declared: ListOf<'a, Declared<'a>>) -> Self {
        let name = value!({
            "name": "Name", "type": "string", "format": "name", "jsonPath": ".metadata.name",
            "description": "The name of the object.",
        });
        let age = value!({
            "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp",
            "description": "The time since the object was created.",
        });
        let all = [&name].into_iter().chain(declared.items()).chain(declared.is_empty().then_some(&age));
        let (headings, paths): (_, Vec<_>) = all
            .map(Declared::new)
            .map_while(|it| Some((heading(it), JsonPath::parse(it.json_path().get())?)))
            .unzip();
        Self { headings, leading_keys: paths.iter().map(JsonPath::leading_keys).collect(), paths }
    }

    pub(super) fn headings(&self) -> &[Column] {
        &self.headings
    }

    pub(super) fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let mut visits = MAX_VISITS;
        let fill = |(column, path): (&Column, &JsonPath)| {
            let found = path.first_within(object, &mut visits);
            let cell = found.map_or(Value::Null, |it| cell(&column.cell_type, it, now));
            visits = visits.saturating_sub(cell.as_str().map_or(0, str::len));
            cell
        };
        self.headings.iter().zip(&self.paths).map(fill).collect()
    }
}

fn heading(column: Declared<'_>) -> Column {
    let generic =
        || format!("Custom resource definition column (in JSONPath format): {}", column.json_path()).into();
    Column {
        name: column.name().get().into(),
        cell_type: column.r#type().get().into(),
        format: column.format().get().into(),
        description: column.description().non_empty().map_or_else(generic, Str::new),
        priority: i32::try_from(column.priority().get()).unwrap_or_default(),
    }
}

fn cell(cell_type: &str, value: &Value, now: Timestamp) -> Value {
    match (cell_type, value) {
        ("string", _) => json_path::text(value).into(),
        ("integer", Value::Float(number)) => Value::Int(*number as i64),
        ("integer" | "number", Value::Int(_) | Value::Float(_)) | ("boolean", Value::Bool(_)) => {
            value.clone()
        }
        ("date", Value::Str(text)) => match time::parse(text) {
            Some(then) => duration(now.duration_since(then).as_secs()).into(),
            None if matches!(text.as_str(), "" | "null") => UNKNOWN.into(),
            None => "<invalid>".into(),
        },
        _ => Value::Null,
    }
}
