//! The three reviews that ask whether a user may do one thing.

use keelson_object::selector::{FieldSelector, LabelRequirement, LabelSelector};
use keelson_object::{FieldError, FieldErrorKind, Qualified, Status, Str, Value, names, value};
use keelson_registry::{Request, UserInfo};
use keelson_types::authorization::v1::{
    FieldSelectorAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewMut,
    SubjectAccessReviewSpec,
};
use keelson_types::meta::v1::FieldSelectorRequirement;
use keelson_types::view::{Editor, Node, View};

use crate::{Access, Authorizer, ResourceAccess, Target};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Caller,
    Named,
    NamedInNamespace,
}

/// All three kinds are read as a SubjectAccessReview, which has the fields of the others.
pub(super) async fn review(
    authorizer: &Authorizer,
    subject: Subject,
    request: &Request,
    mut body: Value,
) -> Result<Value, Status> {
    if !authorizer.webhooks_see_selectors
        && let Some(attributes) =
            SubjectAccessReviewMut::new(&mut body).spec().ensure().resource_attributes().get()
    {
        attributes.field_selector().clear();
        attributes.label_selector().clear();
    }
    let review = SubjectAccessReview::new(&body);
    let errors = validate(review, subject, &request.namespace);
    if !errors.is_empty() {
        return Err(Status::invalid(Qualified::new(&request.resource.group, ""), "", &errors));
    }
    let spec = review.spec();
    let named = (subject != Subject::Caller).then(|| user(spec));
    let user = named.as_ref().unwrap_or(&request.user);
    let (attributes, path) = (spec.resource_attributes(), spec.non_resource_attributes());
    let (field_selector, ignored) = read_selectors(attributes);
    let label_selector = label_selector(attributes);
    let access = if attributes.is_set() {
        let resource = ResourceAccess {
            group: attributes.group().get(),
            resource: attributes.resource().get(),
            subresource: attributes.subresource().get(),
            namespace: attributes.namespace().get(),
            name: attributes.name().get(),
            version: attributes.version().get(),
            field_selector: &field_selector,
            label_selector: &label_selector,
        };
        Access::resource(user, attributes.verb().get(), resource)
    } else {
        Access { user, verb: path.verb().get(), target: Target::Path(path.path().get()) }
    };
    let decision = authorizer.decide(&access).await;
    let errors: Vec<_> = [decision.error, ignored].into_iter().filter(|error| !error.is_empty()).collect();
    let status = value!({
        "allowed": decision.allowed, "denied": decision.denied, "reason": decision.reason,
        "evaluationError": errors.join("; "),
    });
    SubjectAccessReviewMut::new(&mut body).status().set(status);
    Ok(body)
}

fn user(spec: SubjectAccessReviewSpec<'_>) -> UserInfo {
    let extra =
        spec.extra().iter().map(|(key, values)| (key.into(), values.strings().map(Str::from).collect()));
    UserInfo {
        name: spec.user().get().into(),
        uid: spec.uid().get().into(),
        groups: spec.groups().strings().map(Str::from).collect(),
        extra: extra.collect(),
    }
}

/// The field selector as text, and a note of what could not be understood. A selector only narrows a
/// request, so leaving a part out never allows more.
fn read_selectors(attributes: ResourceAttributes<'_>) -> (String, String) {
    let (fields, labels) = (attributes.field_selector(), attributes.label_selector());
    let terms: Vec<_> = match fields.raw_selector().non_empty() {
        Some(raw) => vec![FieldSelector::parse(raw).ok().map(|_| raw.to_owned())],
        None => fields.requirements().iter().map(field_term).collect(),
    };
    let understood_fields = terms.iter().map(Option::is_some).collect();
    let understood_labels = match labels.raw_selector().non_empty() {
        Some(raw) => vec![LabelSelector::parse(raw).is_ok()],
        None => labels
            .requirements()
            .items()
            .iter()
            .map(|term| LabelRequirement::from_value(term).is_ok())
            .collect(),
    };
    let notes = [(fields.path(), understood_fields), (labels.path(), understood_labels)];
    let notes = notes.into_iter().filter(|(_, understood): &(_, Vec<_>)| understood.contains(&false));
    let notes = notes.map(|(path, understood)| {
        format!(
            "{path} {}ignored due to parse error",
            if understood.contains(&true) { "partially " } else { "" }
        )
    });
    (terms.into_iter().flatten().collect::<Vec<_>>().join(","), notes.collect::<Vec<_>>().join("; "))
}

