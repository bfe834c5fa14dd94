//! The conditions of a signing request. Approval, denial and failure are final.

use std::collections::HashMap;

use jiff::Timestamp;
use keelson_object::{Value, time};
use keelson_types::certificates::v1::{
    CertificateSigningRequestCondition as Condition, CertificateSigningRequestStatus as Status,
    CertificateSigningRequestStatusMut as StatusMut,
};
use keelson_types::view::{Editor, View};

use crate::validation::Errors;

pub(super) const APPROVED: &str = "Approved";
pub(super) const DENIED: &str = "Denied";
pub(super) const FAILED: &str = "Failed";

pub(super) fn count(status: Status<'_>, kind: &str) -> usize {
    of_type(status, kind).count()
}

fn of_type<'a>(status: Status<'a>, kind: &str) -> impl Iterator<Item = Condition<'a>> {
    status.conditions().iter().filter(move |condition| condition.r#type() == kind)
}

/// Undoes edits to a decision. Adding or removing one is left to be refused.
pub(super) fn keep_decisions(status: &mut StatusMut, old: Status<'_>) {
    for kind in [APPROVED, DENIED] {
        if count(status.view(), kind) == count(old, kind) {
            let given =
                status.conditions().values_mut().iter_mut().filter(|it| Condition::new(it).r#type() == kind);
            given
                .zip(of_type(old, kind))
                .for_each(|(condition, before)| *condition = Value::from(before.value()));
        }
    }
}

/// Fills in the times that the client left out.
pub(super) fn stamp(status: &mut StatusMut, old: Status<'_>, now: Timestamp) {
    let now = Value::from(time::format(now));
    let since = old.conditions().iter().rev().filter_map(|condition| {
        Some((
            (condition.r#type().get(), condition.status().get()),
            condition.last_transition_time().value()?,
        ))
    });
    let since: HashMap<_, _> = since.collect();
    for condition in status.conditions().each() {
        let state = (condition.view().r#type().get(), condition.view().status().get());
        let changed = since.get(&state).copied().unwrap_or(&now).clone();
        condition.last_transition_time().or_default(changed);
        condition.last_update_time().or_default(&now);
    }
}

pub(super) fn validate(status: Status<'_>, old: Status<'_>, errors: &mut Errors) {
    for condition in status.conditions().iter() {
        let is_final = [APPROVED, DENIED, FAILED].contains(&condition.r#type().get());
        errors.require_one_of(
            condition.status(),
            if is_final { &["True"] } else { &["False", "True", "Unknown"] },
        );
    }
    // These rules came with v1. A request that broke one before then may go on doing so.
    for rule in [are_typed, are_distinct, agree] {
        if Errors::of(|errors| rule(old, errors)).is_empty() {
            rule(status, errors);
        }
    }
    for kind in [APPROVED, DENIED, FAILED].into_iter().filter(|kind| count(status, kind) < count(old, kind)) {
        errors.forbidden(status.conditions(), format!("updates may not remove a condition of type {kind:?}"));
    }
}

fn are_typed(status: Status<'_>, errors: &mut Errors) {
    for condition in status.conditions().iter() {
        errors.present(condition.r#type());
    }
}

fn are_distinct(status: Status<'_>, errors: &mut Errors) {
    errors.distinct(status.conditions().iter().map(|condition| condition.r#type()));
}

fn agree(status: Status<'_>, errors: &mut Errors) {
    if count(status, APPROVED) > 0 && count(status, DENIED) > 0 {
        errors.invalid(status.conditions(), "Approved and Denied conditions are mutually exclusive");
    }
}
