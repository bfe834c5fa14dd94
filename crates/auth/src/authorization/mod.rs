//! Decides whether a user may do something, by asking each configured mode in turn.

mod access;
mod impersonation;
mod node;
pub(crate) mod rbac;

use std::str::FromStr;

use async_trait::async_trait;
use keelson_object::Status;
use keelson_registry::{CreateAuthorizer, Objects, Request, UserInfo};

pub use self::access::{Access, ResourceAccess, Target};
use self::node::NodeAuthorizer;
pub use self::rbac::bootstrap_policy;
use self::rbac::{Rbac, Resolution, Rule};
use crate::ConfigError;
use crate::identity::{MASTERS, node_name};

/// One entry of `--authorization-mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Node,
    Rbac,
    AlwaysAllow,
    AlwaysDeny,
}

impl FromStr for Mode {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let refuse = |problem| {
            let remedy = "choose among Node, RBAC, AlwaysAllow and AlwaysDeny";
            Err(ConfigError::new("authorization-mode", format_args!("{name:?} {problem}"), remedy))
        };
        match name {
            "Node" => Ok(Self::Node),
            "RBAC" => Ok(Self::Rbac),
            "AlwaysAllow" => Ok(Self::AlwaysAllow),
            "AlwaysDeny" => Ok(Self::AlwaysDeny),
            "ABAC" | "Webhook" => refuse("is not supported yet"),
            _ => refuse("is not a mode"),
        }
    }
}

pub struct Authorizer {
    modes: Vec<Mode>,
    /// Kept whatever the modes are, because the escalation checks always apply.
    rbac: Rbac,
    node: NodeAuthorizer,
}

/// An answer with its explanation, as a review reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub allowed: bool,
    pub reason: String,
}

impl Authorizer {
    pub fn new(modes: &[Mode], objects: &Objects) -> Self {
        Self { modes: modes.to_vec(), rbac: Rbac::observe(objects), node: NodeAuthorizer::observe(objects) }
    }

    /// Fails with a 403 unless the access is allowed.
    pub async fn authorize(&self, access: &Access<'_>) -> Result<(), Status> {
        if self.allows(access).await {
            return Ok(());
        }
        match self.decide(access).await {
            Decision { allowed: true, .. } => Ok(()),
            Decision { reason, .. } => Err(access.forbidden(&reason)),
        }
    }

    /// The answer alone, which RBAC finds without allocating.
    pub async fn allows(&self, access: &Access<'_>) -> bool {
        access.user.in_group(MASTERS)
            || self.modes.iter().any(|mode| match mode {
                Mode::Node => self.node.check(access).is_ok(),
                Mode::Rbac => self.rbac.allows(access),
                Mode::AlwaysAllow => true,
                Mode::AlwaysDeny => false,
            })
    }

    pub async fn decide(&self, access: &Access<'_>) -> Decision {
        if access.user.in_group(MASTERS) {
            return Decision { allowed: true, reason: String::new() };
        }
        let mut reasons = Vec::new();
        for mode in &self.modes {
            let decision = match mode {
                Mode::Node => self.node.decide(access),
                Mode::Rbac => self.rbac.decide(access),
                Mode::AlwaysAllow => Decision { allowed: true, reason: String::new() },
                Mode::AlwaysDeny => Decision { allowed: false, reason: "Everything is forbidden.".into() },
            };
            if decision.allowed {
                return decision;
            }
            reasons.extend(Some(decision.reason).filter(|reason| !reason.is_empty()));
        }
        Decision { allowed: false, reason: reasons.join("\n") }
    }

    /// All that a user may do in a namespace, as far as the modes can list it.
    pub(crate) fn rules(&self, user: &UserInfo, namespace: &str) -> Resolution {
        let mut all = Resolution::default();
        for mode in &self.modes {
            match mode {
                Mode::Node if node_name(user).is_some() => {
                    all.incomplete = true;
                    all.errors.push("node authorizer does not support user rule resolution".into());
                }
                Mode::Rbac => self.rbac.resolve(user, namespace, &mut all),
                Mode::AlwaysAllow => all.roles.push(Rule::everything()),
                Mode::Node | Mode::AlwaysDeny => {}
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
            field_selector: "",
        };
        self.authorize(&Access::resource(&request.user, "create", target)).await
    }
}
