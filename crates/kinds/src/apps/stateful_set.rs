//! StatefulSets.

use keelson_object::{Value, value};
use keelson_types::apps::v1::{
    PodManagementPolicyType, StatefulSet, StatefulSetMut, StatefulSetSpec, StatefulSetUpdateStrategy,
};
use keelson_types::core::v1::{PersistentVolumeClaimMut, PodTemplateSpec};
use keelson_types::view::{Editor, View};

use super::allows_none;
use crate::core::persistent_volume_claim::spec::{default_claim, validate_claim_spec, warn_claim_spec};
use crate::core::pod::template;
use crate::equivalence::same;
use crate::kind::{Kind, ViewOf};
use crate::table::{Printed, columns};
use crate::validation::{
    Errors, NameRule, Place, Seen, Warnings, at_most_100_percent, count_or_percent, dns_label, must,
    non_negative,
};
use crate::workload::{self, Workload};
use crate::{Context, Gate};

pub(crate) struct StatefulSets;

impl Kind for StatefulSets {
    type Object = StatefulSetMut;

    /// Its Pods' host names start with it.
    const NAME: NameRule = NameRule::LABEL;
    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &[
        "spec.replicas",
        "spec.template.spec.containers.image",
        "spec.template.spec.containers.name",
        "status.readyReplicas",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Ready", "The Pods that are ready, of those that are wanted.", |set| {
            format!("{}/{}", set.status().ready_replicas().get(), set.spec().replicas().get())
        }),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
    ];

    fn default(set: &mut StatefulSetMut) {
        let spec = set.spec().ensure();
        spec.replicas().or_default(1);
        spec.revision_history_limit().or_default(10);
        spec.pod_management_policy().or_default("OrderedReady");
        template::default(spec.template().ensure());

        let strategy = spec.update_strategy().ensure();
        if !strategy.r#type().is_set() {
            strategy.r#type().set("RollingUpdate");
            strategy.rolling_update().ensure();
        }
        if let Some(rolling) = strategy.rolling_update().get() {
            rolling.partition().or_default(0);
        }

        let retention = spec.persistent_volume_claim_retention_policy().ensure();
        retention.when_deleted().or_default("Retain");
        retention.when_scaled().or_default("Retain");
        for claim in spec.volume_claim_templates().each() {
            claim.api_version().set("v1");
            claim.kind().set("PersistentVolumeClaim");
            default_claim(claim);
        }
    }

    fn prepare(set: &mut StatefulSetMut, old: Option<StatefulSet<'_>>, context: &Context<'_>) {
        let spec = set.spec().ensure();
        template::prepare(spec.template().ensure(), Self::stored_template(old), context);
        let is_in_use =
            old.is_some_and(|old| old.spec().update_strategy().rolling_update().max_unavailable().is_set());
        if context.drops(Gate::MaxUnavailableStatefulSet, is_in_use)
            && let Some(rolling) = spec.update_strategy().ensure().rolling_update().get()
        {
            rolling.max_unavailable().clear();
        }
    }

    fn validate(
        set: StatefulSet<'_>,
        old: Option<StatefulSet<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let (spec, stored) = (set.spec(), Self::stored_template(old));
        let has_selector = validate_spec(spec, errors);
        let mut of_pods = if has_selector {
            Errors::of(|errors| validate_pods(set, stored, context, errors))
        } else {
            Vec::new()
        };
        match old {
            None => {
                errors.check_unless_blank(spec.service_name(), dns_label);
                for claim in spec.volume_claim_templates().iter() {
                    validate_claim_spec(claim.spec(), View::unset(), errors);
                }
            }
            Some(old) => {
                validate_identity_stays(spec, old.spec(), errors);
                // Templates went unchecked until 1.34, and a set that was stored with a bad one must stay writable.
                let was_invalid = || {
                    !Errors::of(|errors| {
                        validate_spec(old.spec(), errors);
                        validate_pods(old, stored, context, errors);
                    })
                    .is_empty()
                };
                if !of_pods.is_empty() && was_invalid() {
                    of_pods = Errors::of(|errors| {
                        template::validate_metadata(spec.template(), stored, context, errors)
                    });
                }
            }
        }
        errors.extend(of_pods);
    }

    fn validate_status(set: StatefulSet<'_>, old: StatefulSet<'_>, _: &Context<'_>, errors: &mut Errors) {
        let status = set.status();
        workload::validate_replica_counts(
            status.cast(),
            &[status.current_replicas(), status.updated_replicas()],
            errors,
        );
        workload::validate_collision_count(status.collision_count(), old.status().collision_count(), errors);
    }

    fn warn(set: StatefulSet<'_>, old: Option<StatefulSet<'_>>, warnings: &mut Warnings) {
        let spec = set.spec();
        if workload::is_news(set.metadata(), old.map(StatefulSet::metadata)) {
            template::warn(spec.template(), warnings);
        }
        for claim in spec.volume_claim_templates().iter() {
            let path = if old.is_some() { claim.with_child("Spec").path } else { claim.path() };
            warn_claim_spec(claim.spec().reported_at(&path), warnings);
        }
        if spec.revision_history_limit().get() < 0 {
            let advice = "a negative value retains all historical revisions; a value >= 0 is recommended";
            warnings.at(spec.revision_history_limit(), advice);
        }
    }

    fn scale(set: StatefulSet<'_>) -> Option<(i64, i64, String)> {
        workload::scale(set.spec().replicas(), set.status().replicas(), set.spec().selector())
    }
}

