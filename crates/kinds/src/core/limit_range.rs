//! LimitRanges.

use keelson_object::{Map, Quantity, Value};
use keelson_types::core::v1::{LimitRange, LimitRangeItem, LimitRangeItemMut, LimitRangeMut};
use keelson_types::view::{Amount, Editor, View};

use super::compute_resources::{
    ResourceList, STORAGE, can_overcommit, container_resource_name, resource_name, round_up,
};
use crate::Context;
use crate::kind::Kind;
use crate::validation::{Errors, Place, Verdict, must, qualified_name};

const POD: &str = "Pod";
const CONTAINER: &str = "Container";
const CLAIM: &str = "PersistentVolumeClaim";

pub(crate) struct LimitRanges;

impl Kind for LimitRanges {
    type Object = LimitRangeMut;

    fn default(range: &mut LimitRangeMut) {
        range.spec().ensure().limits().each().for_each(default_limit);
    }

    /// A LimitRange need not be given a name.
    fn prepare(range: &mut LimitRangeMut, _: Option<LimitRange<'_>>, _: &Context<'_>) {
        if range.view().metadata().name().is_empty() {
            range.metadata().ensure().name().set(uuid::Uuid::new_v4().to_string());
        }
    }

    fn validate(range: LimitRange<'_>, _: Option<LimitRange<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let limits = range.spec().limits();
        errors.distinct(limits.iter().map(|limit| limit.r#type()));
        limits.iter().for_each(|limit| validate_limit(limit, errors));
    }
}

/// A container's default limit falls back on the maximum, and its default request on that or the minimum.
fn default_limit(limit: &mut LimitRangeItemMut) {
    if limit.view().r#type() == CONTAINER {
        let view = limit.view();
        let default = overlay(&[view.max(), view.default()]);
        let request = overlay(&[view.min(), view.max(), view.default(), view.default_request()]);
        default.into_iter().for_each(|list| limit.default().set(list));
        request.into_iter().for_each(|list| limit.default_request().set(list));
    }
    round_up(limit.max());
    round_up(limit.min());
    round_up(limit.default());
    round_up(limit.default_request());
    round_up(limit.max_limit_request_ratio());
}

/// Later lists win. `None` if all are empty.
fn overlay(lists: &[ResourceList<'_>]) -> Option<Map> {
    let amounts =
        lists.iter().flat_map(|list| list.iter()).map(|(name, amount)| (name, Value::from(amount.value())));
    Some(amounts.collect::<Map>()).filter(|merged| !merged.is_empty())
}

fn limit_type(name: &str) -> Verdict {
    qualified_name(name)?;
    must(
        name.contains('/') || matches!(name, POD | CONTAINER | CLAIM),
        "must be Pod, Container or PersistentVolumeClaim, or have a domain as its prefix",
    )
}

fn validate_limit(limit: LimitRangeItem<'_>, errors: &mut Errors) {
    let kind = limit.r#type().get();
    errors.check(limit.r#type(), limit_type);
    let (min, max, ratios) = (limit.min(), limit.max(), limit.max_limit_request_ratio());
    let [defaults, requests] = [limit.default(), limit.default_request()].map(|list| {
        let allowed = kind != POD || errors.unset(list, "may not be specified when `type` is 'Pod'");
        if allowed { list } else { View::unset() }
    });
    if kind == CLAIM && !min.contains_key(STORAGE) && !max.contains_key(STORAGE) {
        errors.required(limit.with_child("limits"), "must have a minimum or a maximum of storage");
    }

    let name_rule = if matches!(kind, POD | CONTAINER) { container_resource_name } else { resource_name };
    for (name, amount) in [min, max, defaults, requests, ratios].into_iter().flat_map(|list| list.iter()) {
        errors.check_within(amount, name, name_rule);
    }

    let above = |a: Amount<'_>, b: Amount<'_>| a.option().zip(b.option()).is_some_and(|(a, b)| a > b);
    for (name, least) in min.iter() {
        errors.report(least, must(!above(least, max.at(name)), "must not be greater than max"));
    }
    for (name, amount) in defaults.iter().chain(requests.iter()) {
        errors.report(amount, must(!above(min.at(name), amount), "must not be less than min"));
        errors.report(amount, must(!above(amount, max.at(name)), "must not be greater than max"));
    }
    for (name, request) in requests.iter() {
        let default = defaults.at(name);
        errors.report(request, must(!above(request, default), "must not be greater than the default limit"));
        if !can_overcommit(name) && above(default, request) {
            errors.invalid(
                request,
                "must equal the default limit, because the resource cannot be overcommitted",
            );
        }
    }
    for (name, ratio) in ratios.iter() {
        errors.check(ratio, |ratio| must(ratio >= Quantity::from(1), "must not be less than 1"));
        if let Some((least, most)) = min.at(name).option().zip(max.at(name).option()) {
            // Whole thousandths are exact as floats, where tenths are not.
            let [ratio_now, least, most] =
                [ratio.get(), least, most].map(|amount| (amount.to_f64() * 1000.0).round());
            if ratio_now / 1000.0 > most / least {
                errors.invalid(ratio, "must not be greater than max/min");
            }
        }
    }
}
