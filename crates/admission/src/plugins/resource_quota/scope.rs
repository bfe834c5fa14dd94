//! Which objects a quota with scopes is about.

use keelson_kinds::affinity_terms;
use keelson_kinds::footprint::qos_class;
use keelson_object::Value;
use keelson_types::core::v1::{
    PersistentVolumeClaim, Pod, PodSpec, ResourceQuotaSpec, ScopedResourceSelectorRequirement,
};
use keelson_types::view::{ListOf, Text, View};

use super::meter::Metered;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) name: &'a str,
    operator: &'a str,
    values: ListOf<'a, Text<'a>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(requirement: ScopedResourceSelectorRequirement<'a>) -> Self {
        Self {
            name: requirement.scope_name().get(),
            operator: requirement.operator().get(),
            values: requirement.values(),
        }
    }

    pub(super) fn all_of(quota: ResourceQuotaSpec<'a>) -> impl Iterator<Item = Self> {
        let named =
            quota.scopes().strings().map(|name| Self { name, operator: "Exists", values: View::unset() });
        named.chain(quota.scope_selector().match_expressions().iter().map(Self::new))
    }

    pub(super) fn includes(self, kind: Metered, object: &Value) -> bool {
        let pod = Pod::new(object).spec();
        match (kind, self.name) {
            (Metered::Pod, "Terminating") => pod.active_deadline_seconds().is_set(),
            (Metered::Pod, "NotTerminating") => !pod.active_deadline_seconds().is_set(),
            (Metered::Pod, "BestEffort") => qos_class(pod) == "BestEffort",
            (Metered::Pod, "NotBestEffort") => qos_class(pod) != "BestEffort",
            (Metered::Pod, "CrossNamespacePodAffinity") => looks_into_other_namespaces(pod),
            (Metered::Pod, "PriorityClass") => self.selects(&[pod.priority_class_name()]),
            (Metered::VolumeClaim, "VolumeAttributesClass") => {
                let claim = PersistentVolumeClaim::new(object);
                self.selects(&[
                    claim.spec().volume_attributes_class_name(),
                    claim.status().current_volume_attributes_class_name(),
                    claim.status().modify_volume_status().target_volume_attributes_class_name(),
                ])
            }
            _ => false,
        }
    }

    /// A claim that is changing its class has several, and any of them may be selected.
    fn selects(self, classes: &[Text<'_>]) -> bool {
        let mut classes = classes.iter().filter_map(|class| class.non_empty()).peekable();
        let has_none = classes.peek().is_none();
        match self.operator {
            "Exists" => !has_none,
            "DoesNotExist" => has_none,
            "In" => classes.any(|class| self.values.contains(class)),
            "NotIn" => has_none || classes.any(|class| !self.values.contains(class)),
            _ => false,
        }
    }
}

fn looks_into_other_namespaces(pod: PodSpec<'_>) -> bool {
    affinity_terms(pod).any(|term| !term.namespaces().is_empty() || term.namespace_selector().is_set())
}
