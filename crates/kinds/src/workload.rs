//! What the kinds that make Pods from a template share.

use keelson_object::selector;
use keelson_types::apps::v1::ReplicaSetStatus;
use keelson_types::core::v1::{Container, PodSpec, PodTemplateSpec};
use keelson_types::meta::v1::{LabelSelector, ObjectMeta};
use keelson_types::view::{Int, Text, View};

use crate::core::pod::template;
use crate::kind::{Kind, ViewOf};
use crate::table::{NONE, Printed, join, or};
use crate::validation::{Errors, Warnings, labels, non_negative};

pub(crate) trait Workload: Kind {
    fn template(object: ViewOf<'_, Self>) -> PodTemplateSpec<'_>;

    /// It is unset in a create.
    fn stored_template(old: Option<ViewOf<'_, Self>>) -> PodTemplateSpec<'_> {
        old.map_or_else(View::unset, Self::template)
    }
}

impl<K: Workload> Printed<K> {
    pub(crate) const CONTAINERS: Self =
        Self::text("Containers", "The names of the template's containers.", |object| {
            each_container(K::template(object), Container::name)
        });

    pub(crate) const IMAGES: Self =
        Self::text("Images", "The images of the template's containers.", |object| {
            each_container(K::template(object), Container::image)
        });
}

fn each_container<'a>(template: PodTemplateSpec<'a>, field: fn(Container<'a>) -> Text<'a>) -> String {
    join(template.spec().containers().iter().map(field), ",")
}

pub(crate) const SELECTOR_COLUMN: &str = "The labels of the Pods that belong to it.";

/// `None` if the selector is malformed. One that is unset matches nothing.
pub(crate) fn parse_selector(selector: LabelSelector<'_>) -> Option<selector::LabelSelector> {
    match selector.value() {
        Some(selector) => selector::LabelSelector::from_value(selector).ok(),
        None => Some(selector::LabelSelector::nothing()),
    }
}

pub(crate) fn selector_cell(selector: LabelSelector<'_>) -> String {
    parse_selector(selector).map_or_else(|| "<error>".to_owned(), |selector| or(selector, NONE))
}

/// What the `scale` subresource shows.
pub(crate) fn scale(
    wanted: Int<'_>,
    existing: Int<'_>,
    selector: LabelSelector<'_>,
) -> Option<(i64, i64, String)> {
    Some((wanted.get(), existing.get(), parse_selector(selector)?.to_string()))
}

/// A controller must own the Pods that it makes, and not every Pod. Says whether the selector could be read.
pub(crate) fn validate_selector(
    selector: LabelSelector<'_>,
    template: PodTemplateSpec<'_>,
    errors: &mut Errors,
) -> bool {
    errors.set(selector);
    labels::validate_selector(selector, errors);
    validate_selects_some(selector, errors);
    let is_readable = validate_selects(selector, template, errors);
    if !is_readable {
        errors.invalid(selector, "invalid label selector");
    }
    is_readable
}

pub(crate) fn validate_selects_some(selector: LabelSelector<'_>, errors: &mut Errors) {
    if selector.is_set() && labels::is_empty(selector) {
        errors.invalid(selector, "must not be empty, as it would select every Pod");
    }
}

/// Says whether the selector could be read.
pub(crate) fn validate_selects(
    selector: LabelSelector<'_>,
    template: PodTemplateSpec<'_>,
    errors: &mut Errors,
) -> bool {
    let Some(selector) = parse_selector(selector) else { return false };
    if !selector.matches_value(template.metadata().labels().value()) {
        report_unselected(template, errors);
    }
    true
}

pub(crate) fn report_unselected(template: PodTemplateSpec<'_>, errors: &mut Errors) {
    errors.invalid(template.metadata().labels(), "`selector` does not match template `labels`");
}

/// For controllers that keep their Pods running.
pub(crate) fn validate_runs_forever(spec: PodSpec<'_>, errors: &mut Errors) {
    errors.one_of(spec.restart_policy(), &["Always"]);
    errors.unset(spec.active_deadline_seconds(), "may not be set for Pods that are kept running");
}

/// The counts that every controller with `replicas` reports, and `others` that are part of `replicas` too.
pub(crate) fn validate_replica_counts<'a>(
    status: ReplicaSetStatus<'a>,
    others: &[Int<'a>],
    errors: &mut Errors,
) {
    let (ready, available) = (status.ready_replicas(), status.available_replicas());
    errors.check(status.observed_generation(), non_negative);
    errors.check(status.terminating_replicas(), non_negative);
    errors.check(status.replicas(), non_negative);
    let parts = others.iter().copied().chain([ready, available]);
    parts.clone().for_each(|part| _ = errors.check(part, non_negative));
    for (part, whole) in parts.map(|part| (part, status.replicas())).chain([(available, ready)]) {
        if part.get() > whole.get() {
            errors.invalid(part, format!("cannot be greater than {}", whole.path()));
        }
    }
}

/// It goes into the names of revisions, which must never repeat.
pub(crate) fn validate_collision_count(count: Int<'_>, old: Int<'_>, errors: &mut Errors) {
    errors.check(count, non_negative);
    if count.option() < old.option() {
        errors.invalid(count, "cannot be decremented");
    }
}

/// Whether a write creates the object or asks for something new of it. Others repeat no warnings.
pub(crate) fn is_news(meta: ObjectMeta<'_>, old: Option<ObjectMeta<'_>>) -> bool {
    old.is_none_or(|old| !old.generation().same_as(&meta.generation()))
}

/// The warnings of a kind whose Pods are named after it.
pub(crate) fn warn(
    meta: ObjectMeta<'_>,
    old: Option<ObjectMeta<'_>>,
    template: PodTemplateSpec<'_>,
    warnings: &mut Warnings,
) {
    if old.is_none() {
        warnings.host_name(meta.name(), "Pod names and hostnames");
    }
    if is_news(meta, old) {
        template::warn(template, warnings);
    }
}
