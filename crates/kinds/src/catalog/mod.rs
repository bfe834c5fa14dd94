//! The table of every built-in resource, with groups and versions in their order in discovery.

mod entry;
mod selection;
mod versions;

use std::sync::Arc;

use entry::{Entry, Sub, cluster, namespaced};
use keelson_types::meta::v1::PartialObjectMetadataMut;
pub use selection::RuntimeConfig;
use versions::EARLIER;

use crate::Verb::{self, Create, Delete, Get, List, Patch, Update, Watch};
use crate::core::*;
use crate::kind::Kind;
use crate::storage::*;
use crate::{
    Gate, Gates, Resource, Role, admission_registration, api_service, apiextensions, apps, autoscaling,
    batch, certificates, coordination, devices, discovery, events, flowcontrol, networking, policy, rbac,
    runtime_class, scheduling,
};

/// Every resource that the newest release serves by default.
pub fn resources() -> Vec<Arc<Resource>> {
    let all = resources_of(Gates::default(), &RuntimeConfig::default()).unwrap_or_default();
    all.into_iter().filter(|resource| resource.is_served).collect()
}

/// Every version of every built-in resource as a release has it, whether it is served or not.
/// An error says what is wrong with `config`.
pub fn resources_of(gates: Gates, config: &RuntimeConfig) -> Result<Vec<Arc<Resource>>, String> {
    let offers: Vec<_> = rows().filter_map(|(api_version, entry)| entry.offer(api_version)).collect();
    config.check(&offers, gates.release())?;
    let mut resources = Vec::new();
    for (api_version, entry) in rows() {
        let is_served =
            entry.offer(api_version).is_some_and(|offer| config.serves(&offer, &offers, gates.release()));
        let resource = entry.build(api_version, is_served, gates, &resources);
        resources.extend(resource.map(Arc::new));
    }
    Ok(resources)
}

/// Each group and version is followed by its earlier ones.
fn rows() -> impl Iterator<Item = (&'static str, Entry)> {
    GROUPS.iter().flat_map(|&(api_version, entries)| {
        let earlier = EARLIER.iter().filter(move |version| version.of == api_version).flat_map(|version| {
            let shared = entries.iter().filter(|entry| version.kinds.contains(&entry.kind));
            shared.map(|entry| (version.api_version, entry.in_version(version)))
        });
        entries.iter().map(move |entry| (api_version, *entry)).chain(earlier)
    })
}

/// A kind that is answered and never stored, so it has no rules of its own.
struct Unstored;

impl Kind for Unstored {
    type Object = PartialObjectMetadataMut;
}

const ALL: &[&str] = &["all"];
const EXTENSIONS: &[&str] = &["api-extensions"];
const EDIT: &[Verb] = &[Get, Patch, Update];
const POST: &[Verb] = &[Create];

const STATUS: Sub = part("status");
const SCALE: Sub = Sub { role: Role::Scale, body: Some(("autoscaling/v1", "Scale")), ..part("scale") };

const fn part(name: &'static str) -> Sub {
    Sub { name, role: Role::Part, verbs: EDIT, body: None, gate: None }
}

const fn action(name: &'static str, api_version: &'static str, kind: &'static str) -> Sub {
    Sub { name, role: Role::Action, verbs: POST, body: Some((api_version, kind)), gate: None }
}

const fn stream(name: &'static str, options: &'static str) -> Sub {
    Sub { name, role: Role::Connection, verbs: &[Create, Get], body: Some(("v1", options)), gate: None }
}

const fn proxy(options: &'static str) -> Sub {
    Sub { verbs: &[Create, Delete, Get, Patch, Update], ..stream("proxy", options) }
}

const POD_SUBRESOURCES: &[Sub] = &[
    stream("attach", "PodAttachOptions"),
    action("binding", "v1", "Binding"),
    part("ephemeralcontainers"),
    action("eviction", "policy/v1", "Eviction"),
    stream("exec", "PodExecOptions"),
    Sub { verbs: &[Get], ..stream("log", "Pod") },
    stream("portforward", "PodPortForwardOptions"),
    proxy("PodProxyOptions"),
    Sub { gate: Some(Gate::InPlacePodVerticalScaling), ..part("resize") },
    STATUS,
];

