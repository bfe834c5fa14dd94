//! The admission that a cluster's own objects configure: webhooks and policies.

mod configurations;
mod evaluation;
mod matching;
mod policy;
mod subject;
mod webhook;

pub(crate) use policy::Policies;
pub(crate) use webhook::{MutatingWebhooks, ValidatingWebhooks};

const GROUP: &str = "admissionregistration.k8s.io";
