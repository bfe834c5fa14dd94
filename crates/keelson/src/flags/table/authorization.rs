//! The flags for deciding who may do what.

use keelson_auth::{Mode, ReviewVersion};

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, duration, path};

pub(super) const FLAGS: &[Flag] = flags! {
    "authorization-mode" "LIST",
        "The authorizers to ask, among Node, RBAC, ABAC, Webhook, AlwaysAllow and AlwaysDeny. If unset, Node,RBAC.",
        |o, text| add_modes(text, &mut o.config.authorization.modes)?;
    "authorization-config" "FILE", "An AuthorizationConfiguration, in place of --authorization-mode and the webhook's flags.",
        |o, text| o.config.authorization.config_file = path(text);
    "authorization-policy-file" "FILE", "The policies of ABAC, one on each line, in JSON.",
        |o, text| o.config.authorization.policy_file = path(text);
    "authorization-webhook-config-file" "FILE", "A kubeconfig file for the mode Webhook.",
        |o, text| o.config.authorization.webhook.config_file = path(text);
    "authorization-webhook-version" "VERSION" = "v1beta1", "The version of SubjectAccessReview that the webhook gets: v1 or v1beta1.",
        |o, text| o.config.authorization.webhook.version = choice(text, &ReviewVersion::ALL)?;
    "authorization-webhook-cache-authorized-ttl" "DURATION" = "5m0s", "How long the webhook's yes is remembered.",
        |o, text| o.config.authorization.webhook.authorized_ttl = duration(text)?;
    "authorization-webhook-cache-unauthorized-ttl" "DURATION" = "30s", "How long the webhook's no is remembered.",
        |o, text| o.config.authorization.webhook.unauthorized_ttl = duration(text)?;
};

fn add_modes(text: &str, modes: &mut Vec<Mode>) -> Result<(), String> {
    for name in text.split(',') {
        let mode = choice(name, &Mode::ALL)?;
        if modes.contains(&mode) {
            return Err(format!("name {name} only once"));
        }
        modes.push(mode);
    }
    Ok(())
}
