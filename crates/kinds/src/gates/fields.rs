//! Fields that are simply dropped while their gate is off, in whichever kind they appear.
//!
//! All of these gates are on in the newest release, where a write therefore pays nothing for them.

use keelson_object::{Schema, Value};
use keelson_types::structs_within;

use super::Gate::{self, *};
use super::Gates;

/// A gate, a struct by the end of its name in OpenAPI, and fields of that struct.
type Gated = (Gate, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const GATED: &[Gated] = &[
    (AdmissionWebhookMatchConditions, ".v1.MutatingWebhook", &["matchConditions"]),
    (AdmissionWebhookMatchConditions, ".v1.ValidatingWebhook", &["matchConditions"]),
    (AnyVolumeDataSource, ".v1.PersistentVolumeClaimSpec", &["dataSourceRef"]),
    (AppArmor, ".v1.PodSecurityContext", &["appArmorProfile"]),
    (AppArmor, ".v1.SecurityContext", &["appArmorProfile"]),
    (AppArmorFields, ".v1.PodSecurityContext", &["appArmorProfile"]),
    (AppArmorFields, ".v1.SecurityContext", &["appArmorProfile"]),
    (CRDValidationRatcheting, ".v1.ValidationRule", &["optionalOldSelf"]),
    (CSINodeExpandSecret, ".v1.CSIPersistentVolumeSource", &["nodeExpandSecretRef"]),
    (CustomResourceFieldSelectors, ".v1.CustomResourceDefinitionVersion", &["selectableFields"]),
    (CustomResourceValidationExpressions, ".v1.JSONSchemaProps", &["x-kubernetes-validations"]),
    (DynamicResourceAllocation, ".v1.PodSpec", &["resourceClaims"]),
    (DynamicResourceAllocation, ".v1.PodStatus", &["resourceClaimStatuses"]),
    (DynamicResourceAllocation, ".v1.ResourceRequirements", &["claims"]),
    (HPAContainerMetrics, ".v2.MetricSpec", &["containerResource"]),
    (InPlacePodVerticalScaling, ".v1.Container", &["resizePolicy"]),
    (InPlacePodVerticalScaling, ".v1.ContainerStatus", &["allocatedResources", "resources"]),
    (InPlacePodVerticalScaling, ".v1.PodStatus", &["resize"]),
    (JobBackoffLimitPerIndex, ".v1.JobSpec", &["backoffLimitPerIndex", "maxFailedIndexes"]),
    (JobManagedBy, ".v1.JobSpec", &["managedBy"]),
    (JobPodFailurePolicy, ".v1.JobSpec", &["podFailurePolicy"]),
    (JobPodReplacementPolicy, ".v1.JobSpec", &["podReplacementPolicy"]),
    (JobSuccessPolicy, ".v1.JobSpec", &["successPolicy"]),
    (LoadBalancerIPMode, ".v1.LoadBalancerIngress", &["ipMode"]),
    (MatchLabelKeysInPodAffinity, ".v1.PodAffinityTerm", &["matchLabelKeys", "mismatchLabelKeys"]),
    (MatchLabelKeysInPodTopologySpread, ".v1.TopologySpreadConstraint", &["matchLabelKeys"]),
    (MinDomainsInPodTopologySpread, ".v1.TopologySpreadConstraint", &["minDomains"]),
    (NodeInclusionPolicyInPodTopologySpread, ".v1.TopologySpreadConstraint", &["nodeAffinityPolicy", "nodeTaintsPolicy"]),
    (PDBUnhealthyPodEvictionPolicy, ".v1.PodDisruptionBudgetSpec", &["unhealthyPodEvictionPolicy"]),
    (PersistentVolumeLastPhaseTransitionTime, ".v1.PersistentVolumeStatus", &["lastPhaseTransitionTime"]),
    (PodHostIPs, ".v1.PodStatus", &["hostIPs"]),
    (PodLevelResources, ".v1.PodSpec", &["resources"]),
    (PodObservedGenerationTracking, ".v1.PodCondition", &["observedGeneration"]),
    (PodObservedGenerationTracking, ".v1.PodStatus", &["observedGeneration"]),
    (PodSchedulingReadiness, ".v1.PodSpec", &["schedulingGates"]),
    (PreferSameTrafficDistribution, ".v1.EndpointHints", &["forNodes"]),
    (RecoverVolumeExpansionFailure, ".v1.PersistentVolumeClaimStatus", &["allocatedResourceStatuses", "allocatedResources"]),
    (RecursiveReadOnlyMounts, ".v1.ContainerStatus", &["volumeMounts"]),
    (RecursiveReadOnlyMounts, ".v1.VolumeMount", &["recursiveReadOnly"]),
    (SELinuxChangePolicy, ".v1.PodSecurityContext", &["seLinuxChangePolicy"]),
    (SELinuxMountReadWriteOncePod, ".v1.CSIDriverSpec", &["seLinuxMount"]),
    (ServiceTrafficDistribution, ".v1.ServiceSpec", &["trafficDistribution"]),
    (SidecarContainers, ".v1.Container", &["restartPolicy"]),
    (StatefulSetAutoDeletePVC, ".v1.StatefulSetSpec", &["persistentVolumeClaimRetentionPolicy"]),
    (StatefulSetStartOrdinal, ".v1.StatefulSetSpec", &["ordinals"]),
    (SupplementalGroupsPolicy, ".v1.ContainerStatus", &["user"]),
    (SupplementalGroupsPolicy, ".v1.NodeStatus", &["features"]),
    (SupplementalGroupsPolicy, ".v1.PodSecurityContext", &["supplementalGroupsPolicy"]),
    (TopologyAwareHints, ".discovery.v1.Endpoint", &["hints"]),
    (UserNamespacesSupport, ".v1.PodSpec", &["hostUsers"]),
    (VolumeAttributesClass, ".v1.PersistentVolumeClaimSpec", &["volumeAttributesClassName"]),
    (VolumeAttributesClass, ".v1.PersistentVolumeClaimStatus", &["currentVolumeAttributesClassName", "modifyVolumeStatus"]),
    (VolumeAttributesClass, ".v1.PersistentVolumeSpec", &["volumeAttributesClassName"]),
];

/// The gates whose fields have defaults, which must not be filled in either.
const DEFAULTED: [Gate; 5] = [
    JobPodReplacementPolicy,
    LoadBalancerIPMode,
    PodLevelResources,
    SELinuxMountReadWriteOncePod,
    StatefulSetAutoDeletePVC,
];

/// The fields of one kind whose gates are off.
pub(crate) struct Withheld {
    schema: &'static Schema,
    fields: Vec<Gated>,
}

impl Withheld {
    pub(crate) fn of(schema: &'static Schema, gates: &Gates) -> Self {
        let mut fields: Vec<_> = GATED.iter().copied().filter(|(gate, ..)| !gates.is_on(*gate)).collect();
        if !fields.is_empty() {
            let structs = structs_within([schema]);
            fields.retain(|(_, holder, _)| structs.iter().any(|found| found.name.ends_with(holder)));
        }
        Self { schema, fields }
    }

    pub(crate) fn have_defaults(&self) -> bool {
        self.fields.iter().any(|(gate, ..)| DEFAULTED.contains(gate))
    }

    /// Drops them, but for those of a gate that `old` makes use of.
    pub(crate) fn drop_from(&self, object: &mut Value, old: Option<&Value>) {
        let mut unwanted = self.gates_used_by(object);
        if let Some(old) = old.filter(|_| !unwanted.is_empty()) {
            let kept = self.gates_used_by(old);
            unwanted.retain(|gate| !kept.contains(gate));
        }
        if !unwanted.is_empty() {
            self.remove(object, self.schema, &unwanted);
        }
    }

    fn gates_used_by(&self, object: &Value) -> Vec<Gate> {
        let mut used = Vec::new();
        if !self.fields.is_empty() {
            self.find(object, self.schema, &mut used);
        }
        used
    }

    fn find(&self, value: &Value, schema: &Schema, used: &mut Vec<Gate>) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.find(item, item_of(schema), used)),
            Value::Map(members) => {
                for (gate, _, names) in self.declared_by(schema) {
                    if names.iter().any(|name| members.contains_key(name)) && !used.contains(gate) {
                        used.push(*gate);
                    }
                }
                for (key, member) in members.iter().filter(|(_, member)| is_nested(member)) {
                    self.find(member, member_of(schema, key), used);
                }
            }
            _ => {}
        }
    }

    fn remove(&self, value: &mut Value, schema: &Schema, gates: &[Gate]) {
        if let Some(items) = value.as_list_mut() {
            items.make_mut().iter_mut().for_each(|item| self.remove(item, item_of(schema), gates));
        } else if let Some(members) = value.as_map_mut() {
            for (_, _, names) in self.declared_by(schema).filter(|(gate, ..)| gates.contains(gate)) {
                members.retain(|key, _| !names.contains(&key.as_str()));
            }
            members.iter_mut().for_each(|(key, member)| self.remove(member, member_of(schema, key), gates));
        }
    }

    fn declared_by(&self, schema: &Schema) -> impl Iterator<Item = &Gated> + use<'_> {
        let name = shape(schema, false).as_struct().map_or("", |fields| fields.name);
        self.fields.iter().filter(move |(_, holder, _)| name.ends_with(holder))
    }
}

