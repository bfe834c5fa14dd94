//! Ingresses.

use keelson_types::core::v1::TypedLocalObjectReference;
use keelson_types::networking::v1::{
    Ingress, IngressBackend, IngressMut, IngressRule, IngressSpec, PathType,
};
use keelson_types::view::View;

use crate::Context;
use crate::core::service::load_balancer_addresses;
use crate::kind::Kind;
use crate::table::{NONE, Printed, columns, join};
use crate::validation::network::{host_name, ip};
use crate::validation::{
    Errors, Place, Verdict, Warnings, at, dns_label, dns_subdomain, dns1035_label, must, path_segment,
    port_name, port_number, wildcard_subdomain,
};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(crate) struct Ingresses;

impl Kind for Ingresses {
    type Object = IngressMut;

    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Class", "Its IngressClass.", |ingress| {
            ingress.spec().ingress_class_name().option().unwrap_or(NONE).to_owned()
        }),
        text("Hosts", "The hosts of its rules.", hosts),
        text("Address", "Its load balancer.", |ingress| {
            let points = ingress.status().load_balancer().ingress().iter();
            join(load_balancer_addresses(points.map(|point| (point.ip(), point.hostname()))), ",")
        }),
        text("Ports", "The ports that it is served on.", |ingress| {
            if ingress.spec().tls().is_empty() { "80" } else { "80, 443" }.to_owned()
        }),
        AGE,
    ];

    fn validate(ingress: Ingress<'_>, old: Option<Ingress<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let spec = ingress.spec();
        let tolerance = old.map(|old| Tolerance::of(old.spec())).unwrap_or_default();
        if let Some(backend) = spec.default_backend().if_set() {
            validate_backend(backend, tolerance, errors);
        } else if spec.rules().is_empty() {
            errors.invalid(spec, "either `defaultBackend` or `rules` must be specified");
        }
        for rule in spec.rules().iter() {
            errors.check_unless_blank(rule.host(), |host| wildcard_or(host, host_name));
            if !(tolerance.wildcard_rules && is_wildcard(rule.host().get())) {
                validate_paths(rule, tolerance, errors);
            }
        }
        for tls in spec.tls().iter() {
            errors.check_each(tls.hosts(), |host| wildcard_or(host, dns_subdomain));
            if !tolerance.secret_names {
                errors.check_unless_blank(tls.secret_name(), dns_subdomain);
            }
        }
        errors.check_if_set(spec.ingress_class_name(), dns_subdomain);

        let annotated = ingress.metadata().annotations().get(CLASS_ANNOTATION);
        if old.is_none() && annotated.zip(spec.ingress_class_name().option()).is_some_and(|(a, b)| a != b) {
            let field = at("annotations").with_child(CLASS_ANNOTATION).showing(annotated);
            errors.invalid(field, "must match `ingressClassName` when both are specified");
        }
    }

    fn validate_status(ingress: Ingress<'_>, _: Ingress<'_>, _: &Context<'_>, errors: &mut Errors) {
        for point in ingress.status().load_balancer().ingress().iter() {
            errors.check_unless_blank(point.ip(), ip);
            errors.check_unless_blank(point.hostname(), host_name);
        }
    }

    fn warn(ingress: Ingress<'_>, old: Option<Ingress<'_>>, warnings: &mut Warnings) {
        let annotated = ingress.metadata().annotations().contains_key(CLASS_ANNOTATION);
        if old.is_none() && annotated && !ingress.spec().ingress_class_name().is_set() {
            warnings.add(format!(
                "annotation {CLASS_ANNOTATION:?} is deprecated, please use 'spec.ingressClassName' instead"
            ));
        }
    }

    fn warn_status(ingress: Ingress<'_>, warnings: &mut Warnings) {
        for point in ingress.status().load_balancer().ingress().iter() {
            warnings.ip(point.ip().reported_at(&point.path()));
        }
    }
}

/// The rules that a stored Ingress breaks already, because another release let it.
#[derive(Clone, Copy, Default)]
struct Tolerance {
    secret_names: bool,
    wildcard_rules: bool,
    /// A Service's name may begin with a digit.
    service_names: bool,
}

