//! The kinds of `admissionregistration.k8s.io`, which add webhooks and policies to admission.

mod binding;
mod expression;
mod matching;
mod mutating_policy;
mod policy;
mod webhook;

pub(crate) use binding::PolicyBindings;
pub use expression::{AdmissionCompiler, Purpose};
pub(crate) use mutating_policy::{MutatingPolicies, MutatingPolicyBindings};
pub(crate) use policy::Policies;
pub(crate) use webhook::{MutatingWebhooks, ValidatingWebhooks};
