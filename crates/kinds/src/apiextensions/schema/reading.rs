//! Reading a `JSONSchemaProps` in normal form, in which a keyword that is false or empty is absent.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_cel::Pattern;
use keelson_object::{Map, Ordered, Str, Value};

use super::expressions::{self, RuleSet};
use super::{Additional, Format, JsonType, Keyword, ListType, MapType, Node};

impl Node {
    /// Reads the schema of a whole resource. Its patterns and rules are compiled when they are first used.
    pub(crate) fn read(schema: &Value) -> Self {
        let mut root = Reader::default().node(schema);
        expressions::assign_types(&mut root);
        root
    }
}

#[derive(Default)]
struct Reader {
    /// Generated schemas repeat a few patterns many times.
    patterns: HashMap<Str, Arc<Result<Pattern, String>>>,
}

impl Reader {
    fn node(&mut self, schema: &Value) -> Node {
        let mut node = Node::default();
        for (name, value) in entries(schema) {
            let Some(keyword) = Keyword::parse(name) else { continue };
            if value.as_list().is_some_and(<[_]>::is_empty) && keyword != Keyword::Default {
                node.empty_keywords = node.empty_keywords.with(keyword);
            } else {
                node.keywords = node.keywords.with(keyword);
                self.keyword(&mut node, keyword, value);
            }
        }
        node.keywords_within =
            node.children().fold(node.keywords, |all, child| all.union(child.keywords_within));
        node.default_bytes = node.measure_default();
        node
    }

    fn keyword(&mut self, node: &mut Node, keyword: Keyword, value: &Value) {
        let text = value.as_str().unwrap_or_default();
        match keyword {
            Keyword::Type => node.json_type = JsonType::parse(text),
            Keyword::Default => node.default = Some(value.unpacked()),
            Keyword::Required => node.required = names(value),
            Keyword::Properties => {
                node.properties =
                    entries(value).iter().map(|(name, it)| (name.clone(), self.node(it))).collect();
                let all = node.properties.iter().enumerate();
                node.defaulted = all.filter(|(_, (_, it))| it.default.is_some()).map(|(at, _)| at).collect();
            }
            Keyword::AdditionalProperties => {
                node.additional = match value {
                    Value::Bool(true) => Additional::Allowed,
                    Value::Bool(false) => Additional::Forbidden,
                    schema => Additional::Schema(Box::new(self.node(schema))),
                }
            }
            Keyword::Items => node.items = value.as_map().map(|_| Box::new(self.node(value))),
            Keyword::PreserveUnknownFields => node.preserves_unknown_fields = value.as_bool() == Some(true),
            Keyword::ListMapKeys => node.list_keys = names(value),
            Keyword::ListType => {
                node.list_type = Some(match text {
                    "atomic" => ListType::Atomic,
                    "set" => ListType::Set,
                    "map" => ListType::Map,
                    _ => ListType::Unknown,
                })
            }
            Keyword::MapType => {
                node.map_type = Some(match text {
                    "atomic" => MapType::Atomic,
                    "granular" => MapType::Granular,
                    _ => MapType::Unknown,
                })
            }
            Keyword::Validations => node.rules = Some(Box::new(RuleSet::read(items(value)))),
            Keyword::AllOf => node.junctors.get_or_insert_default().all_of = self.nodes(value),
            Keyword::AnyOf => node.junctors.get_or_insert_default().any_of = self.nodes(value),
            Keyword::OneOf => node.junctors.get_or_insert_default().one_of = self.nodes(value),
            Keyword::Not => node.junctors.get_or_insert_default().not = vec![self.node(value)],
            _ => self.limit(node, keyword, value),
        }
    }

    fn limit(&mut self, node: &mut Node, keyword: Keyword, value: &Value) {
        let number = match *value {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        };
        let limits = &mut node.limits;
        match (keyword, value) {
            (Keyword::Format, Value::Str(name)) => {
                if let Some(format) = Format::named(name) {
                    limits.get_or_insert_default().format = Some(format);
                }
            }
            (Keyword::Pattern, Value::Str(source)) => {
                let pattern =
                    self.patterns.entry(source.clone()).or_insert_with(|| Pattern::new(source).into());
                limits.get_or_insert_default().pattern = Some((source.clone(), pattern.clone()));
            }
            (Keyword::Enum, _) => {
                let choices = &mut limits.get_or_insert_default().choices;
                choices.extend(items(value).iter().map(|choice| Ordered(choice.unpacked())));
                choices.sort_unstable();
            }
            (Keyword::Minimum, _) => limits.get_or_insert_default().minimum = number,
            (Keyword::Maximum, _) => limits.get_or_insert_default().maximum = number,
            (Keyword::MultipleOf, _) => limits.get_or_insert_default().multiple_of = number,
            (Keyword::MinLength, _) => limits.get_or_insert_default().length.min = value.as_int(),
            (Keyword::MaxLength, _) => limits.get_or_insert_default().length.max = value.as_int(),
            (Keyword::MinItems, _) => limits.get_or_insert_default().items.min = value.as_int(),
            (Keyword::MaxItems, _) => limits.get_or_insert_default().items.max = value.as_int(),
            (Keyword::MinProperties, _) => limits.get_or_insert_default().properties.min = value.as_int(),
            (Keyword::MaxProperties, _) => limits.get_or_insert_default().properties.max = value.as_int(),
            _ => {}
        }
    }

    fn nodes(&mut self, schemas: &Value) -> Vec<Node> {
        items(schemas).iter().map(|schema| self.node(schema)).collect()
    }
}

/// The schema without what is there for people, which is most of its bytes.
pub(crate) fn without_prose(schema: &Value) -> Value {
    let Value::Map(keywords) = schema else { return schema.clone() };
    let kept = keywords.iter().filter_map(|(name, value)| {
        let value = match Keyword::parse(name)? {
            Keyword::Description | Keyword::Title | Keyword::Example | Keyword::ExternalDocs => return None,
            Keyword::Items | Keyword::AdditionalProperties => without_prose(value),
            Keyword::Properties => {
                Map::from_sorted(entries(value).iter().map(|(name, it)| (name.clone(), without_prose(it))))
                    .into()
            }
            _ => value.clone(),
        };
        Some((name.clone(), value))
    });
    Map::from_sorted(kept).into()
}

/// Visits a schema and all within it.
pub(crate) fn for_each_schema<'a>(schema: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(schema);
    for (name, value) in entries(schema) {
        match Keyword::parse(name) {
            Some(Keyword::Items | Keyword::AdditionalProperties | Keyword::Not) => {
                for_each_schema(value, visit)
            }
            Some(Keyword::Properties) => entries(value).iter().for_each(|(_, it)| for_each_schema(it, visit)),
            Some(Keyword::AllOf | Keyword::AnyOf | Keyword::OneOf) => {
                items(value).iter().for_each(|branch| for_each_schema(branch, visit));
            }
            _ => {}
        }
    }
}

fn entries(map: &Value) -> &[(Str, Value)] {
    map.as_map().map(Map::entries).unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_list().unwrap_or_default()
}

fn names(list: &Value) -> Box<[Str]> {
    items(list).iter().map(|name| name.as_str().unwrap_or_default().into()).collect()
}
