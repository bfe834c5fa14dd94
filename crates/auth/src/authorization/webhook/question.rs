//! An access as the spec of a SubjectAccessReview, for match conditions and for the wire.

use keelson_cel::Type;
use keelson_object::selector::{FieldSelector, LabelSelector, Operator};
use keelson_object::{Map, Value, value};

use crate::expression::{list_of, object};
use crate::webhook::omit_empty;
use crate::{Access, ResourceAccess, ReviewVersion, Target};

pub(super) const REQUEST: &str = "request";

pub(super) fn request_type() -> Type {
    let strings = list_of(Type::STRING);
    let requirement = object(&["key", "operator"], [("values", strings.clone())]);
    let selector = object(&["rawSelector"], [("requirements", list_of(requirement))]);
    let resource = object(
        &["namespace", "verb", "group", "version", "resource", "subresource", "name"],
        [("fieldSelector", selector.clone()), ("labelSelector", selector)],
    );
    object(
        &["user", "uid"],
        [
            ("resourceAttributes", resource),
            ("nonResourceAttributes", object(&["path", "verb"], [])),
            ("groups", strings.clone()),
            ("extra", Type::map(strings, None)),
        ],
    )
}

/// As a match condition sees it: empty fields are present.
pub(super) fn spec(access: &Access<'_>) -> Value {
    let user = access.user;
    let extra: Map = user.extra.iter().map(|(key, values)| (key.clone(), values.clone())).collect();
    let mut spec =
        value!({"user": &user.name, "uid": &user.uid, "groups": user.groups.clone(), "extra": extra});
    let (field, attributes) = match access.target {
        Target::Path(path) => ("nonResourceAttributes", value!({"path": path, "verb": access.verb})),
        Target::Resource(target) => ("resourceAttributes", resource_attributes(access.verb, target)),
    };
    spec.ensure_map().insert(field, attributes);
    spec
}

pub(super) fn for_the_wire(mut spec: Value, version: ReviewVersion) -> Value {
    // The values of an extra stay as they are, even if there are none.
    let extra = spec
        .ensure_map()
        .remove("extra")
        .filter(|extra| extra.as_map().is_some_and(|extra| !extra.is_empty()));
    omit_empty(&mut spec);
    let fields = spec.ensure_map();
    fields.assign("extra", extra);
    if version == ReviewVersion::V1Beta1 {
        let groups = fields.remove("groups");
        fields.assign("group", groups);
    }
    spec
}

fn resource_attributes(verb: &str, target: ResourceAccess<'_>) -> Value {
    // A check that names no version is about all of them, but users and groups have none.
    let version = if target.version.is_empty() && verb != "impersonate" { "*" } else { target.version };
    let mut attributes = value!({
        "namespace": target.namespace, "verb": verb, "group": target.group, "version": version,
        "resource": target.resource, "subresource": target.subresource, "name": target.name,
    });
    for (field, requirements) in [
        ("fieldSelector", on_fields(target.field_selector)),
        ("labelSelector", on_labels(target.label_selector)),
    ] {
        if !requirements.is_empty() {
            attributes.ensure_map().insert(field, value!({"requirements": requirements}));
        }
    }
    attributes
}

/// A selector only narrows a request, so leaving out what cannot be expressed never allows more.
fn on_fields(selector: &str) -> Vec<Value> {
    let selector = FieldSelector::parse(selector).unwrap_or_default();
    let requirements = selector.requirements().iter().map(|it| {
        let operator = if it.equal { "In" } else { "NotIn" };
        value!({"key": &it.field, "operator": operator, "values": vec![&it.value]})
    });
    requirements.collect()
}

fn on_labels(selector: &str) -> Vec<Value> {
    let selector = LabelSelector::parse(selector).unwrap_or_default();
    let requirements = selector.requirements().iter().filter_map(|it| {
        let operator = match it.operator() {
            Operator::Equals | Operator::DoubleEquals | Operator::In => "In",
            Operator::NotEquals | Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::GreaterThan | Operator::LessThan => return None,
        };
        Some(value!({"key": it.key(), "operator": operator, "values": it.values().to_vec()}))
    });
    requirements.collect()
}
