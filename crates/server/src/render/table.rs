//! The `Table` that `kubectl get` prints.

use jiff::Timestamp;
use keelson_kinds::Column;
use keelson_object::{Status, Value, json, value};
use keelson_registry::{Served, metadata};

use super::Presenter;
use crate::query::Query;

/// What a row carries of its object.
#[derive(Clone, Copy)]
pub(super) enum RowObject {
    Nothing,
    Metadata,
    Whole,
}

impl RowObject {
    pub(super) fn from_query(query: &Query<'_>) -> Result<Self, Status> {
        match query.get("includeObject").unwrap_or_default() {
            "None" => Ok(Self::Nothing),
            "Metadata" | "" => Ok(Self::Metadata),
            "Object" => Ok(Self::Whole),
            other => Err(Status::bad_request(format_args!(
                "includeObject must be Metadata, Object or None, not {other:?}"
            ))),
        }
    }
}

impl Presenter {
    /// All of a table but its rows.
    pub(super) fn table_head(&self, list_metadata: Value, with_columns: bool) -> Value {
        let define = |column: &Column| {
            value!({
                "name": &column.name, "type": &column.cell_type, "format": &column.format,
                "description": &column.description, "priority": column.priority,
            })
        };
        let columns = self.resource.stored().rules.columns().iter().map(define);
        value!({
            "apiVersion": self.wanted.meta_version, "kind": "Table", "metadata": list_metadata,
            "columnDefinitions": with_columns.then(|| columns.collect::<Value>()),
        })
    }

    pub(super) fn write_table_of(
        &self,
        object: &Served,
        with_columns: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Status> {
        let tree = object.to_stored_value(&self.resource)?;
        let list_metadata = match metadata(&tree).resource_version().non_empty() {
            Some(version) => value!({"resourceVersion": version}),
            None => value!({}),
        };
        json::encode(&self.table_head(list_metadata, with_columns), out);
        out.pop();
        out.extend_from_slice(br#","rows":["#);
        self.write_row(object, &tree, out)?;
        out.extend_from_slice(b"]}");
        Ok(())
    }

    /// `tree` is the object in its storage version.
    pub(super) fn write_row(&self, object: &Served, tree: &Value, out: &mut Vec<u8>) -> Result<(), Status> {
        let row = self.resource.stored().rules.row(tree, Timestamp::now());
        out.extend_from_slice(br#"{"cells":"#);
        json::encode(&row.cells.into(), out);
        if !row.conditions.is_empty() {
            out.extend_from_slice(br#","conditions":"#);
            json::encode(&row.conditions.into(), out);
        }
        out.extend_from_slice(br#","object":"#);
        match self.row_object {
            RowObject::Nothing => out.extend_from_slice(b"null"),
            RowObject::Metadata => self.write_metadata(object, out)?,
            RowObject::Whole => object.write_json(out)?,
        }
        out.push(b'}');
        Ok(())
    }
}
