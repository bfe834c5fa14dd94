//! Where the time of the request in progress goes: by phase, and by each call to another server.
//!
//! The timeline belongs to the task that answers the request, so no signature carries it. Outside of
//! a request, as in a controller, the functions here do nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use smol_str::SmolStr;

/// The deletion of a large collection calls its webhooks for each object. Later calls are not listed.
const MAX_CALLS: usize = 256;

tokio::task_local! {
    static CURRENT: Timeline;
}

/// A request is in exactly one phase at a time, so the phases add up to the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Impersonation too.
    Authentication,
    /// Waiting for an audit back end that blocks.
    Audit,
    Queue,
    Authorization,
    /// Receiving the body.
    Receive,
    /// Decoding, patching, defaults and field ownership.
    Decode,
    /// Reading or committing, with the wait for the disk or for etcd.
    Storage,
    Mutation,
    /// The kind's own rules.
    Validation,
    /// Validating admission and quota.
    Admission,
    /// Waiting for a kubelet, a Pod or an aggregated server.
    Proxy,
    Encode,
    /// From the head of a streamed response to its end.
    Stream,
}

impl Phase {
    pub const ALL: [(Self, &'static str); 13] = [
        (Self::Authentication, "authentication"),
        (Self::Audit, "audit"),
        (Self::Queue, "queue"),
        (Self::Authorization, "authorization"),
        (Self::Receive, "receive"),
        (Self::Decode, "decode"),
        (Self::Storage, "storage"),
        (Self::Mutation, "mutation"),
        (Self::Validation, "validation"),
        (Self::Admission, "admission"),
        (Self::Proxy, "proxy"),
        (Self::Encode, "encode"),
        (Self::Stream, "stream"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Some of a request's time. `began` counts from the request's arrival.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub began: Duration,
    pub took: Duration,
}

/// What a webhook is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Authentication,
    Authorization,
    Mutation,
    Validation,
    Conversion,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Authentication => "authentication",
            Self::Authorization => "authorization",
            Self::Mutation => "mutating",
            Self::Validation => "validating",
            Self::Conversion => "conversion",
        }
    }
}

/// One call of a webhook. Its time is also part of some phase, and calls may overlap.
#[derive(Clone, Debug)]
pub struct Call {
    pub purpose: Purpose,
    pub name: SmolStr,
    pub span: Span,
    /// It gave an answer, whatever the verdict in it.
    pub answered: bool,
}

/// Clones share it.
#[derive(Clone)]
pub struct Timeline(Arc<Mutex<Times>>);

pub struct Times {
    arrived: Instant,
    phase: Phase,
    /// When `phase` was entered.
    since: Duration,
    /// In microseconds, which keeps a watch's timeline small: the first entry, and the sum.
    phases: [Option<(u32, u64)>; Phase::ALL.len()],
    calls: Vec<Call>,
    remarks: Vec<(&'static str, String)>,
    onward_headers: Vec<(&'static str, String)>,
}

impl Timeline {
    /// Starts now, in the first phase.
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Times {
            arrived: Instant::now(),
            phase: Phase::Authentication,
            since: Duration::ZERO,
            phases: Default::default(),
            calls: Vec::new(),
            remarks: Vec::new(),
            onward_headers: Vec::new(),
        })))
    }

    pub fn arrived(&self) -> Instant {
        self.0.lock().arrived
    }

    /// Makes this the timeline of all that `work` does.
    pub fn follow<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    /// Ends the phase in progress, and begins another.
    pub fn enter(&self, phase: Phase) {
        let mut times = self.0.lock();
        times.settle();
        times.phase = phase;
    }

    /// For every call that the request makes to another server: its place in a trace.
    pub fn set_onward_headers(&self, headers: Vec<(&'static str, String)>) {
        self.0.lock().onward_headers = headers;
    }

    pub fn take_remarks(&self) -> Vec<(&'static str, String)> {
        std::mem::take(&mut self.0.lock().remarks)
    }

    /// The times up to now.
    pub fn read(&self) -> MutexGuard<'_, Times> {
        let mut times = self.0.lock();
        times.settle();
        times
    }
}

