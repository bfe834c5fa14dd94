//! The columns of `kubectl get`, and the ways in which their cells are written.

use std::fmt::Display;

use jiff::Timestamp;
use keelson_object::{Str, Value};
use keelson_types::view::{MapOf, Text, Time, View};

use crate::Column;
use crate::kind::{Kind, ViewOf};
use crate::validation::metadata;

pub(crate) const NONE: &str = "<none>";
pub(crate) const UNKNOWN: &str = "<unknown>";
pub(crate) const UNSET: &str = "<unset>";

/// Lists the columns of `Self`, each as a constant or constructor of [`Printed`]:
/// `columns![NAME, text("Type", "How it is reached.", |service| ...).wide(), AGE]`.
macro_rules! columns {
    ($($column:ident $(($($argument:expr),+ $(,)?))? $(.$option:ident())?),+ $(,)?) => {
        &[$($crate::table::Printed::<Self>::$column $(($($argument),+))? $(.$option())?),+]
    };
}
pub(crate) use columns;

/// A column, with the way to fill it.
pub(crate) struct Printed<K: Kind> {
    name: &'static str,
    description: &'static str,
    format: &'static str,
    priority: i32,
    cell: Cell<K>,
}

enum Cell<K: Kind> {
    Metadata(fn(&Value, Timestamp) -> Value),
    Text(for<'a> fn(ViewOf<'a, K>) -> String),
    Timed(for<'a> fn(ViewOf<'a, K>, Timestamp) -> String),
    Integer(for<'a> fn(ViewOf<'a, K>) -> i64),
    Flag(for<'a> fn(ViewOf<'a, K>) -> bool),
    /// Any value, under the type that the column declares.
    Typed(&'static str, for<'a> fn(ViewOf<'a, K>) -> Value),
}

impl<K: Kind> Printed<K> {
    pub(crate) const NAME: Self = Self {
        format: "name",
        ..Self::new(
            "Name",
            "The name of the object.",
            Cell::Metadata(|object, _| metadata::of(object).name().get().into()),
        )
    };

    pub(crate) const AGE: Self = Self::new(
        "Age",
        "The time since the object was created.",
        Cell::Metadata(|object, now| age(metadata::of(object).creation_timestamp(), now).into()),
    );

    pub(crate) const CREATED_AT: Self =
        Self::typed("Created At", "date", "When the object was created.", |object| {
            object.value().and_then(|object| metadata::of(object).creation_timestamp().value()).into()
        });

    pub(crate) const fn text(
        name: &'static str,
        description: &'static str,
        cell: for<'a> fn(ViewOf<'a, K>) -> String,
    ) -> Self {
        Self::new(name, description, Cell::Text(cell))
    }

    /// Text that depends on the present time.
    pub(crate) const fn timed(
        name: &'static str,
        description: &'static str,
        cell: for<'a> fn(ViewOf<'a, K>, Timestamp) -> String,
    ) -> Self {
        Self::new(name, description, Cell::Timed(cell))
    }

    pub(crate) const fn integer(
        name: &'static str,
        description: &'static str,
        cell: for<'a> fn(ViewOf<'a, K>) -> i64,
    ) -> Self {
        Self::new(name, description, Cell::Integer(cell))
    }

    pub(crate) const fn flag(
        name: &'static str,
        description: &'static str,
        cell: for<'a> fn(ViewOf<'a, K>) -> bool,
    ) -> Self {
        Self::new(name, description, Cell::Flag(cell))
    }

    /// For the other types, and for the `string` columns whose cells are numbers.
    pub(crate) const fn typed(
        name: &'static str,
        cell_type: &'static str,
        description: &'static str,
        cell: for<'a> fn(ViewOf<'a, K>) -> Value,
    ) -> Self {
        Self::new(name, description, Cell::Typed(cell_type, cell))
    }

    /// Stands in for [`Self::NAME`].
    pub(crate) const fn naming(self) -> Self {
        Self { format: "name", ..self }
    }

    /// Shown only by `-o wide`.
    pub(crate) const fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }

    /// A last cell that stock sends without declaring its column.
    pub(crate) const fn unheaded(self) -> Self {
        Self { name: "", ..self }
    }

    const fn new(name: &'static str, description: &'static str, cell: Cell<K>) -> Self {
        Self { name, description, format: "", priority: 0, cell }
    }

    pub(crate) fn describe(&self) -> Column {
        Column {
            name: Str::new_static(self.name),
            cell_type: Str::new_static(match self.cell {
                Cell::Integer(_) => "integer",
                Cell::Flag(_) => "boolean",
                Cell::Typed(cell_type, _) => cell_type,
                _ => "string",
            }),
            format: Str::new_static(self.format),
            description: Str::new_static(self.description),
            priority: self.priority,
        }
    }

    pub(crate) fn cell(&self, object: &Value, now: Timestamp) -> Value {
        match self.cell {
            Cell::Metadata(cell) => cell(object, now),
            Cell::Text(cell) => cell(View::new(object)).into(),
            Cell::Timed(cell) => cell(View::new(object), now).into(),
            Cell::Integer(cell) => cell(View::new(object)).into(),
            Cell::Flag(cell) => cell(View::new(object)).into(),
            Cell::Typed(_, cell) => cell(View::new(object)),
        }
    }
}