fn is_nested(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_))
}

/// Of an `Either`, the side that is a list, or the one that is a struct.
fn shape(schema: &Schema, is_list: bool) -> &Schema {
    let Schema::Either(sides) = schema else { return schema };
    let fits =
        |side: &&Schema| if is_list { matches!(side, Schema::List(_)) } else { side.as_struct().is_some() };
    sides.iter().map(|side| &*side.schema).find(fits).unwrap_or(schema)
}

fn item_of(schema: &Schema) -> &Schema {
    if let Schema::List(list) = shape(schema, true) { &list.items } else { &Schema::Any }
}

fn member_of<'a>(schema: &'a Schema, key: &str) -> &'a Schema {
    match shape(schema, false) {
        Schema::Map(map) => &map.values,
        other => other.field(key).map_or(&Schema::Any, |field| &field.schema),
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;
    use keelson_types::core::v1::POD;

    use super::*;
    use crate::Release;

    #[test]
    fn every_row_names_fields_that_the_newest_release_keeps() {
        let structs = structs_within(keelson_types::kinds().iter().map(|kind| kind.schema));
        for (gate, holder, names) in GATED {
            assert!(Gates::default().is_on(*gate), "{gate:?}");
            let found: Vec<_> = structs.iter().filter(|found| found.name.ends_with(holder)).collect();
            assert_eq!(found.len(), 1, "{holder}");
            assert!(names.iter().all(|name| found[0].field(name).is_some()), "{holder}");
        }
    }

    #[test]
    fn a_stored_object_keeps_the_features_that_it_uses() {
        let withheld = Withheld::of(&POD, &Gates::of(Release::OLDEST));
        let sidecar = value!({"spec": {"initContainers": [{"restartPolicy": "Always"}]}});
        let both = value!({"spec": {"hostUsers": false, "initContainers": [{"restartPolicy": "Always"}]}});
        for (old, expected) in
            [(None, &value!({"spec": {"initContainers": [{}]}})), (Some(&sidecar), &sidecar)]
        {
            let mut pod = both.clone();
            withheld.drop_from(&mut pod, old);
            assert_eq!(pod, *expected);
        }
    }
}
