//! A fault that is in force: which of the matching requests it strikes, and how many it has.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Fault;
use super::subject::Subject;

/// A [`Fault`] that a server was given. Dropping this leaves the fault in force.
#[derive(Clone)]
pub struct InjectedFault(Arc<State>);

struct State {
    fault: Fault,
    /// What every draw begins with.
    seed: String,
    tally: Mutex<Tally>,
    strikes: watch::Sender<u64>,
    cleared: CancellationToken,
}

#[derive(Default)]
struct Tally {
    matched: u64,
    /// More than the strikes, if a watch ends before it is due to expire.
    chosen: u64,
    /// How many draws each [`Subject::series`] has had.
    draws: HashMap<String, u64>,
}

impl InjectedFault {
    /// What it was made from.
    pub fn fault(&self) -> &Fault {
        &self.0.fault
    }

    /// How many requests it has struck. A delayed one counts from the start of its wait.
    pub fn strikes(&self) -> u64 {
        *self.0.strikes.borrow()
    }

    /// Waits until it has struck at least `count` requests.
    pub async fn struck(&self, count: u64) {
        _ = self.0.strikes.subscribe().wait_for(|strikes| *strikes >= count).await;
    }

    /// It strikes no more, and the requests that it is delaying go on.
    pub fn clear(&self) {
        self.0.cleared.cancel();
    }

    pub(super) fn new(fault: Fault, seed: u64) -> Self {
        // Without these two, so that a lower rate or fewer times strikes some of the same requests.
        let seed = format!("{seed} {}", Fault { rate: None, times: None, ..fault.clone() });
        let (tally, strikes, cleared) = Default::default();
        Self(Arc::new(State { fault, seed, tally, strikes, cleared }))
    }

    pub(super) fn cleared(&self) -> &CancellationToken {
        &self.0.cleared
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Ask once for each request, since this counts it.
    pub(super) fn chooses(&self, subject: &Subject) -> bool {
        let fault = self.fault();
        if self.cleared().is_cancelled() || !subject.matches(fault) {
            return false;
        }
        let mut tally = self.0.tally.lock();
        tally.matched += 1;
        let is_chosen = fault.times.is_none_or(|times| tally.chosen < times)
            && fault.every.is_none_or(|nth| tally.matched.is_multiple_of(nth))
            && fault.rate.is_none_or(|rate| tally.draw(&self.0.seed, subject) < rate);
        tally.chosen += u64::from(is_chosen);
        is_chosen
    }

    pub(super) fn strike(&self, subject: &Subject) {
        let Subject { verb, resource, namespace, name, .. } = subject;
        let (resource, namespace, name) = (resource.as_str(), namespace.as_str(), name.as_str());
        tracing::info!(fault = self.fault().to_string(), verb, resource, namespace, name, "a fault strikes");
        self.0.strikes.send_modify(|strikes| *strikes += 1);
    }
}

impl Tally {
    /// From 0 to below 1. A generator would hand out its numbers in the order of arrival, which varies.
    fn draw(&mut self, seed: &str, subject: &Subject) -> f64 {
        let series = subject.series();
        let turn = self.draws.entry(series.clone()).or_default();
        *turn += 1;
        let hash = digest(&SHA256, format!("{seed} {series} {turn}").as_bytes());
        let bits = hash.as_ref().first_chunk().copied().map_or(0, u32::from_be_bytes);
        f64::from(bits) / (f64::from(u32::MAX) + 1.0)
    }
}

impl fmt::Debug for InjectedFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({} struck)", self.fault(), self.strikes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(name: &str) -> Subject {
        let (group, resource) = ("apps".into(), "deployments".into());
        Subject { verb: "update", group, resource, name: name.into(), ..Subject::default() }
    }

    /// Each letter is an update of the object of that name. Those that are chosen become capitals.
    fn run(fault: &str, seed: u64, names: &str) -> String {
        let injected = InjectedFault::new(fault.parse().unwrap(), seed);
        let mark = |name: char| match injected.chooses(&update(&name.to_string())) {
            true => name.to_ascii_uppercase(),
            false => name,
        };
        names.chars().map(mark).collect()
    }

    #[test]
    fn selectors_and_counts() {
        for (fault, expected) in [
            ("conflict", "ABAB"),
            ("conflict,name=a,name=c", "AbCA"),
            ("conflict,name=a,verb=patch", "aa"),
            ("conflict,resource=deployments.apps", "A"),
            ("conflict,resource=deployments,subresource=", "A"),
            ("conflict,resource=deployments.example.com", "a"),
            ("conflict,subresource=status", "a"),
            ("conflict,times=3", "ABAba"),
            ("conflict,name=a,every=2", "abAbbaA"),
            ("conflict,every=2,times=2", "aBaBab"),
            ("conflict,rate=1", "AB"),
            ("expire", "a"),
        ] {
            assert_eq!(run(fault, 0, &expected.to_lowercase()), expected, "{fault}");
        }
    }

    #[test]
    fn a_seed_decides_each_objects_fate_whatever_comes_between() {
        let fate = |seed, names: &str, name: char| {
            run("conflict,rate=0.25", seed, names)
                .replace(|other: char| !other.eq_ignore_ascii_case(&name), "")
        };
        let alone = "a".repeat(1000);
        let expected = fate(1, &alone, 'a');
        assert!((200..300).contains(&expected.matches('A').count()));
        assert_eq!(fate(1, &"bacc".repeat(1000), 'a'), expected);
        assert_ne!(fate(1, &"b".repeat(1000), 'b').replace('b', "a").replace('B', "A"), expected);
        assert_ne!(fate(2, &alone, 'a'), expected);
    }
}