impl Times {
    fn settle(&mut self) {
        let (since, now) = (self.since.as_micros(), self.arrived.elapsed());
        let (_, sum) =
            self.phases[self.phase as usize].get_or_insert((since.try_into().unwrap_or(u32::MAX), 0));
        *sum += (now.as_micros() - since) as u64;
        self.since = now;
    }

    pub fn total(&self) -> Duration {
        self.since
    }

    pub fn spent_in(&self, phase: Phase) -> Duration {
        Duration::from_micros(self.phases[phase as usize].map_or(0, |(_, sum)| sum))
    }

    /// The phases that were entered. One that was entered again has its first start, and the sum.
    pub fn phases(&self) -> impl Iterator<Item = (Phase, Span)> {
        Phase::ALL.iter().zip(&self.phases).filter_map(|((phase, _), spent)| {
            let (began, took) = (*spent)?;
            Some((
                *phase,
                Span { began: Duration::from_micros(began.into()), took: Duration::from_micros(took) },
            ))
        })
    }

    /// Validating webhooks are called all at once, and the others one after another.
    pub fn waited_for(&self, purpose: Purpose) -> Duration {
        let each = self.calls.iter().filter(|call| call.purpose == purpose).map(|call| call.span.took);
        if purpose == Purpose::Validation { each.max().unwrap_or_default() } else { each.sum() }
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }
}

/// Moves the request in progress on to `phase`.
pub fn enter(phase: Phase) {
    _ = CURRENT.try_with(|timeline| timeline.enter(phase));
}

/// An audit annotation from before it is known whether the request is audited, as of its token.
pub fn remark(key: &'static str, text: impl ToString) {
    _ = CURRENT.try_with(|timeline| timeline.0.lock().remarks.push((key, text.to_string())));
}

/// Shows `add` each header of [`Timeline::set_onward_headers`].
pub fn onward_headers(mut add: impl FnMut(&'static str, &str)) {
    _ = CURRENT.try_with(|timeline| {
        timeline.0.lock().onward_headers.iter().for_each(|(name, text)| add(name, text))
    });
}

/// Notes a call of the webhook `name`, also if the request ends in the middle of it.
pub async fn call<T, E>(
    purpose: Purpose,
    name: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let mut calling = CURRENT.try_with(|timeline| {
        let span = Span { began: timeline.read().total(), took: Duration::ZERO };
        Calling(timeline.clone(), Call { purpose, name: name.into(), span, answered: false })
    });
    let outcome = work.await;
    if let Ok(Calling(_, call)) = &mut calling {
        call.answered = outcome.is_ok();
    }
    outcome
}

struct Calling(Timeline, Call);

impl Drop for Calling {
    fn drop(&mut self) {
        let (mut times, call) = (self.0.read(), &mut self.1);
        call.span.took = times.total().saturating_sub(call.span.began);
        if times.calls.len() < MAX_CALLS {
            times.calls.push(call.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_phases() {
        assert!(Phase::ALL.iter().enumerate().all(|(index, (phase, _))| *phase as usize == index));
    }

    #[tokio::test]
    async fn phases_add_up_and_an_abandoned_call_is_listed() {
        let timeline = Timeline::start();
        let work = timeline.follow(async {
            enter(Phase::Mutation);
            _ = call(Purpose::Mutation, "quick", async { Ok::<_, ()>(()) }).await;
            enter(Phase::Admission);
            call(Purpose::Validation, "stuck", std::future::pending::<Result<(), ()>>()).await
        });
        assert!(tokio::time::timeout(Duration::from_millis(2), work).await.is_err());

        let times = timeline.read();
        let phases: Vec<_> = times.phases().map(|(phase, _)| phase.name()).collect();
        assert_eq!(phases, ["authentication", "mutation", "admission"]);
        let sum: Duration = times.phases().map(|(_, span)| span.took).sum();
        assert_eq!(sum.as_micros(), times.total().as_micros());
        let calls: Vec<_> = times.calls().iter().map(|call| (call.name.as_str(), call.answered)).collect();
        assert_eq!(calls, [("quick", true), ("stuck", false)]);
    }
}
