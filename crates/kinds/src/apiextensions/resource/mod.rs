//! The rules that one version of a definition gives its objects.

mod columns;
mod compiled;
mod scale;

use std::sync::Arc;

use jiff::Timestamp;
use keelson_object::schema::Shared;
use keelson_object::{FieldError, FieldErrorKind as Reason, Schema, Str, Value, value};
use keelson_types::apiextensions::v1::CustomResourceDefinition;
use keelson_types::view::View;

use self::columns::Columns;
use self::compiled::Compiled;
use self::scale::ScalePaths;
use super::location::Location;
use super::schema::expressions::Evaluation;
use super::schema::{Keyword, Node, OVERSIZED_DEFAULTS, StrayNulls};
use crate::json_path::{self, JsonPath};
use crate::shared::put_back;
use crate::validation::{Errors, NameRule, Seen, Warnings, metadata};
use crate::{Behaviour, Column, Context, Excerpt, Gate, Row, Rules};

const STATUS: &str = "status";

/// What a resource needs in order to serve one version of a definition.
pub struct CustomVersion {
    pub schema: Shared<Schema>,
    pub rules: Arc<dyn Rules>,
}

/// Reads one version of a stored definition. Patterns and CEL rules are compiled when an object first meets them.
pub fn custom_version(definition: &Value, version: &str) -> CustomVersion {
    let spec = CustomResourceDefinition::new(definition).spec();
    let version = spec.versions().iter().find(|it| it.name() == version).unwrap_or_else(View::unset);
    let compiled = Compiled::of(version.schema().open_api_v3_schema().value());
    let fields = version.selectable_fields().iter().filter_map(|field| {
        let path = field.json_path().get();
        Some((path.strip_prefix('.')?.into(), JsonPath::parse(path)?))
    });
    let rules = CustomRules {
        compiled: compiled.clone(),
        namespaced: spec.scope() == "Namespaced",
        has_status: version.subresources().status().is_set(),
        scale: version.subresources().scale().if_set().map(ScalePaths::new),
        fields: fields.collect(),
        columns: Columns::new(version.additional_printer_columns()),
    };
    // Definitions from before `v1` may have turned pruning off.
    let layout = match spec.preserve_unknown_fields().get() {
        true => Node::read(&value!({"x-kubernetes-preserve-unknown-fields": true})).layout().into(),
        false => compiled.layout.clone(),
    };
    CustomVersion { schema: Shared::Counted(layout), rules: Arc::new(rules) }
}

struct CustomRules {
    compiled: Arc<Compiled>,
    namespaced: bool,
    has_status: bool,
    scale: Option<ScalePaths>,
    fields: Vec<(Str, JsonPath)>,
    columns: Columns,
}

impl CustomRules {
    /// An object with no room for its defaults gets none. It can be read and deleted, but is not valid.
    fn fill(&self, object: &mut Value, nulls: StrayNulls) {
        let root = &self.compiled.root;
        if root.has_room_for_defaults(object)
            && let Some(filled) = root.with_defaults(object, nulls)
        {
            *object = filled;
        }
    }
}

impl Rules for CustomRules {
    fn behaviour(&self) -> &Behaviour {
        &Behaviour { needs_resource_version: true, ..Behaviour::USUAL }
    }

    fn default(&self, object: &mut Value) {
        self.fill(object, StrayNulls::Dropped);
    }

    fn default_keeping_nulls(&self, object: &mut Value) {
        self.fill(object, StrayNulls::Kept);
    }

    fn has_stray_null(&self, object: &Value) -> bool {
        self.compiled.root.has_stray_null(object)
    }

    fn drop_stray_nulls(&self, object: &mut Value) {
        if self.has_stray_null(object) {
            self.compiled.root.drop_stray_nulls(object);
        }
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>, context: &Context<'_>) {
        let Some(old) = old else {
            if self.has_status {
                object.ensure_map().remove(STATUS);
            }
            return metadata::next_generation(object, View::unset());
        };
        if context.subresource == STATUS {
            let sent = std::mem::replace(object, old.clone());
            put_back(object, &sent, &[STATUS]);
            return put_back(object, &sent, &["metadata", "managedFields"]);
        }
        if self.has_status {
            put_back(object, old, &[STATUS]);
        }
        if content(object).eq(content(old)) {
            put_back(object, old, &["metadata", "generation"]);
        } else {
            metadata::next_generation(object, metadata::of(old));
        }
    }

