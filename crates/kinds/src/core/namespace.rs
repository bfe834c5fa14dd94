//! Namespaces. Only `finalize` can change the finalizers in their spec.

use keelson_object::{Str, Value};
use keelson_types::core::v1::{Namespace, NamespaceMut};
use keelson_types::view::Editor;

use crate::Context;
use crate::kind::{Kind, Selectable};
use crate::table::{Printed, columns};
use crate::validation::metadata::standard_or_qualified_finalizer;
use crate::validation::{Errors, NameRule, Place, Verdict, label_value, qualified_name};

/// Lets a label selector pick namespaces by name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub(crate) struct Namespaces;

impl Kind for Namespaces {
    type Object = NamespaceMut;

    const NAME: NameRule = NameRule::LABEL;

    const FIELDS: &[Selectable<Self>] =
        &[("status.phase", |namespace| namespace.status().phase().get().into())];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Status", "Active or Terminating.", |namespace| namespace.status().phase().to_string()),
        AGE,
    ];

    fn default(namespace: &mut NamespaceMut) {
        label_with_name(namespace);
        namespace.status().ensure().phase().or_default("Active");
    }

    fn prepare(namespace: &mut NamespaceMut, old: Option<Namespace<'_>>, _: &Context<'_>) {
        if let Some(old) = old {
            return namespace.spec().copy_from(old.spec());
        }
        namespace.status().ensure().phase().set("Active");
        if !namespace.view().spec().finalizers().contains("kubernetes") {
            namespace.spec().ensure().finalizers().push("kubernetes");
        }
        // A generated name was not known to `default`. A bad one is reported once, as a name.
        if label_value(namespace.view().metadata().name().get()).is_ok() {
            label_with_name(namespace);
        }
    }

    fn prepare_part(namespace: &mut NamespaceMut, old: Namespace<'_>, _: &Context<'_>) {
        namespace.status().copy_from(old.status());
    }

    fn validate(namespace: Namespace<'_>, _: Option<Namespace<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let finalizers = namespace.spec().finalizers();
        for name in finalizers.strings() {
            errors.check_within(finalizers, name, finalizer);
        }
    }

    fn validate_status(namespace: Namespace<'_>, _: Namespace<'_>, _: &Context<'_>, errors: &mut Errors) {
        let (wanted, rule) = match namespace.metadata().deletion_timestamp().is_set() {
            true => ("Terminating", "must be 'Terminating' while the namespace is being deleted"),
            false => ("Active", "must be 'Active' until the namespace is deleted"),
        };
        let phase = namespace.status().phase();
        if phase != wanted {
            errors.invalid(namespace.status().with_child("Phase").showing(phase.get()), rule);
        }
    }

    fn validate_part(namespace: Namespace<'_>, _: Namespace<'_>, _: &Context<'_>, errors: &mut Errors) {
        errors.check_each(namespace.spec().finalizers(), finalizer);
    }
}

fn label_with_name(namespace: &mut NamespaceMut) {
    let meta = namespace.view().metadata();
    if let Some(name) = meta.name().non_empty().filter(|name| meta.labels().get(NAME_LABEL) != Some(name)) {
        let name = Value::from(name);
        namespace.metadata().ensure().labels().insert(Str::new_static(NAME_LABEL), name);
    }
}

fn finalizer(name: &str) -> Verdict {
    qualified_name(name).and(standard_or_qualified_finalizer(name))
}
