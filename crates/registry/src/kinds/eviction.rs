//! Eviction: deleting a Pod only if its PodDisruptionBudget can spare it.

use jiff::Timestamp;
use keelson_kinds::Gate;
use keelson_object::selector::LabelSelector;
use keelson_object::{Cause, Qualified, Reason, Status, Value, time, value};
use keelson_store::{Filter, Write};
use keelson_types::core::v1::Pod;
use keelson_types::policy::v1::{Eviction, PodDisruptionBudget, PodDisruptionBudgetMut};
use keelson_types::view::{Editor, View};

use crate::delete::Admit;
use crate::objects::half_done;
use crate::write::Draft;
use crate::{Condition, DeleteOptions, Preconditions, Registry, Request, Stored, metadata};

/// Evictions that the disruption controller has yet to confirm. More mean that it is not running.
const MAX_DISRUPTED_PODS: usize = 2000;

pub(super) async fn evict(
    registry: &Registry,
    request: &Request,
    body: &Value,
    dry_run: bool,
) -> Result<(), Status> {
    let mut options =
        DeleteOptions::from_body(Eviction::new(body).delete_options().value().unwrap_or(&Value::Null))?;
    options.dry_run |= dry_run;
    // No swap would show that a budget which another server has just made was overlooked.
    let objects = registry.objects();
    objects.catch_up_for(objects.catalog().require("policy", "poddisruptionbudgets")?).await?;
    let (registry, request) = (registry.clone(), request.clone());
    // Once the budget is spent the Pod must go, even if the client hangs up.
    let eviction = async move {
        options.preconditions = announce(&registry, &request, &options).await?;
        registry.delete_one(&request, &options, Admit::No).await.map(drop).map_err(half_done)
    };
    tokio::spawn(eviction).await.map_err(Status::internal)?
}

/// Marks the Pod as a disruption's target and charges its budget, in one commit. It gives the
/// preconditions under which that Pod, and no successor of the same name, is then deleted.
async fn announce(
    registry: &Registry,
    request: &Request,
    options: &DeleteOptions,
) -> Result<Preconditions, Status> {
    loop {
        let stored = registry.current(request).await?.ok_or_else(|| request.not_found())?;
        let mut pod = stored.to_value();
        let claims = charge_budget(registry, Pod::new(&pod)).await?;
        options.preconditions.check(metadata(&pod), request.resource.qualified_kind(), &request.name)?;
        let same_pod = Preconditions { resource_version: None, ..Preconditions::of(metadata(&pod)) };
        if registry.objects().gates().is_on(Gate::PodDisruptionConditions) {
            Condition::new("DisruptionTarget", true, "EvictionByEvictionAPI", "Eviction API: evicting")
                .set_on(&mut pod);
        }
        let draft = Draft { claims: claims.into_iter().collect(), ..Draft::revising(&stored, pod)? };
        if registry.commit(request, draft, options.dry_run).await?.is_some() {
            return Ok(same_pod);
        }
    }
}

/// The write that spends one disruption, unless this Pod's eviction is free.
async fn charge_budget(registry: &Registry, pod: Pod<'_>) -> Result<Option<Write>, Status> {
    let not_serving = matches!(pod.status().phase().get(), "Succeeded" | "Failed" | "Pending");
    if not_serving || pod.metadata().deletion_timestamp().is_set() {
        return Ok(None);
    }
    let Some((stored, mut object)) = budget_of(registry, pod)? else { return Ok(None) };
    let budget = PodDisruptionBudget::new(&object);
    let (name, status) = (stored.name(), budget.status());
    let (healthy, desired) = (status.current_healthy().get(), status.desired_healthy().get());
    let ready = pod
        .status()
        .conditions()
        .iter()
        .any(|condition| condition.r#type() == "Ready" && condition.status() == "True");
    if !ready
        && (budget.spec().unhealthy_pod_eviction_policy() == "AlwaysAllow"
            || (desired > 0 && healthy >= desired))
    {
        return Ok(None);
    }

    let allowed = status.disruptions_allowed().get();
    if status.observed_generation().get() < budget.metadata().generation().get() {
        return Err(refusal(name, "is still being processed by the server.").with_retry_after(10));
    }
    if status.disrupted_pods().len() > MAX_DISRUPTED_PODS {
        let why = "too many evictions have not been confirmed by the disruption controller";
        return Err(Status::forbidden(Qualified::new("policy", "poddisruptionbudget"), name, why));
    }
    if allowed <= 0 {
        return Err(refusal(name, &format!("needs {desired} healthy pods and has {healthy} currently")));
    }

    let now = time::format(Timestamp::now());
    let exhausted = (allowed == 1).then(|| {
        value!({
            "type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods",
            "observedGeneration": status.observed_generation().get(), "lastTransitionTime": &now,
        })
    });
    let status = PodDisruptionBudgetMut::new(&mut object).status().ensure();
    status.disruptions_allowed().set(allowed - 1);
    status.disrupted_pods().insert(pod.metadata().name().get(), now);
    if let Some(condition) = exhausted {
        status.conditions().retain(|condition| condition.r#type() != "DisruptionAllowed");
        status.conditions().push(condition);
    }
    registry.status_revision_of(&stored, object).await.map(Some)
}

fn budget_of(registry: &Registry, pod: Pod<'_>) -> Result<Option<(Stored, Value)>, Status> {
    let objects = registry.objects();
    let budgets = objects.catalog().require("policy", "poddisruptionbudgets")?;
    objects.check_readable(budgets, pod.metadata().namespace().get(), "")?;
    let selects_pod = |budget: &Value| {
        let selector =
            PodDisruptionBudget::new(budget).spec().selector().value().map(LabelSelector::from_value);
        selector
            .and_then(Result::ok)
            .is_some_and(|selector| selector.matches(|key| pod.metadata().labels().get(key)))
    };
    let all = objects.list(budgets, Filter::in_namespace(pod.metadata().namespace().get()));
    let mut matching =
        all.map(|stored| (stored.clone(), stored.to_value())).filter(|(_, budget)| selects_pod(budget));
    match (matching.next(), matching.next()) {
        (only, None) => Ok(only),
        _ => Err(Status::new(
            Reason::Unknown,
            "This pod has more than one PodDisruptionBudget, and an eviction can charge only one.",
        )),
    }
}

fn refusal(budget: &str, why: &str) -> Status {
    let message = format!("The disruption budget {budget} {why}");
    Status::new(Reason::TooManyRequests, "Cannot evict pod as it would violate the pod's disruption budget.")
        .with_causes([Cause { reason: "DisruptionBudget".into(), message, ..Cause::default() }])
}