    fn validate(&self, object: &Value, old: Option<&Value>, context: &Context<'_>) -> Vec<FieldError> {
        let (root, errors) = (&self.compiled.root, &mut Errors::default());
        if !root.has_room_for_defaults(object) {
            return vec![FieldError::new(Reason::Forbidden, Location::ROOT.path(), OVERSIZED_DEFAULTS)];
        }
        metadata::validate(
            metadata::of(object),
            old.map(metadata::of),
            NameRule::SUBDOMAIN,
            self.namespaced,
            errors,
        );
        let only_status = context.subresource == STATUS;
        let forgiven = old.filter(|_| context.is_on(Gate::CRDValidationRatcheting));
        if !only_status {
            errors.extend(root.validate_value(object, forgiven, Location::ROOT));
            root.validate_embedded(object, Location::ROOT, errors);
        } else if let (Some(schema), Some(status)) = (root.property(STATUS), object.get(STATUS)) {
            errors.extend(schema.validate_value(
                status,
                forgiven.and_then(|old| old.get(STATUS)),
                Location::new(STATUS),
            ));
        }
        if let Some(scale) = &self.scale {
            scale.validate(object, only_status, errors);
        }
        // An object that has a duplicate anywhere may have any.
        let duplicates =
            |object| Errors::of(|errors| root.validate_uniqueness(object, Location::ROOT, errors));
        let found = duplicates(object);
        if !found.is_empty() && old.is_none_or(|old| duplicates(old).is_empty()) {
            errors.extend(found);
        }
        let mut errors = errors.take();
        if root.keywords_within.contains(Keyword::Validations) {
            errors.extend(evaluate_rules(root, object, old, &errors, context));
        }
        errors
    }

    fn warnings(&self, object: &Value, old: Option<&Value>, _: &Context<'_>) -> Vec<String> {
        let mut warnings = Warnings::default();
        let finalizers = metadata::of(object).finalizers();
        let mut known: Seen<_> =
            old.iter().flat_map(|old| metadata::of(old).finalizers().strings()).collect();
        for name in finalizers.strings() {
            if metadata::standard_or_qualified_finalizer(name).is_err() && known.insert(name) {
                let path = if name.contains('.') { " including a path (/)" } else { "" };
                let reason = "to avoid accidental conflicts with other finalizer writers";
                warnings.at(
                    finalizers,
                    format_args!("{name:?}: prefer a domain-qualified finalizer name{path} {reason}"),
                );
            }
        }
        warnings.into()
    }

    fn unowned_fields(&self, subresource: &str) -> &[&[&str]] {
        match subresource {
            STATUS => &[&["spec"]],
            _ if self.has_status => &[&[STATUS]],
            _ => &[],
        }
    }

    fn grace_period(&self, _: &Value, _: Option<i64>) -> Option<i64> {
        None
    }

    fn selectable_fields(&self, object: &Value) -> Vec<(Str, Str)> {
        let text = |path: &JsonPath| path.first(object).filter(|value| !value.is_null()).map(json_path::text);
        self.fields.iter().map(|(label, path)| (label.clone(), text(path).unwrap_or_default())).collect()
    }

    fn field_for_label(&self, label: &str) -> Option<Str> {
        let is_known = match label {
            "metadata.name" => true,
            "metadata.namespace" => self.namespaced,
            _ => self.fields.iter().any(|(own, _)| own == label),
        };
        is_known.then(|| label.into())
    }

    fn scale(&self, object: &Value) -> Option<(i64, i64, String)> {
        self.scale.as_ref()?.read(object)
    }

    fn replicas_path(&self) -> Vec<&str> {
        self.scale.iter().flat_map(ScalePaths::wanted).collect()
    }

    fn columns(&self) -> &[Column] {
        self.columns.headings()
    }

    fn excerpt(&self) -> Option<Excerpt<'_>> {
        Some(Excerpt::Json(&self.columns.leading_keys))
    }

    fn row(&self, object: &Value, now: Timestamp) -> Row {
        Row { cells: self.columns.cells(object, now), conditions: Vec::new() }
    }
}

/// Everything but the metadata.
fn content(object: &Value) -> impl Iterator<Item = &(Str, Value)> {
    object.as_map().into_iter().flat_map(|members| members.entries()).filter(|(name, _)| name != "metadata")
}

/// Rules rely on types and bounds, both to make sense and to stay within their cost.
fn evaluate_rules(
    root: &Node,
    object: &Value,
    old: Option<&Value>,
    found: &[FieldError],
    context: &Context<'_>,
) -> Vec<FieldError> {
    use Reason::{NotSupported, Required, TooLong, TooMany, TypeInvalid};
    if found
        .iter()
        .any(|error| matches!(error.kind, NotSupported | Required | TooLong | TooMany | TypeInvalid))
    {
        let detail = "some validation rules were not checked because the object was invalid";
        return vec![FieldError::invalid(Location::ROOT.path(), Value::Null, detail)];
    }
    let mut evaluation = Evaluation::new(context.is_on(Gate::CRDValidationRatcheting));
    _ = evaluation.run(root, object, old, Location::ROOT);
    if !keelson_cel::is_cut_short() {
        evaluation.forgiven.iter().for_each(|error| (context.warn)(error.to_string()));
    }
    evaluation.errors
}
