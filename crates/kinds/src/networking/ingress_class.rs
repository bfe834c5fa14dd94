//! IngressClasses.

use keelson_types::networking::v1::{IngressClass, IngressClassMut};
use keelson_types::view::View;

use super::ingress::validate_reference;
use crate::Context;
use crate::kind::Kind;
use crate::table::{NONE, Printed, columns};
use crate::validation::{Errors, dns_label, domain_prefixed_path};

pub(crate) struct IngressClasses;

impl Kind for IngressClasses {
    type Object = IngressClassMut;

    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Controller", "What serves its Ingresses.", |class| class.spec().controller().to_string()),
        text("Parameters", "The object that configures it.", parameters),
        AGE,
    ];

    fn default(class: &mut IngressClassMut) {
        if let Some(parameters) = class.spec().ensure().parameters().get() {
            parameters.scope().or_default("Cluster");
        }
    }

    fn validate(
        class: IngressClass<'_>,
        old: Option<IngressClass<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = class.spec();
        errors.max_bytes(spec.controller(), 250);
        errors.require(spec.controller(), domain_prefixed_path);
        if let Some(old) = old {
            errors.immutable(spec.controller(), old.spec().controller());
        }

        let Some(parameters) = spec.parameters().if_set() else { return };
        validate_reference(parameters.cast(), errors);
        errors.one_of(parameters.scope(), &["Cluster", "Namespace"]);
        if parameters.scope() == "Cluster" {
            errors.unset(parameters.namespace(), "may not be set when `scope` is 'Cluster'");
        } else if parameters.scope() == "Namespace" && errors.set(parameters.namespace()) {
            errors.check(parameters.namespace(), dns_label);
        }
    }
}

fn parameters(class: IngressClass<'_>) -> String {
    let Some(object) = class.spec().parameters().if_set() else { return NONE.to_owned() };
    match object.api_group().option() {
        Some(group) => format!("{}.{group}/{}", object.kind(), object.name()),
        None => format!("{}/{}", object.kind(), object.name()),
    }
}
