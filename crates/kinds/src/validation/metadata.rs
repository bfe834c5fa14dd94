//! The rules of `metadata`, which every object has.

use keelson_object::{FieldError, Value};
use keelson_types::meta::v1::{
    ManagedFieldsEntry, ObjectMeta, OwnerReference, PartialObjectMetadata, PartialObjectMetadataMut,
};
use keelson_types::view::{Editor, ListOf, Text, View};

use super::labels::{validate_annotations, validate_labels};
use super::{
    Errors, Place, Seen, Verdict, dns_label, dns_subdomain, dns1035_label, must, non_empty, non_negative,
    path_segment, path_segment_prefix, qualified_name,
};

const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";

/// What a kind's names may be.
#[derive(Clone, Copy)]
pub(crate) struct NameRule(pub(crate) fn(&str) -> Verdict);

impl NameRule {
    pub(crate) const SUBDOMAIN: Self = Self(dns_subdomain);
    pub(crate) const LABEL: Self = Self(dns_label);
    pub(crate) const DNS_1035_LABEL: Self = Self(dns1035_label);
    /// Anything that can stand in a URL, which is asked of every name.
    pub(crate) const PATH_SEGMENT: Self = Self(|_| Ok(()));

    fn name(self, name: &str) -> Verdict {
        self.0(name).and_then(|()| path_segment(name))
    }

    /// A prefix may end in a dash. As in stock, the character before that dash goes unchecked.
    pub(crate) fn prefix(self, prefix: &str) -> Verdict {
        match prefix.strip_suffix('-').and_then(|rest| rest.get(..rest.len().checked_sub(1)?)) {
            Some(stem) => self.0(&format!("{stem}a"))?,
            None => self.0(prefix)?,
        }
        path_segment_prefix(prefix)
    }
}

/// The metadata of an object of any kind.
pub(crate) fn of(object: &Value) -> ObjectMeta<'_> {
    PartialObjectMetadata::new(object).metadata()
}

/// Gives the object the generation after `old`'s. The first is 1.
pub(crate) fn next_generation(object: &mut Value, old: ObjectMeta<'_>) {
    let metadata = PartialObjectMetadataMut::new(object).metadata().ensure();
    metadata.generation().set(old.generation().get().saturating_add(1));
}

/// Checks the metadata of an object whose kind is not built in. Its name must be a subdomain.
pub fn validate_metadata(object: &Value, old: Option<&Value>, namespaced: bool) -> Vec<FieldError> {
    Errors::of(|errors| validate(of(object), old.map(of), NameRule::SUBDOMAIN, namespaced, errors))
}

/// Checks the only metadata that a conversion webhook may change.
pub fn label_and_annotation_errors(object: &Value) -> Vec<FieldError> {
    Errors::of(|errors| {
        validate_labels(of(object).labels(), errors);
        validate_annotations(of(object).annotations(), errors);
    })
}

pub(crate) fn validate(
    meta: ObjectMeta<'_>,
    old: Option<ObjectMeta<'_>>,
    names: NameRule,
    namespaced: bool,
    errors: &mut Errors,
) {
    errors.check_unless_blank(meta.generate_name(), |prefix| names.prefix(prefix));
    if meta.name().is_empty() {
        errors.required(meta.name(), "name or generateName is required");
    } else {
        errors.check(meta.name(), |name| names.name(name));
    }
    if namespaced {
        errors.require(meta.namespace(), dns_label);
    } else {
        errors.unset(meta.namespace(), "not allowed on this type");
    }
    errors.check(meta.generation(), non_negative);
    validate_labels(meta.labels(), errors);
    validate_annotations(meta.annotations(), errors);
    validate_owners(meta.owner_references(), errors);
    validate_finalizers(meta.finalizers(), errors);
    meta.managed_fields().iter().for_each(|entry| validate_manager(entry, errors));
    if let Some(old) = old {
        validate_update(meta, old, errors);
    }
}

