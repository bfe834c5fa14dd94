//! The admission that a cluster's own objects configure: webhooks and policies.

mod configurations;
mod matching;
mod subject;
mod webhook;

pub(crate) use webhook::{MutatingWebhooks, ValidatingWebhooks};

const GROUP: &str = "admissionregistration.k8s.io";
