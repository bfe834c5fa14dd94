//! The `Table` that `kubectl get` prints.

use std::borrow::Cow;

use jiff::Timestamp;
use keelson_kinds::{Column, scale_columns, scale_row};
use keelson_object::{Status, Value, json, protobuf, value};
use keelson_registry::Served;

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
        value!({
            "apiVersion": self.wanted.meta_version, "kind": "Table", "metadata": list_metadata,
            "columnDefinitions": with_columns.then(|| self.columns().iter().map(define).collect::<Value>()),
        })
    }

    fn columns(&self) -> Cow<'_, [Column]> {
        if !self.is_scale {
            return self.resource.stored().rules.columns().into();
        }
        let mut columns = scale_columns();
        if let (Some(_), [name, .., age]) = (self.resource.custom(), &mut columns[..]) {
            (name.format, age.cell_type) = ("name".into(), "date".into());
        }
        columns.into()
    }

    /// Whether the kind has no columns of its own.
    pub(super) fn has_default_columns(&self) -> bool {
        matches!(&*self.columns(), [_, last] if last.name == "Created At")
    }

    pub(super) fn write_table_of(
        &self,
        object: &Served,
        with_columns: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Status> {
        let list_metadata = match protobuf::resource_version(&object.message()) {
            "" => value!({}),
            version => value!({"resourceVersion": version}),
        };
        json::encode(&self.table_head(list_metadata, with_columns), out);
        out.pop();
        out.extend_from_slice(br#","rows":["#);
        self.write_row(object, out)?;
        out.extend_from_slice(b"]}");
        Ok(())
    }

    pub(super) fn write_row(&self, object: &Served, out: &mut Vec<u8>) -> Result<(), Status> {
        let row = match self.is_scale {
            true => scale_row(&object.to_value(), Timestamp::now()),
            false => object.row(&self.resource, Timestamp::now())?,
        };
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
