//! RuntimeClasses, the one kind of `node.k8s.io`.

use keelson_types::node::v1::{RuntimeClass, RuntimeClassMut};

use crate::Context;
use crate::core::node_selector::label_deprecation;
use crate::core::pod::validate_overhead;
use crate::core::toleration::validate_tolerations;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::labels::validate_labels;
use crate::validation::{Below, Errors, Seen, Warnings, dns_label};

pub(crate) struct RuntimeClasses;

impl Kind for RuntimeClasses {
    type Object = RuntimeClassMut;

    const QUALIFIED_FINALIZERS: bool = false;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Handler", "The runtime's name for it.", |class| class.handler().to_string()),
        AGE
    ];

    fn validate(
        class: RuntimeClass<'_>,
        old: Option<RuntimeClass<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        errors.check(class.handler(), dns_label);
        if let Some(old) = old {
            errors.immutable(class.handler(), old.handler());
        }
        let fixed = class.overhead().pod_fixed();
        errors.relocating(fixed, class.overhead(), |errors| validate_overhead(fixed, false, errors));

        let tolerations = class.scheduling().tolerations();
        validate_labels(class.scheduling().node_selector(), errors);
        errors.relocating(tolerations, Below(tolerations, "tolerations"), |errors| {
            validate_tolerations(tolerations, errors)
        });
        let mut seen = Seen::default();
        for toleration in tolerations.iter() {
            let fields = [toleration.key(), toleration.operator(), toleration.value(), toleration.effect()];
            errors.unique(&mut seen, fields.map(|field| field.get()), toleration);
        }
    }

    fn warn(class: RuntimeClass<'_>, _: Option<RuntimeClass<'_>>, warnings: &mut Warnings) {
        let labels = class.scheduling().node_selector();
        labels.keys().filter_map(label_deprecation).for_each(|advice| warnings.at(labels, advice));
    }
}