fn validate_update(meta: ObjectMeta<'_>, old: ObjectMeta<'_>, errors: &mut Errors) {
    if old.deletion_timestamp().is_set() {
        let known: Seen<_> = old.finalizers().strings().collect();
        let added: Vec<_> = meta.finalizers().strings().filter(|name| !known.contains(name)).collect();
        if !added.is_empty() {
            let rule = "no new finalizers can be added if the object is being deleted";
            errors.forbidden(meta.finalizers(), format!("{rule}, found new finalizers {added:?}"));
        }
    }
    errors.immutable(meta.name(), old.name());
    errors.immutable(meta.namespace(), old.namespace());
    errors.immutable(meta.uid(), old.uid());
    errors.immutable(meta.creation_timestamp(), old.creation_timestamp());
    errors.immutable(meta.deletion_timestamp(), old.deletion_timestamp());
    errors.immutable(meta.deletion_grace_period_seconds(), old.deletion_grace_period_seconds());
}

/// Errors name no index.
fn validate_owners<'a>(owners: ListOf<'a, OwnerReference<'a>>, errors: &mut Errors) {
    for owner in owners.iter() {
        let api_version = owner.api_version().get();
        let version = api_version.split_once('/').map_or(api_version, |(_, version)| version);
        let version = if version.contains('/') { "" } else { version };
        let parts = [
            ("apiVersion", version),
            ("kind", owner.kind().get()),
            ("name", owner.name().get()),
            ("uid", owner.uid().get()),
        ];
        for (name, _) in parts.iter().filter(|(_, text)| text.is_empty()) {
            errors.check_within(owners.with_child(name), "", non_empty);
        }
        if matches!(api_version, "v1" | "/v1") && owner.kind() == "Event" {
            errors.invalid(owners, "an Event is disallowed from being an owner");
        }
    }
    if owners.iter().filter(|owner| owner.controller().get()).count() > 1 {
        errors.invalid(owners, "Only one reference can have Controller set to true");
    }
}

fn validate_finalizers<'a>(finalizers: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    for name in finalizers.strings() {
        errors.check_within(finalizers, name, qualified_name);
    }
    if finalizers.contains(ORPHAN) && finalizers.contains(FOREGROUND) {
        errors.invalid(finalizers, format!("finalizer {ORPHAN} and {FOREGROUND} cannot be both set"));
    }
}

pub(crate) fn validate_qualified_finalizers<'a>(finalizers: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    errors.check_each(finalizers, standard_or_qualified_finalizer);
}

pub(crate) fn standard_or_qualified_finalizer(name: &str) -> Verdict {
    must(
        name.contains('/') || matches!(name, "kubernetes" | ORPHAN | FOREGROUND),
        "must be a built-in finalizer, or have a domain as its prefix",
    )
}

fn validate_manager(entry: ManagedFieldsEntry<'_>, errors: &mut Errors) {
    errors.check(entry.operation(), |name| {
        must(matches!(name, "Apply" | "Update"), "must be `Apply` or `Update`")
    });
    errors.check_unless_blank(entry.fields_type(), |name| must(name == "FieldsV1", "must be `FieldsV1`"));
    errors.max_bytes(entry.manager(), 128);
    errors.check(entry.manager(), |name| {
        let printable = |letter: char| letter == ' ' || !(letter.is_control() || letter.is_whitespace());
        must(name.chars().all(printable), "must have only printable characters")
    });
    errors.max_bytes(entry.subresource(), 256);
}

/// The template of a volume's or a device's claim may hold only labels and annotations.
pub(crate) fn validate_claim_metadata(meta: ObjectMeta<'_>, errors: &mut Errors) {
    const WHY: &str = "cannot be set";
    super::labels::validate_labels(meta.labels(), errors);
    super::labels::validate_annotations(meta.annotations(), errors);
    errors.not_sent(meta.finalizers(), WHY);
    errors.not_sent(meta.managed_fields(), WHY);
    errors.not_sent(meta.owner_references(), WHY);
    let scalars =
        meta.members().filter(|(_, member)| !matches!(member.value(), Some(Value::List(_) | Value::Map(_))));
    for (name, _) in scalars {
        // Stock spells these paths from the names in Go.
        errors.forbidden(super::Below(meta, if name == "uid" { "uID" } else { name }), WHY);
    }
}
