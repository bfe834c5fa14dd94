//! The slowest requests of the last five minutes, with where their time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use keelson_auth::Target;
use keelson_object::{Str, Value, value};
use keelson_server::Traffic;
use keelson_timeline::Times;

use super::series::WINDOW;
use super::{Clock, ObjectName, clients, clipped};

const KEPT_PER_MINUTE: usize = 20;
const MAX_WEBHOOKS: usize = 8;
/// Those of the window, and the one that is leaving it.
const MINUTES: usize = WINDOW.as_secs() as usize / 60 + 1;

/// Each minute has its own, so that when a bad one has passed, the slowest of the later ones are still known.
#[derive(Default)]
pub(super) struct Slowest([Minute; MINUTES]);

#[derive(Default)]
struct Minute {
    number: u64,
    /// What a request must exceed to be kept.
    threshold: Duration,
    /// Slowest first.
    requests: Vec<Arc<Slow>>,
}

pub(super) struct Slow {
    ended: Duration,
    took: Duration,
    /// `None` for a path that is not a resource's.
    pub(super) object: Option<ObjectName>,
    /// What any caller may see.
    shown: Value,
}

impl Slowest {
    pub(super) fn note(&mut self, traffic: &Traffic<'_>, now: Duration) {
        if let Some(times) = traffic.times {
            self.offer(times.total(), now, || Slow::new(traffic, times, now));
        }
    }

    fn offer(&mut self, took: Duration, now: Duration, request: impl FnOnce() -> Slow) {
        let number = now.as_secs() / 60;
        let minute = &mut self.0[number as usize % MINUTES];
        if minute.number < number {
            *minute = Minute { number, ..Minute::default() };
        }
        if took <= minute.threshold {
            return;
        }
        let place = minute.requests.partition_point(|other| other.took >= took);
        minute.requests.insert(place, Arc::new(request()));
        minute.requests.truncate(KEPT_PER_MINUTE);
        minute.threshold = minute.requests.get(KEPT_PER_MINUTE - 1).map_or(Duration::ZERO, |last| last.took);
    }

    pub(super) fn recent(&self, limit: usize, now: Duration) -> Vec<Arc<Slow>> {
        let all = self.0.iter().flat_map(|minute| &minute.requests);
        let mut recent: Vec<_> = all.filter(|request| request.ended + WINDOW > now).cloned().collect();
        recent.sort_by_key(|request| Reverse(request.took));
        recent.truncate(limit);
        recent
    }
}

impl Slow {
    fn new(traffic: &Traffic<'_>, times: &Times, ended: Duration) -> Self {
        let mut request = String::new();
        clients::describe(traffic, &mut request);
        let shown = value!({
            "user": clipped(traffic.user),
            "agent": clients::agent(traffic),
            "request": request,
            "code": traffic.code,
            "seconds": seconds(times.total()),
            "phases": phases(times),
            "webhooks": webhooks(times),
        });
        let object = match traffic.target {
            Target::Resource(it) => Some(ObjectName::new([it.group, it.resource, it.namespace, it.name])),
            Target::Path(_) => None,
        };
        Self { ended, took: times.total(), object, shown }
    }

    pub(super) fn to_value(&self, clock: Clock, names_object: bool) -> Value {
        let mut shown = self.shown.clone();
        let fields = shown.ensure_map();
        fields.insert("time", clock.date(self.ended.saturating_sub(self.took)));
        if let Some(object) = self.object.as_ref().filter(|_| names_object) {
            fields.insert("namespace", &object.namespace);
            fields.insert("name", &object.name);
        }
        shown
    }
}

fn phases(times: &Times) -> Value {
    let mut phases: Vec<_> = times.phases().filter(|(_, span)| !span.took.is_zero()).collect();
    phases.sort_by_key(|(_, span)| Reverse(span.took));
    phases.iter().map(|(phase, span)| value!({"name": phase.name(), "seconds": seconds(span.took)})).collect()
}

/// The calls of one webhook are added up.
fn webhooks(times: &Times) -> Value {
    let mut sums = BTreeMap::<(&Str, &str), Duration>::new();
    for call in times.calls() {
        *sums.entry((&call.name, call.purpose.name())).or_default() += call.span.took;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, took)| Reverse(*took));
    let longest = sums.into_iter().take(MAX_WEBHOOKS).map(|((name, purpose), took)| {
        value!({"name": clipped(name), "purpose": purpose, "seconds": seconds(took)})
    });
    longest.collect()
}

fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_minute_does_not_hide_the_later_ones() {
        let mut slowest = Slowest::default();
        let mut offer = |millis, second| {
            let (took, ended) = (Duration::from_millis(millis), Duration::from_secs(second));
            slowest.offer(took, ended, || Slow { ended, took, object: None, shown: Value::Null });
        };
        (1..=500).for_each(|number| offer(1000 + number * 7 % 500, 30));
        [3, 9, 6].into_iter().for_each(|millis| offer(millis, 200));
        let recent = |limit, second| {
            Vec::from_iter(
                slowest.recent(limit, Duration::from_secs(second)).iter().map(|it| it.took.as_millis()),
            )
        };
        assert_eq!(recent(3, 329), [1499, 1498, 1497]);
        assert_eq!(recent(256, 329).len(), KEPT_PER_MINUTE + 3);
        assert_eq!(recent(256, 330), [9, 6, 3]);
        assert!(recent(256, 500).is_empty());
    }
}
