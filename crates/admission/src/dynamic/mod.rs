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

/// A JSON object with its members in the given order, for an annotation that is searched as text.
fn ordered_json<'a>(members: impl IntoIterator<Item = (&'a str, keelson_object::Value)>) -> String {
    let member = |(name, value)| format!("\"{name}\":{}", keelson_object::json::to_string(&value));
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}
