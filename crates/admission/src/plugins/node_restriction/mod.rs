//! Limits what a kubelet writes to its own Node and what is bound to it.
//!
//! The Node authorizer has let the request through by its path. This looks at the objects.

mod node;
mod pod;
mod token;

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Authorizer, node_name};
use keelson_kinds::Gate;
use keelson_object::Value;
use keelson_registry::{Attempt, Lookup, Operation};
use keelson_types::certificates::v1::CertificateSigningRequest;
use keelson_types::core::v1::PersistentVolumeClaimMut;
use keelson_types::resource::v1::ResourceSlice;
use keelson_types::view::{Editor, View};

use super::certificates::requested_user;
use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid, require, target};

struct NodeRestriction {
    pods: Lookup,
    nodes: Lookup,
    claims: Lookup,
    volumes: Lookup,
    drivers: Lookup,
    authorizer: Arc<Authorizer>,
    restricts_audiences: bool,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(NodeRestriction {
        pods: setup.lookup("", "pods"),
        nodes: setup.lookup("", "nodes"),
        claims: setup.lookup("", "persistentvolumeclaims"),
        volumes: setup.lookup("", "persistentvolumes"),
        drivers: setup.lookup("storage.k8s.io", "csidrivers"),
        authorizer: setup.authorizer.clone(),
        restricts_audiences: setup.objects.gates().is_on(Gate::ServiceAccountNodeAudienceRestriction),
    })
}

#[async_trait]
impl Plugin for NodeRestriction {
    /// It changes nothing, but must judge the kubelet's own request, before others have added to it.
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && node_name(&attempt.request.user).is_some()
    }

    async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Verdict {
        use Operation::{Create, Delete, Update};
        let (request, object) = (attempt.request, &*object);
        let node = node_name(&request.user).unwrap_or_default();
        require!(!node.is_empty(), "could not determine node from user {:?}", request.user.name);
        let old = attempt.old.unwrap_or(&Value::Null);

        match (target(attempt), attempt.operation) {
            (("", "pods", ""), Create) => self.check_mirror_pod(node, object),
            (("", "pods", ""), Delete) => pod::check_bound(node, old),
            (("", "pods", "status"), Update) => pod::check_status(node, object, old),
            (("", "pods", "eviction"), Create) => {
                pod::check_bound(node, &self.pods.require(&request.namespace, attempt.name)?.to_value())
            }
            (("", "pods", _), _) => {
                Err(forbid("a node may only create, delete, evict or report the status of a pod"))
            }
            (("", "nodes", _), _) => node::check(node, attempt, object),
            (("", "persistentvolumeclaims", "status"), Update) => check_claim_status(object, old),
            (("", "persistentvolumeclaims", _), _) => Err(forbid("a node may only update a claim's status")),
            (("", "serviceaccounts", "token"), Create) => {
                self.check_token_request(node, request, object).await
            }
            (("coordination.k8s.io", "leases", _), _) => {
                require!(request.namespace == "kube-node-lease", "a node's lease is in kube-node-lease");
                check_named_after(node, attempt)
            }
            (("storage.k8s.io", "csinodes", _), _) => check_named_after(node, attempt),
            (("resource.k8s.io", "resourceslices", _), Create) => check_slice(node, object),
            (("resource.k8s.io", "resourceslices", _), Delete) => check_slice(node, old),
            (("certificates.k8s.io", "certificatesigningrequests", _), Create) => {
                check_signing_request(node, object)
            }
            _ => Ok(()),
        }
    }
}

fn check_named_after(node: &str, attempt: &Attempt<'_>) -> Verdict {
    require!(attempt.name == node, "node {node:?} can only write the object that is named after it");
    Ok(())
}

fn check_slice(node: &str, slice: &Value) -> Verdict {
    require!(ResourceSlice::new(slice).spec().node_name() == node, "spec.nodeName must be {node:?}");
    Ok(())
}

/// A kubelet reports on the resizing of a volume, and on nothing else about a claim.
fn check_claim_status(claim: &Value, old: &Value) -> Verdict {
    let the_rest = |claim: &Value| {
        let mut rest = claim.clone();
        let claim = PersistentVolumeClaimMut::new(&mut rest);
        claim.metadata().ensure().resource_version().clear();
        claim.metadata().ensure().managed_fields().clear();
        let status = claim.status().ensure();
        status.capacity().clear();
        status.conditions().clear();
        status.allocated_resources().clear();
        status.allocated_resource_statuses().clear();
        rest
    };
    require!(
        the_rest(claim) == the_rest(old),
        "a node may only update a claim's capacity, conditions and allocations"
    );
    Ok(())
}

fn check_signing_request(node: &str, request: &Value) -> Verdict {
    let spec = CertificateSigningRequest::new(request).spec();
    if matches!(
        spec.signer_name().get(),
        "kubernetes.io/kubelet-serving" | "kubernetes.io/kube-apiserver-client-kubelet"
    ) {
        let name = requested_user(spec)?.name;
        require!(
            name.strip_prefix("system:node:") == Some(node),
            "the request's common name must be system:node:{node}"
        );
    }
    Ok(())
}
