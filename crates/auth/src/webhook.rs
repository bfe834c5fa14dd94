//! A server that reviews tokens or access.

use std::path::Path;
use std::time::Duration;

use keelson_client::Remote;
use keelson_config::{ConfigError, Files};
use keelson_object::{Str, Value, json, value};

pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// The version of the reviews that a webhook is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReviewVersion {
    V1,
    #[default]
    V1Beta1,
}

impl ReviewVersion {
    pub const ALL: [(&'static str, Self); 2] = [("v1", Self::V1), ("v1beta1", Self::V1Beta1)];
}

pub(crate) struct Reviewer {
    remote: Remote,
    pub(crate) version: ReviewVersion,
}

impl Reviewer {
    pub(crate) fn load(
        files: &mut Files,
        flag: &str,
        kubeconfig: &Path,
        version: ReviewVersion,
        timeout: Duration,
        egress: &keelson_client::Egress,
    ) -> Result<Self, ConfigError> {
        let remote = Remote::from_kubeconfig(files, kubeconfig);
        let remote = remote.map_err(|why| ConfigError::new(flag, why, "correct the kubeconfig file"))?;
        Ok(Self { remote: remote.with_timeout(timeout).via(egress), version })
    }

    /// The status in the answer.
    pub(crate) async fn review(
        &self,
        group: &str,
        kind: &str,
        spec: Value,
        status: Value,
    ) -> Result<Value, String> {
        let version = if self.version == ReviewVersion::V1 { "v1" } else { "v1beta1" };
        let review = value!({
            "apiVersion": format!("{group}/{version}"), "kind": kind,
            "metadata": keelson_object::Map::default(), "spec": spec, "status": status,
        });
        let answer = self.remote.review(json::to_vec(&review).into(), FIRST_BACKOFF).await;
        let (status, _) = answer.map_err(|why| format!("the {kind} webhook failed: {why}"))?;
        Ok(status)
    }
}

/// The string in an answer's field, or an empty one.
pub(crate) fn text(object: &Value, field: &str) -> Str {
    object.get(field).and_then(Value::as_str).unwrap_or_default().into()
}

pub(crate) fn is_true(object: &Value, field: &str) -> bool {
    object.get(field).and_then(Value::as_bool) == Some(true)
}

/// Leaves out the empty strings and lists that Go's JSON would, at any depth.
pub(crate) fn omit_empty(object: &mut Value) {
    if let Some(items) = object.as_list_mut() {
        items.make_mut().iter_mut().for_each(omit_empty);
    } else if let Some(fields) = object.as_map_mut() {
        fields.retain(|_, value| {
            omit_empty(value);
            value.as_str() != Some("") && !value.as_list().is_some_and(<[Value]>::is_empty)
        });
    }
}