/// `text`, or if it is empty a placeholder such as [`NONE`].
pub(crate) fn or(text: impl Display, placeholder: &str) -> String {
    let text = text.to_string();
    if text.is_empty() { placeholder.to_owned() } else { text }
}

pub(crate) fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub(crate) fn count(items: usize) -> Value {
    i64::try_from(items).unwrap_or(i64::MAX).into()
}

/// The first three items, and how many more there are.
pub(crate) fn first_few(items: impl Iterator<Item = impl Display>, total: usize) -> String {
    const SHOWN: usize = 3;
    let shown = join(items.take(SHOWN), ",");
    if total > SHOWN { format!("{shown} + {} more...", total - SHOWN) } else { shown }
}

/// `a=b,c=d`, or [`NONE`].
pub(crate) fn label_list<'a>(labels: MapOf<'a, Text<'a>>) -> String {
    or(join(labels.strings().map(|(key, value)| format!("{key}={value}")), ","), NONE)
}

/// The time since `time`, or [`UNKNOWN`].
pub(crate) fn age(time: Time<'_>, now: Timestamp) -> String {
    time.option().map_or_else(|| UNKNOWN.to_owned(), |time| duration(now.duration_since(time).as_secs()))
}

/// Seconds as `kubectl` shows them: to two or three figures, such as `3m20s` or `41d`.
pub fn duration(seconds: i64) -> String {
    type Unit = (i64, char);
    const SECOND: Unit = (1, 's');
    const MINUTE: Unit = (60, 'm');
    const HOUR: Unit = (60 * 60, 'h');
    const DAY: Unit = (24 * HOUR.0, 'd');
    const YEAR: Unit = (365 * DAY.0, 'y');
    /// Below each bound: the unit, and the one for the remainder.
    const SCALES: [(i64, Unit, Option<Unit>); 8] = [
        (2 * MINUTE.0, SECOND, None),
        (10 * MINUTE.0, MINUTE, Some(SECOND)),
        (3 * HOUR.0, MINUTE, None),
        (8 * HOUR.0, HOUR, Some(MINUTE)),
        (2 * DAY.0, HOUR, None),
        (8 * DAY.0, DAY, Some(HOUR)),
        (2 * YEAR.0, DAY, None),
        (8 * YEAR.0, YEAR, Some(DAY)),
    ];

    // A second's skew between clocks is forgiven.
    if seconds < -1 {
        return "<invalid>".to_owned();
    }
    let seconds = seconds.max(0);
    let (_, (size, unit), minor) =
        SCALES.into_iter().find(|scale| seconds < scale.0).unwrap_or((0, YEAR, None));
    match minor.map(|(minor_size, minor_unit)| (seconds % size / minor_size, minor_unit)) {
        Some((rest @ 1.., minor_unit)) => format!("{}{unit}{rest}{minor_unit}", seconds / size),
        _ => format!("{}{unit}", seconds / size),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        let (hour, day) = (3600, 86_400);
        for (seconds, text) in [
            (-2, "<invalid>"),
            (-1, "0s"),
            (119, "119s"),
            (120, "2m"),
            (599, "9m59s"),
            (601, "10m"),
            (3 * hour + 60, "3h1m"),
            (47 * hour + 60, "47h"),
            (2 * day + hour, "2d1h"),
            (729 * day, "729d"),
            (731 * day, "2y1d"),
            (3000 * day, "8y"),
        ] {
            assert_eq!(duration(seconds), text);
        }
    }
}
