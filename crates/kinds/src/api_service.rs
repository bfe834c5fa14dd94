//! APIService: who serves one version of an API group.

use keelson_object::{time, value};
use keelson_types::apiregistration::v1::{APIService, APIServiceMut, APIServiceSpec};
use keelson_types::view::{Editor, View};

use crate::Context;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns};
use crate::validation::{Errors, NameRule, Place, dns_subdomain, dns1035_label, in_range, port_number};

pub(crate) struct ApiServices;

impl Kind for ApiServices {
    type Object = APIServiceMut;

    const NAME: NameRule = NameRule::PATH_SEGMENT;
    const QUALIFIED_FINALIZERS: bool = false;
    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Service", "The Service behind the API, or Local.", |api| {
            let service = api.spec().service().if_set();
            service.map_or_else(
                || "Local".to_owned(),
                |service| format!("{}/{}", service.namespace(), service.name()),
            )
        }),
        text("Available", "Whether the API can be reached.", availability),
        AGE,
    ];

    fn default(api: &mut APIServiceMut) {
        if let Some(service) = api.spec().ensure().service().get() {
            service.port().or_default(443);
        }
    }

    fn prepare(api: &mut APIServiceMut, old: Option<APIService<'_>>, context: &Context<'_>) {
        if old.is_none() && !api.view().spec().service().is_set() {
            api.status().ensure().conditions().push(value!({
                "type": "Available",
                "status": "True",
                "lastTransitionTime": time::format(context.now),
                "reason": "Local",
                "message": "Local APIServices are always available",
            }));
        }
    }

    fn validate(api: APIService<'_>, _: Option<APIService<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let (meta, spec) = (api.metadata(), api.spec());
        let expected = format!("{}.{}", spec.version(), spec.group());
        for name in [meta.generate_name(), meta.name()] {
            if name.non_empty().is_some_and(|name| name != expected) {
                errors.invalid(name, format!("must be `spec.version+\".\"+spec.group`: {expected:?}"));
            }
        }
        if spec.group().is_empty() && spec.version() != "v1" {
            errors.required(spec.group(), "only v1 may have an empty group");
        }
        errors.check_unless_blank(spec.group(), dns_subdomain);
        errors.check(spec.version(), dns1035_label);
        errors.check(spec.group_priority_minimum(), in_range(1..=20_000));
        errors.check(spec.version_priority(), in_range(1..=1000));
        validate_backend(spec, errors);
    }

    fn validate_status(api: APIService<'_>, _: APIService<'_>, _: &Context<'_>, errors: &mut Errors) {
        for condition in api.status().conditions().iter() {
            errors.one_of(condition.status(), &["True", "False", "Unknown"]);
        }
    }
}

fn validate_backend(spec: APIServiceSpec<'_>, errors: &mut Errors) {
    let (bundle, skips_verifying) = (spec.ca_bundle(), spec.insecure_skip_tls_verify());
    if let Some(service) = spec.service().if_set() {
        errors.present(service.namespace());
        errors.present(service.name());
        errors.check(service.port(), port_number);
        if skips_verifying.get() && !bundle.is_empty() {
            errors.invalid(skips_verifying, "may not be true if caBundle is present");
        }
        return;
    }
    if !bundle.is_empty() {
        errors.invalid(
            bundle.showing(format!("{} bytes", bundle.len())),
            "local APIServices may not have a caBundle",
        );
    }
    if skips_verifying.get() {
        errors.invalid(skips_verifying, "local APIServices may not have insecureSkipTLSVerify");
    }
}

fn availability(api: APIService<'_>) -> String {
    match api.status().conditions().iter().find(|condition| condition.r#type() == "Available") {
        None => "Unknown".to_owned(),
        Some(it) if it.status() == "True" || it.reason().is_empty() => it.status().to_string(),
        Some(it) => format!("{} ({})", it.status(), it.reason()),
    }
}
