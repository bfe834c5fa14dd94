//! Limits a kubelet to its own Node and to what the Pods on that Node need.
//!
//! What a kubelet may create or change depends on the body, which the NodeRestriction plugin checks.

mod relations;

use keelson_kinds::{Gate, Gates};
use keelson_object::selector::{FieldRequirement, FieldSelector};
use keelson_registry::Objects;

use self::relations::{Related, Relations};
use super::rbac::{Rule, Rules, default_role};
use super::{Access, Decision, ResourceAccess, Target};
use crate::identity::node_name;

pub(super) struct NodeAuthorizer {
    relations: Relations,
    /// For the resources that have no rule here. Editing the stored role does not change them.
    general: Rules,
    gates: Gates,
}

/// Why access is not allowed. It is empty where this authorizer has nothing to say.
type Refusal = &'static str;

impl NodeAuthorizer {
    pub(super) fn observe(objects: &Objects) -> Self {
        let general =
            default_role("system:node", objects.gates()).as_ref().map(Rule::of_role).unwrap_or_default();
        Self { relations: Relations::observe(objects), general, gates: *objects.gates() }
    }

    pub(super) fn decide(&self, access: &Access<'_>) -> Decision {
        let outcome = self.check(access);
        let node = node_name(access.user).unwrap_or_default();
        Decision::new(outcome.is_ok(), outcome.err().unwrap_or_default().replace("$node", node))
    }

    pub(super) fn check(&self, access: &Access<'_>) -> Result<(), Refusal> {
        let node = node_name(access.user).ok_or("")?;
        require(!node.is_empty(), "the user names no node")?;
        let Target::Resource(target) = access.target else { return Err("") };
        let related = |kind| {
            require(!target.name.is_empty(), "a node must ask for one object by name")?;
            let found = self.relations.exists(node, kind, target.namespace, target.name);
            require(found, "no relationship found between node '$node' and this object")
        };
        let own =
            || require(target.name == node, "node '$node' can only access the object that is named after it");
        let selected =
            || require(selects_node(&target, node), "node '$node' must select by its spec.nodeName");

        let in_general = || require(self.general.iter().any(|rule| rule.allows(access)), "");
        let needs_selectors = self.gates.is_on(Gate::AuthorizeNodeWithSelectors);
        let reads_accounts = self.gates.is_on(Gate::KubeletServiceAccountTokenForCredentialProviders);

        match ((target.group, target.resource), target.subresource, access.verb) {
            (NODES | PODS, ..) if !needs_selectors => in_general(),
            (SLICES, "", "list" | "watch" | "deletecollection") if !needs_selectors => Ok(()),

            (SECRETS, "", "get" | "list" | "watch") => related(Related::Secret),
            (CONFIG_MAPS, "", "get" | "list" | "watch") => related(Related::ConfigMap),
            (CLAIMS, "", "get") | (CLAIMS, "status", "update" | "patch") => related(Related::VolumeClaim),
            (VOLUMES, "", "get") => related(Related::Volume),
            (ATTACHMENTS, "", "get") => related(Related::VolumeAttachment),
            (RESOURCE_CLAIMS, "", "get") => related(Related::ResourceClaim),
            (ACCOUNTS, "", "get") if reads_accounts => related(Related::ServiceAccount),
            (ACCOUNTS, "token", "create") => related(Related::ServiceAccount),

            (NODES, "", "create") | (NODES, "" | "status", "update" | "patch") => Ok(()),
            (NODES, "", "get" | "list" | "watch") => own(),

            (PODS, "", "create" | "delete") | (PODS, "status", "update" | "patch") => Ok(()),
            (PODS, "eviction", "create") => Ok(()),
            (PODS, "", "get") => related(Related::Pod),
            (PODS, "", "list" | "watch") if target.name.is_empty() => selected(),
            (PODS, "", "list" | "watch") => selected().or_else(|_| related(Related::Pod)),

            (LEASES, ..) if target.namespace != "kube-node-lease" => {
                Err("a node's lease is in kube-node-lease")
            }
            (LEASES | CSI_NODES | SLICES, "", "create") => Ok(()),
            (LEASES | CSI_NODES, "", "get" | "update" | "patch" | "delete") => own(),
            (SLICES, "", "get" | "update" | "patch" | "delete") => related(Related::ResourceSlice),
            (SLICES, "", "list" | "watch" | "deletecollection") => selected(),

            (NODES | PODS, ..) => Err(""),
            (resource, ..) if RESTRICTED.contains(&resource) => {
                Err("no node may do this to a resource of this type")
            }
            _ => in_general(),
        }
    }
}

type GroupResource = (&'static str, &'static str);

const ACCOUNTS: GroupResource = ("", "serviceaccounts");
const ATTACHMENTS: GroupResource = ("storage.k8s.io", "volumeattachments");
const CLAIMS: GroupResource = ("", "persistentvolumeclaims");
const CONFIG_MAPS: GroupResource = ("", "configmaps");
const CSI_NODES: GroupResource = ("storage.k8s.io", "csinodes");
const LEASES: GroupResource = ("coordination.k8s.io", "leases");
const NODES: GroupResource = ("", "nodes");
const PODS: GroupResource = ("", "pods");
const RESOURCE_CLAIMS: GroupResource = ("resource.k8s.io", "resourceclaims");
const SECRETS: GroupResource = ("", "secrets");
const SLICES: GroupResource = ("resource.k8s.io", "resourceslices");
const VOLUMES: GroupResource = ("", "persistentvolumes");

/// The `system:node` role is broader on these, and must not be consulted.
const RESTRICTED: [GroupResource; 10] = [
    ACCOUNTS,
    ATTACHMENTS,
    CLAIMS,
    CONFIG_MAPS,
    CSI_NODES,
    LEASES,
    RESOURCE_CLAIMS,
    SECRETS,
    SLICES,
    VOLUMES,
];

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(refusal)
}

fn selects_node(target: &ResourceAccess<'_>, node: &str) -> bool {
    let selects = |term: &FieldRequirement| term.field == "spec.nodeName" && term.equal && term.value == node;
    FieldSelector::parse(target.field_selector).is_ok_and(|fields| fields.requirements().iter().any(selects))
}
