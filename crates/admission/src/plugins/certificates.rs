//! Who may approve and sign for a signer, and whom a client certificate may name.

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Access, Authorizer, ResourceAccess};
use keelson_object::Value;
use keelson_registry::{Attempt, UserInfo};
use keelson_types::certificates::v1::{CertificateSigningRequest, CertificateSigningRequestSpec};
use keelson_types::view::View;

use crate::plugin::{Phase, Plugin, Refusal, Rule, Setup, Verdict, creates, forbid, require, target};

const GROUP: &str = "certificates.k8s.io";
const REQUESTS: &str = "certificatesigningrequests";

/// Writing `subresource` takes the right to `verb` the request's signer.
struct SignerPermission {
    subresource: &'static str,
    verb: &'static str,
    authorizer: Arc<Authorizer>,
}

pub(super) fn approval(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(SignerPermission {
        subresource: "approval",
        verb: "approve",
        authorizer: setup.authorizer.clone(),
    })
}

pub(super) fn signing(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(SignerPermission { subresource: "status", verb: "sign", authorizer: setup.authorizer.clone() })
}

#[async_trait]
impl Plugin for SignerPermission {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && target(attempt) == (GROUP, REQUESTS, self.subresource)
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let [old, new] = [attempt.old.unwrap_or(object), object].map(CertificateSigningRequest::new);
        if self.subresource == "status" && new.status().same_as(&old.status()) {
            return Ok(());
        }
        let (signer, verb) = (old.spec().signer_name().get(), self.verb);
        let whole_domain = format!("{}/*", signer.split('/').next().unwrap_or_default());
        for name in [signer, &whole_domain] {
            let signers =
                ResourceAccess { group: GROUP, resource: "signers", name, ..ResourceAccess::default() };
            if self.authorizer.allows(&Access::resource(&attempt.request.user, verb, signers)).await {
                return Ok(());
            }
        }
        Err(forbid(format!("user not permitted to {verb} requests with signerName {signer:?}")))
    }
}

/// A certificate for `system:masters` is beyond RBAC, and cannot be revoked.
pub(super) const SUBJECT_RESTRICTION: Rule = Rule {
    concerns: |attempt| creates(attempt, GROUP, REQUESTS),
    check: |_, object| {
        let spec = CertificateSigningRequest::new(object).spec();
        let signer = spec.signer_name();
        require!(
            signer != "kubernetes.io/kube-apiserver-client"
                || !requested_user(spec)?.in_group("system:masters"),
            "the signer {signer} may not be asked for the group system:masters"
        );
        Ok(())
    },
};

pub(super) fn requested_user(spec: CertificateSigningRequestSpec<'_>) -> Result<UserInfo, Refusal> {
    keelson_auth::requested_user(&spec.request().decode())
        .ok_or_else(|| forbid("spec.request is not one certificate request in PEM"))
}
