//! Copies a Pod's priority from its PriorityClass, and allows only one default class.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use keelson_object::{Str, Value};
use keelson_registry::{Attempt, Lookup, Operation, Subscription};
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::scheduling::v1::PriorityClass;
use keelson_types::view::{Editor, View};
use parking_lot::RwLock;

use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid, require, writes};

const GROUP: &str = "scheduling.k8s.io";

struct Priority {
    classes: Lookup,
    /// The classes that are marked as the default. Two can be, if they were written at once.
    defaults: Arc<RwLock<BTreeMap<Str, Class>>>,
    _subscription: Option<Subscription>,
}

#[derive(Clone)]
struct Class {
    name: Str,
    priority: i64,
    preemption: Str,
}

impl Class {
    const NONE: Self =
        Self { name: Str::new_static(""), priority: 0, preemption: Str::new_static("PreemptLowerPriority") };

    fn read(class: PriorityClass<'_>) -> Self {
        let preemption = class.preemption_policy().option().map_or(Self::NONE.preemption, Str::from);
        Self { name: class.metadata().name().get().into(), priority: class.value().get(), preemption }
    }
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    let classes = setup.lookup(GROUP, "priorityclasses");
    let defaults = Arc::<RwLock<BTreeMap<_, _>>>::default();
    let view = defaults.clone();
    let _subscription = classes.observe(move |_, name, class| {
        match class.map(PriorityClass::new).filter(|class| class.global_default().get()) {
            Some(class) => view.write().insert(name.into(), Class::read(class)),
            None => view.write().remove(name),
        };
    });
    Box::new(Priority { classes, defaults, _subscription })
}

#[async_trait]
impl Plugin for Priority {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        match phase {
            Phase::Mutating => writes(attempt, "", "pods"),
            Phase::Validating => writes(attempt, GROUP, "priorityclasses"),
        }
    }

    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        match attempt.old {
            Some(old) => {
                keep_priority(Pod::new(old), pod);
                Ok(())
            }
            None => self.assign_priority(pod),
        }
    }

    async fn validate(&self, attempt: &Attempt<'_>, class: &Value) -> Verdict {
        if let Some(Class { name, .. }) =
            self.default_class().filter(|_| PriorityClass::new(class).global_default().get())
        {
            let itself = attempt.operation == Operation::Update && name == attempt.name;
            require!(itself, "PriorityClass {name} is already marked as default, and only one can be");
        }
        Ok(())
    }
}

impl Priority {
    fn default_class(&self) -> Option<Class> {
        self.defaults.read().values().min_by_key(|class| class.priority).cloned()
    }

    fn assign_priority(&self, pod: &mut Value) -> Verdict {
        let spec = Pod::new(pod).spec();
        let Class { name, priority, preemption } = match spec.priority_class_name().non_empty() {
            None => self.default_class().unwrap_or(Class::NONE),
            Some(name) => {
                let class = self.classes.value("", name);
                let class =
                    class.ok_or_else(|| forbid(format!("no PriorityClass with name {name} was found")))?;
                Class::read(PriorityClass::new(&class))
            }
        };
        let agrees = spec.priority().option().is_none_or(|own| own == priority);
        require!(agrees, "spec.priority must be left out, or be {priority} as the PriorityClass says");
        let agrees = spec.preemption_policy().option().is_none_or(|own| own == preemption);
        require!(
            agrees,
            "spec.preemptionPolicy must be left out, or be {preemption} as the PriorityClass says"
        );

        let spec = PodMut::new(pod).spec().ensure();
        if !name.is_empty() {
            spec.priority_class_name().set(name);
        }
        spec.priority().set(priority);
        spec.preemption_policy().set(preemption);
        Ok(())
    }
}

/// A client that sends its original manifest again does not mean to remove what was filled in.
fn keep_priority(old: Pod<'_>, pod: &mut Value) {
    if !Pod::new(pod).spec().priority().is_set() {
        PodMut::new(pod).spec().ensure().priority().copy_from(old.spec().priority());
    }
    if !Pod::new(pod).spec().preemption_policy().is_set() {
        PodMut::new(pod).spec().ensure().preemption_policy().copy_from(old.spec().preemption_policy());
    }
}