impl Tolerance {
    fn of(old: IngressSpec<'_>) -> Self {
        let paths = old.rules().iter().flat_map(|rule| rule.http().paths().iter());
        let mut backends = paths.map(|path| path.backend()).chain([old.default_backend()]);
        let is_broken = |rule| !Errors::of(|errors| validate_paths(rule, Self::default(), errors)).is_empty();
        Self {
            secret_names: old
                .tls()
                .iter()
                .filter_map(|tls| tls.secret_name().non_empty())
                .any(|name| dns_subdomain(name).is_err()),
            wildcard_rules: old.rules().iter().filter(|rule| is_wildcard(rule.host().get())).any(is_broken),
            service_names: backends.any(|backend| {
                backend.service().name().get().starts_with(|first: char| first.is_ascii_digit())
            }),
        }
    }
}

fn is_wildcard(host: &str) -> bool {
    host.contains('*')
}

fn wildcard_or(host: &str, rule: fn(&str) -> Verdict) -> Verdict {
    if is_wildcard(host) { wildcard_subdomain(host) } else { rule(host) }
}

fn validate_paths(rule: IngressRule<'_>, tolerance: Tolerance, errors: &mut Errors) {
    if rule.http().is_set() {
        errors.present(rule.http().paths());
    }
    for path in rule.http().paths().iter() {
        if !errors.set(path.path_type()) {
            continue;
        }
        if path.path_type() == "ImplementationSpecific" {
            errors.check_unless_blank(path.path(), absolute);
        } else if errors.one_of(path.path_type(), PathType::VALUES) {
            errors.check(path.path(), clean);
        }
        validate_backend(path.backend(), tolerance, errors);
    }
}

fn absolute(path: &str) -> Verdict {
    must(path.starts_with('/'), "must be an absolute path")
}

fn clean(path: &str) -> Verdict {
    absolute(path)?;
    must(
        !["//", "%2f", "%2F"].iter().any(|part| path.contains(part)),
        "must not contain '//' or an encoded '/'",
    )?;
    must(!path.split('/').any(|segment| matches!(segment, "." | "..")), "must not have a '.' or '..' segment")
}

fn validate_backend(backend: IngressBackend<'_>, tolerance: Tolerance, errors: &mut Errors) {
    match (backend.resource().if_set(), backend.service().if_set()) {
        (Some(_), Some(_)) => errors.invalid(backend, "cannot set both resource and service backends"),
        (None, None) => errors.invalid(backend, "resource or service backend is required"),
        (Some(resource), None) => validate_reference(resource, errors),
        (None, Some(service)) => {
            errors.require(service.name(), if tolerance.service_names { dns_label } else { dns1035_label });
            let (name, number) = (service.port().name(), service.port().number());
            match (name.is_set(), number.is_set()) {
                (true, true) => errors.invalid(backend, "cannot set both port name & port number"),
                (false, false) => errors.required(backend, "port name or number is required"),
                _ => {
                    errors.check_if_set(name, port_name);
                    errors.check_if_set(number, port_number);
                }
            }
        }
    }
}

pub(super) fn validate_reference(resource: TypedLocalObjectReference<'_>, errors: &mut Errors) {
    errors.check_if_set(resource.api_group(), dns_subdomain);
    errors.require(resource.kind(), path_segment);
    errors.require(resource.name(), path_segment);
}

/// The first three hosts. Every rule after the last of them counts as one more.
fn hosts(ingress: Ingress<'_>) -> String {
    const SHOWN: usize = 3;
    let rules = ingress.spec().rules();
    let named = rules.iter().enumerate().filter_map(|(index, rule)| Some((index, rule.host().non_empty()?)));
    let shown = join(named.clone().take(SHOWN).map(|(_, host)| host), ",");
    match named.into_iter().nth(SHOWN - 1) {
        Some((last, _)) if last + 1 < rules.len() => format!("{shown} + {} more...", rules.len() - SHOWN),
        _ if shown.is_empty() => "*".to_owned(),
        _ => shown,
    }
}
