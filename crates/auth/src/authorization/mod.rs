//! Decides whether a user may do something, by asking each configured mode in turn.

mod abac;
mod access;
mod chain;
mod impersonation;
mod node;
pub(crate) mod rbac;
mod verdict;
mod webhook;

use async_trait::async_trait;
use keelson_config::{Live, Reloader};
use keelson_kinds::Gate;
use keelson_object::Status;
use keelson_registry::{CreateAuthorizer, Objects, Request, UserInfo};

pub use self::access::{Access, ResourceAccess, Target};
pub use self::chain::{AccessWebhookConfig, AuthorizationConfig, Mode};
use self::chain::{Chain, Step};
pub use self::impersonation::with_implied_groups;
use self::node::NodeAuthorizer;
pub use self::rbac::{
    Grant, Miss, RbacObject, bootstrap_policy, role_allows, smallest_rule, uncovered_rules,
};
use self::rbac::{Rbac, Resolution, Rule};
pub use self::verdict::Judge;
use crate::ConfigError;
use crate::config::require_gate;
use crate::identity::{MASTERS, node_name};

pub struct Authorizer {
    chain: Live<Chain>,
    /// Kept whatever the modes are, because the escalation checks always apply.
    rbac: Rbac,
    node: NodeAuthorizer,
    pub(crate) webhooks_see_selectors: bool,
}

/// An answer with its explanation, as a review reports it. The default is no opinion.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub allowed: bool,
    /// Refused outright: no later authorizer was asked.
    pub denied: bool,
    pub reason: String,
    /// Why a webhook could not say. Empty if none failed.
    pub error: String,
}

impl Decision {
    fn new(allowed: bool, reason: impl Into<String>) -> Self {
        Self { allowed, reason: reason.into(), ..Self::default() }
    }

    /// A refusal is a 403, or a 500 if an authorizer failed, so that clients try again.
    pub fn enforce(&self, access: &Access<'_>) -> Result<(), Status> {
        match self {
            Self { allowed: true, .. } => Ok(()),
            Self { error, .. } if !error.is_empty() => Err(Status::internal(error)),
            Self { reason, .. } => Err(access.forbidden(reason)),
        }
    }
}

impl Authorizer {
    pub fn new(
        config: &AuthorizationConfig,
        objects: &Objects,
        reloader: &Reloader,
    ) -> Result<Self, ConfigError> {
        if config.config_file.is_some() {
            require_gate(*objects.gates(), Gate::StructuredAuthorizationConfiguration, chain::FLAG)?;
        }
        Ok(Self {
            chain: Chain::follow(config, objects, reloader)?,
            rbac: Rbac::observe(objects),
            node: NodeAuthorizer::observe(objects),
            webhooks_see_selectors: objects.gates().is_on(Gate::AuthorizeWithSelectors),
        })
    }

    /// No reload changes this.
    pub fn has_rbac(&self) -> bool {
        self.chain.get().built_in.contains(&Mode::Rbac)
    }

    /// Fails unless the access is allowed.
    pub async fn authorize(&self, access: &Access<'_>) -> Result<(), Status> {
        match self.allows_from_memory(access) {
            Some(true) => Ok(()),
            _ => self.decide(access).await.enforce(access),
        }
    }

    pub async fn allows(&self, access: &Access<'_>) -> bool {
        match self.allows_from_memory(access) {
            Some(allowed) => allowed,
            None => self.decide(access).await.allowed,
        }
    }

    /// The answer alone, which RBAC finds without allocating. `None` if it is a webhook's turn.
    fn allows_from_memory(&self, access: &Access<'_>) -> Option<bool> {
        if access.user.in_group(MASTERS) {
            return Some(true);
        }
        for step in &self.chain.get().steps {
            let allows = match step {
                Step::Node => self.node.check(access).is_ok(),
                Step::Rbac => self.rbac.allows(access),
                Step::Abac(policies) => policies.allows(access),
                Step::Webhook(_) => return None,
                Step::AlwaysAllow => true,
                Step::AlwaysDeny => false,
            };
            if allows {
                return Some(true);
            }
        }
        Some(false)
    }

    pub async fn decide(&self, access: &Access<'_>) -> Decision {
        self.consult(access, |_, _| {}).await
    }

    /// Shows `note` the answer of each authorizer that is asked.
    async fn consult(&self, access: &Access<'_>, mut note: impl FnMut(&Step, &Decision)) -> Decision {
        if access.user.in_group(MASTERS) {
            return Decision::new(true, "");
        }
        let (mut reasons, mut errors) = (Vec::new(), Vec::new());
        for step in &self.chain.current().steps {
            let decision = match step {
                Step::Node => self.node.decide(access),
                Step::Rbac => self.rbac.decide(access),
                Step::Abac(policies) if policies.allows(access) => Decision::new(true, ""),
                Step::Abac(_) => Decision::new(false, "No policy matched."),
                // Boxed, or every request would carry room for a call to another server.
                Step::Webhook(webhook) => Box::pin(webhook.decide(&self.for_webhooks(access))).await,
                Step::AlwaysAllow => Decision::new(true, ""),
                Step::AlwaysDeny => Decision::new(false, "Everything is forbidden."),
            };
            note(step, &decision);
            if decision.allowed || decision.denied {
                return decision;
            }
            reasons.extend(Some(decision.reason).filter(|reason| !reason.is_empty()));
            errors.extend(Some(decision.error).filter(|error| !error.is_empty()));
        }
        Decision { error: errors.join(", "), ..Decision::new(false, reasons.join("\n")) }
    }

    fn for_webhooks<'a>(&self, access: &Access<'a>) -> Access<'a> {
        match access.target {
            Target::Resource(target) if !self.webhooks_see_selectors => {
                let target = ResourceAccess { field_selector: "", label_selector: "", ..target };
                Access::resource(access.user, access.verb, target)
            }
            _ => *access,
        }
    }

    /// All that a user may do in a namespace, as far as the modes can list it.
    pub(crate) fn rules(&self, user: &UserInfo, namespace: &str) -> Resolution {
        let mut all = Resolution::default();
        for step in &self.chain.get().steps {
            let mut cannot_list = |authorizer| {
                all.incomplete = true;
                all.errors.push(format!("{authorizer} authorizer does not support user rule resolution"));
            };
            match step {
                Step::Node if node_name(user).is_some() => cannot_list("node"),
                Step::Webhook(_) => cannot_list("webhook"),
                Step::Rbac => self.rbac.resolve(user, namespace, &mut all),
                Step::Abac(policies) => policies.resolve(user, namespace, &mut all),
                Step::AlwaysAllow => all.roles.push(Rule::everything()),
                Step::Node | Step::AlwaysDeny => {}
            }
        }
        all
    }
}

#[async_trait]
impl CreateAuthorizer for Authorizer {
    async fn authorize_create(&self, request: &Request) -> Result<(), Status> {
        let resource = &request.resource;
        let is_namespace = resource.group.is_empty() && resource.plural == "namespaces";
        let target = ResourceAccess {
            group: &resource.group,
            resource: &resource.plural,
            subresource: request.subresource,
            namespace: if is_namespace { &request.name } else { &request.namespace },
            name: &request.name,
            version: &resource.version,
            ..ResourceAccess::default()
        };
        self.authorize(&Access::resource(&request.user, "create", target)).await
    }
}
