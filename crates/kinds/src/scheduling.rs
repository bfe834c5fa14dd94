//! PriorityClasses.

use keelson_types::core::v1::PreemptionPolicy;
use keelson_types::scheduling::v1::{PriorityClass, PriorityClassMut};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::Errors;

const HIGHEST_FOR_USERS: i64 = 1_000_000_000;
const SYSTEM_CLASSES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

/// Whether the class is one that the server creates, and that may not be deleted.
pub fn is_system_priority_class(name: &str) -> bool {
    SYSTEM_CLASSES.iter().any(|(system, _)| *system == name)
}

pub(crate) struct PriorityClasses;

impl Kind for PriorityClasses {
    type Object = PriorityClassMut;

    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        integer("Value", "The priority of its Pods.", |class| class.value().get()),
        flag("Global-Default", "Whether Pods that name no class get it.", |class| {
            class.global_default().get()
        }),
        AGE,
        text("PreemptionPolicy", "Whether its Pods evict others.", |class| class
            .preemption_policy()
            .to_string()),
    ];

    fn default(class: &mut PriorityClassMut) {
        class.preemption_policy().or_default("PreemptLowerPriority");
    }

    fn is_new_generation(_: PriorityClass<'_>, _: PriorityClass<'_>) -> Option<bool> {
        Some(false)
    }

    fn validate(
        class: PriorityClass<'_>,
        old: Option<PriorityClass<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let (name, value) = (class.metadata().name(), class.value());
        if let Some(old) = old {
            errors.frozen(value, old.value());
            errors.immutable(class.preemption_policy(), old.preemption_policy());
            return;
        }
        if name.get().starts_with("system-") {
            if !SYSTEM_CLASSES.contains(&(name.get(), value.get())) || class.global_default().get() {
                errors
                    .forbidden(name, "names that begin with 'system-' are reserved for the built-in classes");
            }
        } else if value.get() > HIGHEST_FOR_USERS {
            errors.forbidden(
                value,
                format!("maximum allowed value of a user defined priority is {HIGHEST_FOR_USERS}"),
            );
        }
        errors.require_one_of(class.preemption_policy(), PreemptionPolicy::VALUES);
    }
}
