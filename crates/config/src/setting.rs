//! The fields of a YAML or JSON file, read strictly.

use std::fmt::Display;
use std::time::Duration;

use keelson_object::{FieldPath, Str, Value, time};

/// A place in a file of settings. Unset, it reads as empty. An error names the place.
#[derive(Clone)]
pub struct Setting<'a> {
    value: &'a Value,
    path: FieldPath,
    flag: &'a str,
    is_lenient: bool,
}

impl<'a> Setting<'a> {
    /// The whole of the file that `flag` names.
    pub fn root(flag: &'a str, value: &'a Value) -> Self {
        Self { value, path: FieldPath::default(), flag, is_lenient: false }
    }

    /// For a value that was taken out of its file, from this place.
    pub fn at(self, path: FieldPath) -> Self {
        Self { path, ..self }
    }

    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// For the files with which stock starts despite an unknown field. That is then only logged.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn value(&self) -> &'a Value {
        self.value
    }

    pub fn error(&self, rule: impl Display) -> String {
        match self.path.as_str() {
            "" => format!("the configuration {rule}"),
            path => format!("{path} {rule}"),
        }
    }

    /// As [`Self::members`], beside one of these pairs of `apiVersion` and `kind`. The first is the newest.
    pub fn document<const N: usize>(
        &self,
        types: &[(&str, &str)],
        names: [&str; N],
    ) -> Result<[Self; N], String> {
        let given = (self.member("apiVersion").text()?, self.member("kind").text()?);
        if let Some((api_version, kind)) = types.first().filter(|_| self.is_set() && !types.contains(&given))
        {
            return Err(self.error(format_args!("must have apiVersion {api_version} and kind {kind}")));
        }
        self.members_beside(&["apiVersion", "kind"], names)
    }

    /// The fields of an object that may have no others.
    pub fn members<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], String> {
        self.members_beside(&[], names)
    }

    fn members_beside<const N: usize>(&self, others: &[&str], names: [&str; N]) -> Result<[Self; N], String> {
        for (name, member) in self.entries()? {
            if !names.iter().chain(others).any(|known| self.is_same_name(known, name)) {
                let names = names.join(", ");
                let error = if member.is_set() {
                    member.error(format_args!("is an unknown field: the fields are {names}"))
                } else {
                    // In `{secret:KEY}`, which lacks a space, the key is part of a field's name.
                    self.error(format_args!("has an unknown field without a value: the fields are {names}"))
                };
                if !self.is_lenient {
                    return Err(error);
                }
                tracing::warn!("--{}: {}", self.flag, error.escape_debug());
            }
        }
        Ok(names.map(|name| self.member(name)))
    }

    pub fn member(&self, name: &str) -> Self {
        let mut members = self.value.as_map().into_iter().flat_map(|map| map.iter());
        let value =
            members.find(|(key, _)| self.is_same_name(key, name)).map_or(&Value::Null, |(_, value)| value);
        Self { value, path: self.path.clone().child(name), ..*self }
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a == b || (self.is_lenient && a.eq_ignore_ascii_case(b))
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, String> {
        let entries = self.read("an object", |value| value.as_map().map(|map| map.entries()))?.iter();
        let entry = |(key, value): &'a (Str, Value)| {
            (key.as_str(), Self { value, path: self.path.clone().child(key), ..*self })
        };
        Ok(entries.map(entry).collect())
    }

    pub fn items(&self) -> Result<Vec<Self>, String> {
        let items = self.read("a list", Value::as_list)?.iter().enumerate();
        Ok(items
            .map(|(index, value)| Self { value, path: self.path.clone().index(index), ..*self })
            .collect())
    }

    pub fn texts(&self) -> Result<Vec<Str>, String> {
        self.items()?.iter().map(|item| item.text().map(Str::from)).collect()
    }

    pub fn text(&self) -> Result<&'a str, String> {
        self.read("a string", Value::as_str)
    }

    pub fn number(&self) -> Result<i64, String> {
        self.read("a whole number", Value::as_int)
    }

    pub fn flag(&self) -> Result<bool, String> {
        self.read("true or false", Value::as_bool)
    }

    /// A string that is not empty.
    pub fn required(&self) -> Result<&'a str, String> {
        Some(self.text()?).filter(|text| !text.is_empty()).ok_or_else(|| self.error("is required"))
    }

    /// What the string stands for, among these. To allow none, list `""`.
    pub fn one_of<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T, String> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, meaning)| meaning.clone());
        chosen.ok_or_else(|| {
            let names: Vec<_> =
                choices.iter().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
            self.error(format_args!("must be one of {}", names.join(", ")))
        })
    }

    /// Such as `1m30s`, and not negative.
    pub fn duration(&self) -> Result<Option<Duration>, String> {
        self.read("a duration such as 30s", |value| {
            time::parse_duration(value.as_str()?)?.try_into().ok().map(Some)
        })
    }

    /// Unless it is unset, what `read` makes of it.
    pub fn optional<T>(&self, read: impl FnOnce(&Self) -> Result<T, String>) -> Result<Option<T>, String> {
        self.is_set().then(|| read(self)).transpose()
    }

    fn read<T: Default>(&self, what: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T, String> {
        let unset = || self.value.is_null().then(T::default);
        read(self.value).or_else(unset).ok_or_else(|| self.error(format_args!("must be {what}")))
    }
}