fn label_selector(attributes: ResourceAttributes<'_>) -> String {
    let labels = attributes.label_selector();
    let terms =
        labels.requirements().items().iter().filter_map(|term| LabelRequirement::from_value(term).ok());
    labels
        .raw_selector()
        .non_empty()
        .map_or_else(|| terms.collect::<LabelSelector>().to_string(), String::from)
}

fn field_term(requirement: FieldSelectorRequirement<'_>) -> Option<String> {
    let operator = match (requirement.operator().get(), requirement.values().len()) {
        ("In", 1) => "=",
        ("NotIn", 1) => "!=",
        _ => return None,
    };
    let key = Some(requirement.key().get()).filter(|key| !key.contains([',', '=', '!', '\\']))?;
    let value = requirement.values().at(0).get().replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    Some([key, operator, &value].concat())
}

fn validate(review: SubjectAccessReview<'_>, subject: Subject, namespace: &str) -> Vec<FieldError> {
    use FieldErrorKind::Invalid;
    let spec = review.spec();
    let (resource, path) = (spec.resource_attributes(), spec.non_resource_attributes());
    let local = subject == Subject::NamedInNamespace;
    let mut errors = Errors::default();

    errors.when(
        resource.is_set() && path.is_set(),
        Invalid,
        &path,
        "may not be set together with resourceAttributes",
    );
    errors.when(
        !resource.is_set() && !path.is_set(),
        Invalid,
        &resource,
        "must be set unless nonResourceAttributes is",
    );
    let nobody = subject != Subject::Caller && spec.user().is_empty() && spec.groups().is_empty();
    errors.when(nobody, Invalid, &spec.user(), "a user or a group must be given");
    let extra_metadata =
        review.metadata().members().any(|(name, _)| !matches!(name, "managedFields" | "namespace"));
    errors.when(
        extra_metadata,
        Invalid,
        &review.metadata(),
        "must be empty, but for a local review's namespace",
    );
    errors.when(local && path.is_set(), Invalid, &path, "may not be set in a local review");
    let elsewhere = local && resource.is_set() && resource.namespace() != namespace;
    errors.when(elsewhere, Invalid, &resource.namespace(), "must match metadata.namespace");

    validate_selector(resource.field_selector(), &mut errors);
    validate_selector(resource.label_selector().cast(), &mut errors);
    for requirement in resource.field_selector().requirements().iter() {
        errors.when(requirement.key().is_empty(), FieldErrorKind::Required, &requirement.key(), "");
    }
    for requirement in resource.label_selector().requirements().iter() {
        errors.syntax(&requirement.key(), names::qualified_name(requirement.key().get()));
        requirement.values().iter().for_each(|value| errors.syntax(&value, names::label_value(value.get())));
    }
    errors.0
}

/// An unknown operator passes, since a newer client may know it.
fn validate_selector(selector: FieldSelectorAttributes<'_>, errors: &mut Errors) {
    use FieldErrorKind::{Forbidden, Invalid, Required};
    let (raw, requirements) = (selector.raw_selector(), selector.requirements());
    errors.when(
        !raw.is_empty() && !requirements.is_empty(),
        Invalid,
        &raw,
        "may not be set together with requirements",
    );
    let neither = selector.is_set() && raw.is_empty() && requirements.is_empty();
    errors.when(neither, Required, &requirements, "must be set unless rawSelector is");
    for requirement in requirements.iter() {
        let values = requirement.values();
        match requirement.operator().get() {
            "In" | "NotIn" => {
                errors.when(values.is_empty(), Required, &values, "this operator needs a value")
            }
            "Exists" | "DoesNotExist" => {
                errors.when(!values.is_empty(), Forbidden, &values, "this operator takes none")
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Errors(Vec<FieldError>);

impl Errors {
    fn when(&mut self, broken: bool, kind: FieldErrorKind, field: &Node<'_>, rule: &str) {
        if broken {
            self.0.push(FieldError::new(kind, field.path(), rule));
        }
    }

    fn syntax(&mut self, field: &Node<'_>, verdict: Result<(), &str>) {
        self.when(verdict.is_err(), FieldErrorKind::Invalid, field, verdict.err().unwrap_or_default());
    }
}
