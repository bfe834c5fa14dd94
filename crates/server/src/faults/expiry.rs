//! When an open watch is to expire, by the faults that there were at its start and those added since.

use std::future::pending;

use keelson_object::Status;
use keelson_registry::{Revision, history_ended};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::InjectedFault;
use super::fault::Effect;
use super::subject::Subject;

pub(crate) struct Expiry {
    subject: Subject,
    faults: watch::Receiver<Vec<InjectedFault>>,
    /// Those that have had their say, each with the time that it chose, if any.
    asked: Vec<(InjectedFault, Option<Instant>)>,
}

impl Expiry {
    pub(super) fn new(subject: Subject, faults: watch::Receiver<Vec<InjectedFault>>) -> Self {
        let mut expiry = Self { subject, faults, asked: Vec::new() };
        expiry.ask_new_faults();
        expiry
    }

    /// Waits for the error that ends a watch which has got to `reached`. Dropping the future loses nothing.
    pub(crate) async fn after(&mut self, reached: Revision) -> Status {
        loop {
            self.ask_new_faults();
            let times = self.asked.iter().filter_map(|(fault, time)| Some((fault, (*time)?)));
            let first = times.min_by_key(|(_, time)| *time);
            if let Some((fault, _)) = first.filter(|(_, time)| *time <= Instant::now()) {
                fault.strike(&self.subject);
                return history_ended(reached, Revision(reached.0.saturating_add(1)));
            }
            let ring = async {
                match first {
                    Some((_, time)) => sleep_until(time).await,
                    None => pending().await,
                }
            };
            let change = async {
                if self.faults.changed().await.is_err() {
                    pending::<()>().await;
                }
            };
            tokio::select! {
                () = ring => {}
                () = change => {}
            }
        }
    }

    fn ask_new_faults(&mut self) {
        for injected in self.faults.borrow_and_update().iter() {
            if let Effect::Expire { after } = injected.fault().effect
                && !self.asked.iter().any(|(asked, _)| asked.is(injected))
            {
                let time = Instant::now().checked_add(after).filter(|_| injected.chooses(&self.subject));
                self.asked.push((injected.clone(), time));
            }
        }
        self.asked.retain(|(injected, _)| !injected.cleared().is_cancelled());
    }
}
