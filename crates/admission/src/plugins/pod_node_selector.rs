//! Keeps a namespace's Pods on its nodes, and limits the node selectors that they may have.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use keelson_config::Setting;
use keelson_object::{Str, Value, names};
use keelson_registry::{Attempt, Lookup};
use keelson_types::core::v1::Pod;
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

use super::runtime_class::select_nodes;
use crate::plugin::{Phase, Plugin, Setup, Verdict, creates, fail, require};

const ANNOTATION: &str = "scheduler.alpha.kubernetes.io/node-selector";

type Labels = BTreeMap<Str, Str>;

struct PodNodeSelector {
    /// For a namespace without the annotation.
    default: Labels,
    /// By namespace. If there are any, a selector may have no others.
    allowed: HashMap<Str, Labels>,
    namespaces: Lookup,
}

pub(super) fn build(setup: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
    let mut allowed = HashMap::new();
    for (namespace, selector) in settings.lenient().member("podNodeSelectorPluginConfig").entries()? {
        allowed.insert(Str::from(namespace), parse(selector.text()?).map_err(|rule| selector.error(rule))?);
    }
    let default = allowed.remove("clusterDefaultNodeSelector").unwrap_or_default();
    Ok(Box::new(PodNodeSelector { default, allowed, namespaces: setup.lookup("", "namespaces") }))
}

#[async_trait]
impl Plugin for PodNodeSelector {
    fn handles(&self, _: Phase, attempt: &Attempt<'_>) -> bool {
        creates(attempt, "", "pods")
    }

    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        self.add_required(attempt, pod)?;
        self.check_allowed(attempt, pod)
    }

    /// A later plugin may have changed the selector.
    async fn validate(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        self.add_required(attempt, &mut pod.clone())?;
        self.check_allowed(attempt, pod)
    }
}

impl PodNodeSelector {
    fn add_required(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        let namespace = self.namespaces.require("", &attempt.request.namespace)?.metadata();
        let annotated = ObjectMeta::new(&namespace).annotations().get(ANNOTATION).map(parse).transpose();
        let annotated =
            annotated.map_err(|rule| fail(format_args!("the namespace's annotation {ANNOTATION} {rule}")))?;
        let required = annotated.as_ref().unwrap_or(&self.default).iter();
        select_nodes(pod, required.map(|(key, value)| (key.as_str(), value.as_str())), "its namespace")
    }

    fn check_allowed(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        if let Some(allowed) =
            self.allowed.get(&attempt.request.namespace).filter(|allowed| !allowed.is_empty())
        {
            for (key, value) in Pod::new(pod).spec().node_selector().strings() {
                require!(
                    allowed.get(key).is_some_and(|allowed| allowed == value),
                    "spec.nodeSelector has {key}={value}, which is not allowed in its namespace"
                );
            }
        }
        Ok(())
    }
}

fn parse(selector: &str) -> Result<Labels, &'static str> {
    let label = |pair: &str| {
        let (key, value) = pair.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
        names::qualified_name(key).and(names::label_value(value)).ok().map(|()| (key.into(), value.into()))
    };
    let labels: Option<_> = selector.split(',').filter(|_| !selector.is_empty()).map(label).collect();
    labels.ok_or("must be labels such as key=value,key=value")
}