#[rustfmt::skip]
const GROUPS: &[(&str, &[Entry])] = &[
    ("v1", &[
        namespaced::<Unstored>("Binding", "bindings").computed(POST),
        cluster::<component_status::ComponentStatuses>("ComponentStatus", "componentstatuses").short(&["cs"]).computed(&[Get, List])
            .deprecated(19, "v1 ComponentStatus is deprecated in v1.19+"),
        namespaced::<config_map::ConfigMaps>("ConfigMap", "configmaps").short(&["cm"]),
        namespaced::<endpoints::EndpointLists>("Endpoints", "endpoints").short(&["ep"]).stored_at("services/endpoints")
            .creates_on_update()
            .deprecated(33, "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
        namespaced::<event::Events>("Event", "events").short(&["ev"])
            .creates_on_update().ignores_propagation().expires(),
        namespaced::<limit_range::LimitRanges>("LimitRange", "limitranges").short(&["limits"]).creates_on_update(),
        cluster::<namespace::Namespaces>("Namespace", "namespaces").short(&["ns"])
            .verbs(&[Create, Delete, Get, List, Patch, Update, Watch])
            .with(&[Sub { verbs: &[Update], ..part("finalize") }, STATUS]).returns_deleted_object(),
        cluster::<node::Nodes>("Node", "nodes").short(&["no"]).stored_at("minions")
            .with(&[proxy("NodeProxyOptions"), STATUS]),
        namespaced::<persistent_volume_claim::Claims>("PersistentVolumeClaim", "persistentvolumeclaims").short(&["pvc"])
            .with(&[STATUS]).returns_deleted_object(),
        cluster::<persistent_volume::Volumes>("PersistentVolume", "persistentvolumes").short(&["pv"])
            .with(&[STATUS]).returns_deleted_object(),
        namespaced::<pod::Pods>("Pod", "pods").short(&["po"]).categories(ALL)
            .with(POD_SUBRESOURCES).returns_deleted_object().indexed_by("spec.nodeName"),
        namespaced::<pod_template::PodTemplates>("PodTemplate", "podtemplates").returns_deleted_object(),
        namespaced::<replication_controller::ReplicationControllers>("ReplicationController", "replicationcontrollers").short(&["rc"])
            .categories(ALL).stored_at("controllers").with(&[SCALE, STATUS]).orphans_by_default(),
        namespaced::<resource_quota::ResourceQuotas>("ResourceQuota", "resourcequotas").short(&["quota"])
            .with(&[STATUS]).returns_deleted_object(),
        namespaced::<secret::Secrets>("Secret", "secrets"),
        namespaced::<service_account::ServiceAccounts>("ServiceAccount", "serviceaccounts").short(&["sa"])
            .with(&[action("token", "authentication.k8s.io/v1", "TokenRequest")]).returns_deleted_object(),
        namespaced::<service::Services>("Service", "services").short(&["svc"]).categories(ALL).stored_at("services/specs")
            .with(&[proxy("ServiceProxyOptions"), STATUS]).creates_on_update().returns_deleted_object(),
    ]),
    ("apiregistration.k8s.io/v1", &[
        cluster::<api_service::ApiServices>("APIService", "apiservices").categories(EXTENSIONS)
            .stored_at("apiregistration.k8s.io/apiservices").with(&[STATUS]).needs_resource_version(),
    ]),
    ("apps/v1", &[
        namespaced::<apps::ControllerRevisions>("ControllerRevision", "controllerrevisions"),
        namespaced::<apps::DaemonSets>("DaemonSet", "daemonsets").short(&["ds"]).categories(ALL).with(&[STATUS])
            .spec_annotation(apps::TEMPLATE_GENERATION),
        namespaced::<apps::Deployments>("Deployment", "deployments").short(&["deploy"]).categories(ALL)
            .with(&[SCALE, STATUS]),
        namespaced::<apps::ReplicaSets>("ReplicaSet", "replicasets").short(&["rs"]).categories(ALL)
            .with(&[SCALE, STATUS]),
        namespaced::<apps::StatefulSets>("StatefulSet", "statefulsets").short(&["sts"]).categories(ALL)
            .with(&[SCALE, STATUS]),
    ]),
    ("events.k8s.io/v1", &[
        namespaced::<events::Events>("Event", "events").short(&["ev"])
            .stored_as("v1", events::to_core, events::from_core)
            .creates_on_update().ignores_propagation().expires(),
    ]),
    ("authentication.k8s.io/v1", &[
        cluster::<Unstored>("SelfSubjectReview", "selfsubjectreviews").computed(POST),
        cluster::<Unstored>("TokenReview", "tokenreviews").computed(POST),
    ]),
    ("authorization.k8s.io/v1", &[
        namespaced::<Unstored>("LocalSubjectAccessReview", "localsubjectaccessreviews").computed(POST),
        cluster::<Unstored>("SelfSubjectAccessReview", "selfsubjectaccessreviews").computed(POST),
        cluster::<Unstored>("SelfSubjectRulesReview", "selfsubjectrulesreviews").computed(POST),
        cluster::<Unstored>("SubjectAccessReview", "subjectaccessreviews").computed(POST),
    ]),
    ("autoscaling/v2", &[
        namespaced::<autoscaling::Autoscalers>("HorizontalPodAutoscaler", "horizontalpodautoscalers")
            .short(&["hpa"]).categories(ALL).with(&[STATUS]),
    ]),
    ("autoscaling/v1", &[
        namespaced::<autoscaling::v1::Autoscalers>("HorizontalPodAutoscaler", "horizontalpodautoscalers")
            .short(&["hpa"]).categories(ALL).with(&[STATUS])
            .stored_as("autoscaling/v2", autoscaling::v1::to_v2, autoscaling::v1::from_v2),
    ]),
    ("batch/v1", &[
        namespaced::<batch::CronJobs>("CronJob", "cronjobs").short(&["cj"]).categories(ALL).with(&[STATUS]),
        namespaced::<batch::Jobs>("Job", "jobs").categories(ALL).with(&[STATUS]).orphans_by_default(),
    ]),
    ("certificates.k8s.io/v1", &[
        cluster::<certificates::SigningRequests>("CertificateSigningRequest", "certificatesigningrequests").short(&["csr"])
            .with(&[part("approval"), STATUS]),
    ]),
    ("networking.k8s.io/v1", &[
        cluster::<networking::IngressClasses>("IngressClass", "ingressclasses"),
        namespaced::<networking::Ingresses>("Ingress", "ingresses").short(&["ing"]).stored_at("ingress").with(&[STATUS]),
        cluster::<networking::IpAddresses>("IPAddress", "ipaddresses").short(&["ip"]),
        namespaced::<networking::NetworkPolicies>("NetworkPolicy", "networkpolicies").short(&["netpol"]),
        cluster::<networking::ServiceRanges>("ServiceCIDR", "servicecidrs").with(&[STATUS]),
    ]),
    ("policy/v1", &[
        namespaced::<policy::DisruptionBudgets>("PodDisruptionBudget", "poddisruptionbudgets").short(&["pdb"])
            .with(&[STATUS]).needs_resource_version(),
    ]),
    ("rbac.authorization.k8s.io/v1", &[
        cluster::<rbac::ClusterRoleBindings>("ClusterRoleBinding", "clusterrolebindings").creates_on_update(),
        cluster::<rbac::ClusterRoles>("ClusterRole", "clusterroles").creates_on_update(),
        namespaced::<rbac::RoleBindings>("RoleBinding", "rolebindings").creates_on_update(),
        namespaced::<rbac::Roles>("Role", "roles").creates_on_update(),
    ]),
    ("storage.k8s.io/v1", &[
        cluster::<csi_driver::Drivers>("CSIDriver", "csidrivers").needs_resource_version().returns_deleted_object(),
        cluster::<csi_node::Nodes>("CSINode", "csinodes").needs_resource_version().returns_deleted_object(),
        namespaced::<capacity::Capacities>("CSIStorageCapacity", "csistoragecapacities").needs_resource_version(),
        cluster::<storage_class::StorageClasses>("StorageClass", "storageclasses").short(&["sc"]).returns_deleted_object(),
        cluster::<attachment::Attachments>("VolumeAttachment", "volumeattachments").with(&[STATUS])
            .needs_resource_version().returns_deleted_object(),
        cluster::<attributes_class::AttributesClasses>("VolumeAttributesClass", "volumeattributesclasses").short(&["vac"])
            .returns_deleted_object(),
    ]),
    ("admissionregistration.k8s.io/v1", &[
        cluster::<admission_registration::MutatingWebhooks>("MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
            .categories(EXTENSIONS).needs_resource_version(),
        cluster::<admission_registration::Policies>("ValidatingAdmissionPolicy", "validatingadmissionpolicies")
            .categories(EXTENSIONS).with(&[STATUS]).needs_resource_version(),
        cluster::<admission_registration::PolicyBindings>("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
            .categories(EXTENSIONS).needs_resource_version(),
        cluster::<admission_registration::ValidatingWebhooks>("ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
            .categories(EXTENSIONS).needs_resource_version(),
    ]),
    ("admissionregistration.k8s.io/v1beta1", &[
        cluster::<admission_registration::MutatingPolicies>("MutatingAdmissionPolicy", "mutatingadmissionpolicies")
            .categories(EXTENSIONS).needs_resource_version().beta(34),
        cluster::<admission_registration::MutatingPolicyBindings>("MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings")
            .categories(EXTENSIONS).needs_resource_version().beta(34),
    ]),
    ("apiextensions.k8s.io/v1", &[
        cluster::<apiextensions::Definitions>("CustomResourceDefinition", "customresourcedefinitions").short(&["crd", "crds"])
            .categories(EXTENSIONS).stored_at("apiextensions.k8s.io/customresourcedefinitions")
            .with(&[STATUS]).needs_resource_version(),
    ]),
    ("scheduling.k8s.io/v1", &[
        cluster::<scheduling::PriorityClasses>("PriorityClass", "priorityclasses").short(&["pc"]),
    ]),
    ("coordination.k8s.io/v1", &[
        namespaced::<coordination::Leases>("Lease", "leases").creates_on_update().needs_resource_version().urgent(),
    ]),
    ("coordination.k8s.io/v1beta1", &[
        namespaced::<coordination::Candidates>("LeaseCandidate", "leasecandidates").creates_on_update().needs_resource_version()
            .beta(33),
    ]),
    ("node.k8s.io/v1", &[
        cluster::<runtime_class::RuntimeClasses>("RuntimeClass", "runtimeclasses").creates_on_update().needs_resource_version(),
    ]),
    ("discovery.k8s.io/v1", &[
        namespaced::<discovery::EndpointSlices>("EndpointSlice", "endpointslices"),
    ]),
    ("resource.k8s.io/v1", &[
        cluster::<devices::Classes>("DeviceClass", "deviceclasses").returns_deleted_object(),
        namespaced::<devices::Claims>("ResourceClaim", "resourceclaims").with(&[STATUS]).returns_deleted_object(),
        namespaced::<devices::ClaimTemplates>("ResourceClaimTemplate", "resourceclaimtemplates").returns_deleted_object(),
        cluster::<devices::Slices>("ResourceSlice", "resourceslices").returns_deleted_object().indexed_by("spec.nodeName"),
    ]),
    ("flowcontrol.apiserver.k8s.io/v1", &[
        cluster::<flowcontrol::FlowSchemas>("FlowSchema", "flowschemas").with(&[STATUS]),
        cluster::<flowcontrol::PriorityLevels>("PriorityLevelConfiguration", "prioritylevelconfigurations").with(&[STATUS]),
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_becomes_a_resource() {
        let resources = resources_of(Gates::default(), &RuntimeConfig::default()).unwrap();
        let own: usize = GROUPS.iter().map(|(_, entries)| entries.len()).sum();
        assert_eq!(resources.len(), own + EARLIER.iter().map(|version| version.kinds.len()).sum::<usize>());
        for resource in resources {
            assert!(
                resource.subresources.is_sorted_by_key(|subresource| subresource.name),
                "{}",
                resource.kind
            );
        }
    }
}
