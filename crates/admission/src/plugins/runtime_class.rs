//! Gives a new Pod the overhead, the node selector and the tolerations of its RuntimeClass.

use async_trait::async_trait;
use keelson_kinds::footprint::amounts;
use keelson_object::{Map, Value};
use keelson_registry::{Attempt, Lookup};
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::node::v1::RuntimeClass;
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Refusal, Setup, Verdict, creates, forbid, require};
use crate::tolerations;

struct RuntimeClasses(Lookup);

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(RuntimeClasses(setup.lookup("node.k8s.io", "runtimeclasses")))
}

#[async_trait]
impl Plugin for RuntimeClasses {
    fn handles(&self, _: Phase, attempt: &Attempt<'_>) -> bool {
        creates(attempt, "", "pods")
    }

    async fn mutate(&self, _: &Attempt<'_>, pod: &mut Value) -> Verdict {
        let class = self.class_of(pod)?;
        let class = RuntimeClass::new(&class);
        if let Some(overhead) = class.overhead().if_set() {
            if !Pod::new(pod).spec().overhead().is_empty() {
                check_overhead(pod, class)?;
            }
            PodMut::new(pod).spec().ensure().overhead().copy_from(overhead.pod_fixed());
        }
        if let Some(scheduling) = class.scheduling().if_set() {
            select_nodes(pod, scheduling.node_selector().strings(), "its RuntimeClass")?;
            tolerations::merge_into(pod, scheduling.tolerations().items());
        }
        Ok(())
    }

    async fn validate(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        let empty =
            Pod::new(pod).spec().overhead().is_empty() && attempt.request.was_sent_empty("spec.overhead");
        require!(!empty, "spec.overhead must be left out, and not be empty");
        check_overhead(pod, RuntimeClass::new(&self.class_of(pod)?))
    }
}

impl RuntimeClasses {
    /// Null if the Pod names none.
    fn class_of(&self, pod: &Value) -> Result<Value, Refusal> {
        let Some(name) = Pod::new(pod).spec().runtime_class_name().option() else { return Ok(Value::Null) };
        self.0.value("", name).ok_or_else(|| forbid(format!("pod rejected: RuntimeClass {name:?} not found")))
    }
}

fn check_overhead(pod: &Value, class: RuntimeClass<'_>) -> Verdict {
    require!(
        amounts(Pod::new(pod).spec().overhead()).eq(amounts(class.overhead().pod_fixed())),
        "spec.overhead must be left out, or be the overhead of the Pod's RuntimeClass"
    );
    Ok(())
}

/// Adds to a Pod's node selector the labels that `source` requires, which it must not contradict.
pub(super) fn select_nodes<'a>(
    pod: &mut Value,
    required: impl Iterator<Item = (&'a str, &'a str)>,
    source: &str,
) -> Verdict {
    let own = Pod::new(pod).spec().node_selector();
    let mut missing = Vec::new();
    for (key, value) in required {
        match own.get(key) {
            Some(own) => {
                require!(own == value, "spec.nodeSelector[{key}] is {own:?}, but {source} requires {value:?}")
            }
            None => missing.push((key, value)),
        }
    }
    if !missing.is_empty() {
        let selector: Map = own.strings().chain(missing).collect();
        PodMut::new(pod).spec().ensure().node_selector().set(selector);
    }
    Ok(())
}
