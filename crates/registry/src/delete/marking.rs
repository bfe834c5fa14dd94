//! What a request to delete does to an object: grace periods, and the garbage collector's finalizers.

use jiff::{SignedDuration, Timestamp};
use keelson_kinds::Behaviour;
use keelson_object::{Value, time};
use keelson_types::core::v1::{Namespace, NamespaceMut};
use keelson_types::view::{Editor, View};

use crate::{Config, DeleteOptions, Propagation, Request, custom, metadata, metadata_mut};

pub(super) enum Outcome {
    /// It is being deleted already, and this request hastens nothing.
    Pending,
    Mark {
        object: Value,
        then_remove: bool,
    },
    Remove,
}

pub(super) fn outcome(config: &Config, request: &Request, live: &Value, options: &DeleteOptions) -> Outcome {
    let now = Timestamp::now();
    let rules = &request.resource.stored().rules;
    let deleting = metadata(live).deletion_timestamp().option();
    let mut object = live.clone();
    if custom::defines(&request.resource) && deleting.is_none() {
        custom::mark_for_deletion(&mut object, now);
        return Outcome::Mark { object, then_remove: false };
    }
    if config.collects_garbage {
        set_propagation(&mut object, options.propagation, rules.behaviour());
    }

    // A namespace is held by the finalizers in its spec, until its content is gone.
    if request.is_for("namespaces") {
        if deleting.is_none() {
            metadata_mut(&mut object).deletion_timestamp().set(time::format(now));
            NamespaceMut::new(&mut object).status().ensure().phase().set("Terminating");
            return Outcome::Mark { object, then_remove: false };
        }
        if !Namespace::new(live).spec().finalizers().is_empty() {
            return Outcome::Pending;
        }
    }

    let held = !metadata(&object).finalizers().is_empty();
    let at_least_a_moment = |seconds: i64| if seconds < 0 { 1 } else { seconds };
    let requested = options.grace_period_seconds.map(at_least_a_moment);
    let granted = at_least_a_moment(metadata(live).deletion_grace_period_seconds().get());
    let (deadline, seconds) = match (rules.grace_period(live, requested), deleting) {
        (Some(seconds), None) => (after(now, seconds), seconds),
        (Some(_), Some(deadline)) if granted > 0 => match requested.filter(|seconds| *seconds < granted) {
            Some(seconds) => match after(deadline, seconds - granted) {
                // Only a period of 0 lets the object go without its kubelet's word.
                passed if passed < now => (now, seconds.min(1)),
                sooner => (sooner, seconds),
            },
            None => return Outcome::Pending,
        },
        _ if held => (deleting.map_or(now, |deadline| deadline.min(now)), 0),
        _ => return Outcome::Remove,
    };

    let generation = metadata(live).generation().get();
    let marked = metadata_mut(&mut object);
    marked.deletion_timestamp().set(time::format(deadline));
    marked.deletion_grace_period_seconds().set(seconds);
    if deleting.is_none() && generation > 0 {
        marked.generation().set(generation.saturating_add(1));
    }
    Outcome::Mark { object, then_remove: seconds == 0 && !held }
}

/// Leaves the object with the one finalizer, if any, that tells the garbage collector what to do.
fn set_propagation(object: &mut Value, asked: Option<Propagation>, behaviour: &Behaviour) {
    let finalizers = metadata(object).finalizers();
    let mut present =
        finalizers.strings().filter_map(Propagation::asked_by).filter_map(Propagation::finalizer);
    let wanted = match asked {
        _ if behaviour.ignores_propagation => None,
        Some(asked) => asked.finalizer(),
        None => present.clone().next().or(behaviour.orphans_by_default.then_some(Propagation::ORPHAN)),
    };
    if present.next() == wanted && present.next().is_none() {
        return;
    }
    drop(present);
    let metadata = metadata_mut(object);
    metadata.finalizers().retain_values(|name| name.as_str().and_then(Propagation::asked_by).is_none());
    if let Some(wanted) = wanted {
        metadata.finalizers().push(wanted);
    }
}

fn after(start: Timestamp, seconds: i64) -> Timestamp {
    start.saturating_add(SignedDuration::from_secs(seconds)).unwrap_or(start)
}
