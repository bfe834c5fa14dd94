//! The entries of `metadata.managedFields`.

use std::collections::HashSet;

use super::field_set::FieldSet;
use super::{fields_v1, shape};
use crate::{Map, RawJson, Schema, Str, Value};

/// The variants' order is that of the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Apply,
    Update,
}

/// What one manager owns. Its fields stay text until a write touches them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) manager: Str,
    pub(super) operation: Operation,
    pub(super) api_version: Str,
    pub(super) subresource: Str,
    /// In normal form, which sorts as text.
    pub(super) time: Option<Str>,
    pub(super) text: RawJson,
}

impl Entry {
    /// What tells entries apart. An applier is the same one in every version.
    pub(super) fn identity(&self) -> (&str, Operation, &str, &str) {
        let api_version = if self.operation == Operation::Update { &self.api_version } else { "" };
        (&self.manager, self.operation, api_version, &self.subresource)
    }

    pub(super) fn fields(&self, schema: &Schema) -> FieldSet {
        self.decode(None, schema)
    }

    /// Those of `paths` that this entry owns. The rest of its text is only skimmed.
    pub(super) fn fields_among(&self, paths: &FieldSet, schema: &Schema) -> FieldSet {
        if paths.is_empty() {
            return FieldSet::EMPTY;
        }
        let mut owned = self.decode(Some(paths), schema);
        owned.intersect(paths);
        owned
    }

    fn decode(&self, guide: Option<&FieldSet>, schema: &Schema) -> FieldSet {
        let mut set = fields_v1::decode(&self.text, guide).unwrap_or_default();
        shape::fit_to_schema(&mut set, schema);
        set.member = false;
        set
    }

    /// Of the `touched` paths, leaves this entry exactly those in `gained`.
    pub(super) fn reassign(&mut self, touched: &FieldSet, gained: &FieldSet, schema: &Schema) {
        if self.fields_among(touched, schema) != *gained {
            let mut fields = self.fields(schema);
            fields.subtract(touched);
            self.text = fields_v1::encode(&FieldSet::union([fields, gained.clone()]));
        }
    }

    pub(super) fn owns_nothing(&self) -> bool {
        self.text.as_str() == "{}"
    }

    fn read(entry: &Value) -> Option<Self> {
        let text =
            |name| if let Some(Value::Str(text)) = entry.get(name) { Some(text.clone()) } else { None };
        text("fieldsType").filter(|format| format == "FieldsV1")?;
        Some(Self {
            manager: text("manager").unwrap_or_default(),
            operation: match text("operation")?.as_str() {
                "Apply" => Operation::Apply,
                "Update" => Operation::Update,
                _ => return None,
            },
            api_version: text("apiVersion").filter(|version| !version.is_empty())?,
            subresource: text("subresource").unwrap_or_default(),
            time: text("time"),
            text: match entry.get("fieldsV1") {
                Some(Value::Raw(text)) => text.clone(),
                None | Some(Value::Null) => RawJson::from_trusted("{}"),
                Some(tree) => RawJson::from_trusted(&tree.to_string()),
            },
        })
    }

    fn to_value(&self) -> Value {
        let operation = if self.operation == Operation::Apply { "Apply" } else { "Update" };
        let members = [
            ("apiVersion", Value::from(&self.api_version)),
            ("fieldsType", Str::new_static("FieldsV1").into()),
            ("fieldsV1", self.text.clone().into()),
            ("manager", Value::from(&self.manager)),
            ("operation", Str::new_static(operation).into()),
            ("subresource", Value::from(&self.subresource)),
            ("time", self.time.clone().unwrap_or_default().into()),
        ];
        let members = members.into_iter().filter(|(_, member)| member.as_str() != Some(""));
        Map::from_sorted(members.map(|(name, member)| (Str::new_static(name), member))).into()
    }
}

pub(super) fn managed_fields(object: &Value) -> Option<&Value> {
    object.at(["metadata", "managedFields"]).filter(|entries| !entries.is_null())
}

pub(super) fn set_managed_fields(object: &mut Value, entries: Option<Value>) {
    if managed_fields(object) != entries.as_ref() {
        let metadata = object.ensure_map().entry(Str::new_static("metadata")).ensure_map();
        metadata.assign(Str::new_static("managedFields"), entries);
    }
}

/// The entries of an object that the server wrote, or `None` if one is malformed. Of two with the same
/// identity, the later counts.
pub(super) fn read(object: &Value) -> Option<Vec<Entry>> {
    let list = managed_fields(object).map_or(Some(&[][..]), Value::as_list)?;
    let mut entries = list.iter().rev().map(Entry::read).collect::<Option<Vec<_>>>()?;
    entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
    entries.dedup_by(|a, b| a.identity() == b.identity());
    Some(entries)
}

/// As [`read`], for entries from a client. Fields that are not also in `trusted` are checked and respelt.
pub(super) fn read_untrusted(object: &Value, trusted: &[Entry]) -> Option<Vec<Entry>> {
    let known: HashSet<_> = trusted.iter().map(|entry| entry.text.as_str()).collect();
    let mut entries = read(object)?;
    for entry in entries.iter_mut().filter(|entry| !known.contains(entry.text.as_str())) {
        entry.text = fields_v1::encode(&fields_v1::decode(&entry.text, None)?);
    }
    Some(entries)
}

/// Stores the entries that own something: appliers first, then from oldest to newest.
pub(super) fn write(object: &mut Value, mut entries: Vec<Entry>) {
    fn rank(entry: &Entry) -> impl Ord {
        (entry.operation, &entry.time, &entry.manager, &entry.api_version, &entry.subresource)
    }
    entries.retain(|entry| !entry.owns_nothing());
    entries.sort_by(|a, b| rank(a).cmp(&rank(b)));
    set_managed_fields(object, (!entries.is_empty()).then(|| entries.iter().map(Entry::to_value).collect()));
}
