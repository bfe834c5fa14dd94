//! The kinds of `admissionregistration.k8s.io`, which add webhooks and policies to admission.

mod binding;
mod matching;
mod policy;
mod webhook;

pub(crate) use binding::PolicyBindings;
pub(crate) use policy::Policies;
pub(crate) use webhook::{MutatingWebhooks, ValidatingWebhooks};