impl Workload for StatefulSets {
    fn template(set: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        set.spec().template()
    }
}

/// All but the templates. Says whether the selector could be read.
fn validate_spec(spec: StatefulSetSpec<'_>, errors: &mut Errors) -> bool {
    errors.check(spec.replicas(), non_negative);
    errors.check(spec.min_ready_seconds(), non_negative);
    errors.check(spec.ordinals().start(), non_negative);
    errors.check(spec.pod_management_policy(), |policy| {
        must(PodManagementPolicyType::VALUES.contains(&policy), "must be 'OrderedReady' or 'Parallel'")
    });
    validate_strategy(spec.update_strategy(), errors);
    let retention = spec.persistent_volume_claim_retention_policy();
    errors.one_of(retention.when_deleted(), &["Retain", "Delete"]);
    errors.one_of(retention.when_scaled(), &["Retain", "Delete"]);
    workload::validate_runs_forever(spec.template().spec(), errors);
    workload::validate_selector(spec.selector(), spec.template(), errors)
}

fn validate_strategy(strategy: StatefulSetUpdateStrategy<'_>, errors: &mut Errors) {
    let rolling = strategy.rolling_update();
    match strategy.r#type().get() {
        "OnDelete" if rolling.is_set() => {
            errors.invalid(rolling, "only allowed when `type` is 'RollingUpdate'")
        }
        "OnDelete" => {}
        "RollingUpdate" => {
            errors.check(rolling.partition(), non_negative);
            errors.check_if_set(rolling.max_unavailable(), |allowance| {
                count_or_percent(allowance)?;
                at_most_100_percent(allowance)?;
                must(!allows_none(allowance), "cannot be 0")
            });
        }
        other => errors.invalid(strategy.showing(other), "`type` must be 'RollingUpdate' or 'OnDelete'"),
    }
}

/// Checks the template as the controller will complete it: with a volume for each claim, which
/// replaces any of the same name, and with a host name of the controller's choosing.
fn validate_pods(
    set: StatefulSet<'_>,
    stored: PodTemplateSpec<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let mut claims = Seen::default();
    let names = set.spec().volume_claim_templates().iter().map(|claim| claim.metadata().name().get());
    let mut volumes: Vec<Value> = names
        .filter(|name| claims.insert(*name))
        .map(|name| value!({"name": name, "persistentVolumeClaim": {"claimName": name}}))
        .collect();
    let own =
        set.spec().template().spec().volumes().iter().filter(|volume| !claims.contains(&volume.name().get()));
    volumes.extend(own.filter_map(|volume| volume.value().cloned()));

    let mut completed = set.value().cloned().unwrap_or_default();
    let completed = StatefulSetMut::new(&mut completed);
    let spec = completed.spec().ensure().template().ensure().spec().ensure();
    spec.volumes().set(volumes);
    spec.hostname().clear();
    spec.subdomain().clear();
    template::validate(completed.view().spec().template(), stored, context, errors);
}

/// What gives the Pods their names, storage and order cannot change.
fn validate_identity_stays<'a>(spec: StatefulSetSpec<'a>, old: StatefulSetSpec<'a>, errors: &mut Errors) {
    let (claims, old_claims) = (spec.volume_claim_templates(), old.volume_claim_templates());
    let stays = spec.selector().same_as(&old.selector())
        && spec.service_name().same_as(&old.service_name())
        && spec.pod_management_policy().same_as(&old.pod_management_policy())
        && claims.len() == old_claims.len()
        && claims
            .iter()
            .zip(old_claims.iter())
            .all(|(claim, old)| same::<PersistentVolumeClaimMut>(claim, old));
    if !stays {
        let rule = "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
                    'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and \
                    'minReadySeconds' are forbidden";
        errors.forbidden(spec, rule);
    }
}
