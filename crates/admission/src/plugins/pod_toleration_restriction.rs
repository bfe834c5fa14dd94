//! Gives a namespace's Pods its default tolerations, and limits those that they may have.

use async_trait::async_trait;
use keelson_config::Setting;
use keelson_kinds::footprint::qos_class;
use keelson_object::{Value, json, normalize, value};
use keelson_registry::{Attempt, Lookup, Operation};
use keelson_types::core::v1::{Pod, TOLERATION};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

use crate::plugin::{Phase, Plugin, Refusal, Setup, Verdict, fail, writes};
use crate::tolerations::{self, Tolerations};

const TYPES: [(&str, &str); 1] = [("podtolerationrestriction.admission.k8s.io/v1alpha1", "Configuration")];

/// A namespace's annotations replace these lists. An empty `allowed` allows all.
struct TolerationRestriction {
    default: Vec<Value>,
    allowed: Vec<Value>,
    namespaces: Lookup,
}

pub(super) fn build(setup: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
    let [default, allowed] = settings.lenient().document(&TYPES, ["default", "whitelist"])?.map(|list| {
        let tolerations = read(list.value()).ok_or_else(|| list.error("must be a list of tolerations"))?;
        match keelson_kinds::check_tolerations(&tolerations.clone().into()).first() {
            Some(error) => Err(list.error(format_args!("is not valid: {error}"))),
            None => Ok(tolerations),
        }
    });
    Ok(Box::new(TolerationRestriction {
        default: default?,
        allowed: allowed?,
        namespaces: setup.lookup("", "namespaces"),
    }))
}

#[async_trait]
impl Plugin for TolerationRestriction {
    fn handles(&self, _: Phase, attempt: &Attempt<'_>) -> bool {
        writes(attempt, "", "pods")
    }

    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        let mut more = Vec::new();
        if attempt.operation == Operation::Create {
            let annotated = self.annotated(attempt, "scheduler.alpha.kubernetes.io/defaultTolerations")?;
            more = annotated.unwrap_or_else(|| self.default.clone());
        }
        if qos_class(Pod::new(pod).spec()) != "BestEffort" {
            more.push(value!({"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}));
        }
        if !more.is_empty() {
            tolerations::merge_into(pod, &more);
        }
        self.validate(attempt, pod).await
    }

    async fn validate(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        let own = Pod::new(pod).spec().tolerations().items();
        if own.is_empty() {
            return Ok(());
        }
        let annotated = self.annotated(attempt, "scheduler.alpha.kubernetes.io/tolerationsWhitelist")?;
        let (allowed, whose) =
            annotated.as_ref().map_or((&self.allowed, "cluster"), |allowed| (allowed, "namespace"));
        let index = Tolerations::new(allowed);
        match own.iter().find(|toleration| !allowed.is_empty() && !index.cover(toleration)) {
            Some(toleration) => {
                Err(fail(format!("the toleration {toleration} is not in the {whose}'s whitelist")))
            }
            None => Ok(()),
        }
    }
}

impl TolerationRestriction {
    fn annotated(&self, attempt: &Attempt<'_>, key: &str) -> Result<Option<Vec<Value>>, Refusal> {
        let namespace = self.namespaces.require("", &attempt.request.namespace)?.metadata();
        let Some(text) = ObjectMeta::new(&namespace).annotations().get(key) else { return Ok(None) };
        let list = if text.is_empty() { Some(Value::Null) } else { json::parse(text.as_bytes()).ok() };
        let malformed =
            || fail(format!("the namespace's annotation {key} must be a JSON list of tolerations"));
        list.as_ref().and_then(read).map(Some).ok_or_else(malformed)
    }
}

fn read(list: &Value) -> Option<Vec<Value>> {
    let items = if list.is_null() { &[] } else { list.as_list()? };
    items.iter().cloned().map(|mut item| normalize(&mut item, &TOLERATION).ok().map(|_| item)).collect()
}
