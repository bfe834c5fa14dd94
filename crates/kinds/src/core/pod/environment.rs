//! Environment variables, and the references by which a container learns about its own Pod.

use keelson_types::core::v1::{
    ConfigMapKeySelector, Container, EnvVar, ObjectFieldSelector, ResourceFieldSelector,
};
use keelson_types::view::View;

use crate::core::compute_resources::{CPU, EPHEMERAL_STORAGE, HUGE_PAGES, MEMORY};
use crate::validation::{
    Errors, NameRule, Verdict, config_key, dns_subdomain, is_made_of, must, qualified_name,
};

const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

pub(super) const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];

/// Fields that can be named, but that neither a variable nor a file can hold.
const WITHHELD_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];

const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];

const CPU_DIVISORS: &[&str] = &["1m", "1"];
const BYTE_DIVISORS: &[&str] =
    &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn validate(container: Container<'_>, errors: &mut Errors) {
    for variable in container.env().iter() {
        errors.require(variable.name(), variable_name);
        if variable.value_from().is_set() {
            validate_source(variable, errors);
        }
    }
    for import in container.env_from().iter() {
        errors.check_unless_blank(import.prefix(), variable_name);
        let (config, secret) = (import.config_map_ref(), import.secret_ref());
        if config.is_set() == secret.is_set() {
            errors.invalid(
                container.env_from(),
                "each must specify exactly one of `configMapRef` and `secretRef`",
            );
        }
        for source in [config, secret.cast()].into_iter().filter_map(View::if_set) {
            errors.require(source.name(), |name| NameRule::SUBDOMAIN.prefix(name));
        }
    }
}

fn variable_name(name: &str) -> Verdict {
    must(
        is_made_of(name, |byte| matches!(byte, b' '..=b'~') && byte != b'='),
        "must consist of printable ASCII characters other than '='",
    )
}

fn validate_source(variable: EnvVar<'_>, errors: &mut Errors) {
    let source = variable.value_from();
    if source.members().count() != 1 {
        let rule = "must specify exactly one of `fieldRef`, `resourceFieldRef`, `configMapKeyRef` and `secretKeyRef`";
        errors.invalid(source, rule);
    } else if !variable.value().is_empty() {
        errors.invalid(source, "may not be specified when `value` is not empty");
    }
    if let Some(field) = source.field_ref().if_set() {
        validate_field_reference(field, VARIABLE_FIELDS, errors);
    }
    if let Some(resource) = source.resource_field_ref().if_set() {
        validate_resource_reference(resource, false, errors);
    }
    let keys: [ConfigMapKeySelector; 2] = [source.config_map_key_ref(), source.secret_key_ref().cast()];
    for key in keys.into_iter().filter_map(View::if_set) {
        errors.check(key.name(), dns_subdomain);
        errors.require(key.key(), config_key);
    }
}

/// One label or annotation, as in `metadata.labels['app']`, is always available.
pub(super) fn validate_field_reference(
    reference: ObjectFieldSelector<'_>,
    available: &[&str],
    errors: &mut Errors,
) {
    let field = reference.field_path();
    if !errors.present(field) {
        return;
    }
    if reference.api_version() != "v1" {
        return errors.invalid(field, "can only be read when `apiVersion` is 'v1'");
    }
    let path = if field == "spec.host" { "spec.nodeName" } else { field.get() };
    let is_known =
        || [VARIABLE_FIELDS, FILE_FIELDS, WITHHELD_FIELDS].iter().any(|fields| fields.contains(&path));
    match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
        Some(("metadata.labels", key)) => _ = errors.check_within(reference, key, qualified_name),
        Some(("metadata.annotations", key)) => {
            errors.check_within(reference, key, |key| {
                qualified_name(key).or_else(|_| qualified_name(&key.to_lowercase()))
            });
        }
        None if available.contains(&path) => {}
        None if is_known() => errors.unsupported(field, available),
        _ => errors.invalid(field, "is not a field of the Pod that a container can read"),
    }
}

/// A volume belongs to no container, so a reference in one must name it.
pub(super) fn validate_resource_reference(
    reference: ResourceFieldSelector<'_>,
    in_volume: bool,
    errors: &mut Errors,
) {
    let (resource, divisor) = (reference.resource(), reference.divisor());
    let divisors = match resource.get().split_once('.') {
        Some(("limits" | "requests", CPU)) => Some(CPU_DIVISORS),
        Some(("limits" | "requests", MEMORY | EPHEMERAL_STORAGE)) => Some(BYTE_DIVISORS),
        Some(("limits" | "requests", name)) if name.starts_with(HUGE_PAGES) => Some(BYTE_DIVISORS),
        _ => None,
    };
    if (!in_volume || errors.present(reference.container_name()))
        && errors.present(resource)
        && divisors.is_none()
    {
        errors.unsupported(resource, RESOURCES);
    }
    if let Some(divisors) =
        divisors.filter(|divisors| !divisor.get().is_zero() && !divisors.contains(&divisor.text()))
    {
        errors.invalid(divisor, format!("must be one of {} for {resource}", divisors.join(", ")));
    }
}
