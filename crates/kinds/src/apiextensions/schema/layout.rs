//! The [`Schema`] by which a custom resource is pruned, merged and owned.

use std::sync::Arc;

use keelson_object::schema::{
    self, Field, ListSchema, MapSchema, Omit, PatchStrategy, Releases, Shared, StructSchema,
};
use keelson_object::{Schema, Str, Value};
use keelson_types::meta::v1::OBJECT_META;

use super::{Additional, JsonType, Keyword, ListType, MapType, Node, is_resource_field};

static ANY: Schema = Schema::Any;
static BOOL: Schema = Schema::Bool;
static FLOAT: Schema = Schema::Float;
static INT: Schema = Schema::Int64;
static STRING: Schema = Schema::String;
/// Any value fits, but no object keeps a member.
static SHAPELESS: Schema = Schema::Either(Shared::Static(&[]));

impl Node {
    /// The layout of a whole resource with this schema.
    pub(crate) fn layout(&self) -> Schema {
        self.record(true, self.preserves_unknown_fields)
    }

    /// A list that preserves unknown fields does so for its items.
    fn part(&self, is_preserved: bool) -> Shared<Schema> {
        let preserves = is_preserved || self.preserves_unknown_fields;
        let schema = match (self.json_type, &self.items) {
            _ if self.has(Keyword::IntOrString) => return Shared::Static(&SHAPELESS),
            (JsonType::String, _) => return Shared::Static(&STRING),
            (JsonType::Integer, _) => return Shared::Static(&INT),
            (JsonType::Number, _) => return Shared::Static(&FLOAT),
            (JsonType::Boolean, _) => return Shared::Static(&BOOL),
            (JsonType::Array, Some(items)) => Schema::List(ListSchema {
                items: items.part(preserves),
                list_type: match self.list_type {
                    Some(ListType::Set) => schema::ListType::Set,
                    Some(ListType::Map) => {
                        schema::ListType::Map { keys: Shared::Counted(self.list_keys.clone().into()) }
                    }
                    _ => schema::ListType::Atomic,
                },
                wrapped: false,
                item_type: None,
            }),
            _ if self.has(Keyword::AdditionalProperties) && self.properties.is_empty() => {
                Schema::Map(MapSchema {
                    values: self.values().map_or(Shared::Static(&SHAPELESS), |values| values.part(false)),
                    atomic: self.map_type == Some(MapType::Atomic),
                })
            }
            (JsonType::Object, _) => self.record(self.has(Keyword::EmbeddedResource), preserves),
            _ if self.properties.is_empty() => return Shared::Static(&ANY),
            _ => self.record(false, preserves),
        };
        Shared::Counted(Arc::new(schema))
    }

    fn record(&self, is_resource: bool, preserves: bool) -> Schema {
        let declared = self.properties.iter().filter(|(name, _)| !(is_resource && is_resource_field(name)));
        let mut fields: Vec<_> =
            declared.map(|(name, it)| field(name.clone(), it.part(false), it.default.clone())).collect();
        if is_resource {
            let implied = [("apiVersion", &STRING), ("kind", &STRING), ("metadata", &OBJECT_META)];
            fields.extend(implied.map(|(name, it)| field(Str::new_static(name), Shared::Static(it), None)));
            fields.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Schema::Struct(StructSchema {
            name: "",
            fields: Shared::Counted(fields.into()),
            wire: &[],
            atomic: self.map_type == Some(MapType::Atomic),
            preserves_unknown_fields: preserves || matches!(self.additional, Additional::Allowed),
        })
    }

    /// Whether pruning would take anything from the value.
    pub(crate) fn has_unknown_fields(&self, value: &Value, is_root: bool, is_preserved: bool) -> bool {
        let preserves = is_preserved || self.preserves_unknown_fields;
        match value {
            Value::List(items) => (self.items.as_ref()).is_some_and(|schema| {
                items.iter().any(|item| schema.has_unknown_fields(item, false, preserves))
            }),
            Value::Map(members) => members.iter().any(|(name, member)| match self.member(name) {
                _ if (is_root || self.has(Keyword::EmbeddedResource)) && is_resource_field(name) => false,
                Some(schema) => schema.has_unknown_fields(member, false, false),
                None => !preserves && !self.has(Keyword::AdditionalProperties),
            }),
            _ => false,
        }
    }
}

fn field(name: Str, schema: Shared<Schema>, default: Option<Value>) -> Field {
    Field {
        name,
        schema,
        nullable: true,
        omit: Omit::Empty,
        required: false,
        default,
        patch: PatchStrategy::default(),
        releases: Releases::ALL,
    }
}
