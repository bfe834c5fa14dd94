//! Faults that a test asks for: conflicts, 429s, delays and expired watches.
//!
//! They strike authorized requests for resources. The server's own loops call the registry, and so
//! never come this way.

mod expiry;
mod fault;
mod injected;
mod subject;
mod syntax;

use std::time::Duration;

use keelson_object::Status;
use keelson_registry::{UserInfo, modified_meanwhile};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

pub(crate) use self::expiry::Expiry;
use self::fault::Effect;
pub use self::fault::{Fault, InvalidFault};
pub use self::injected::InjectedFault;
use self::subject::Subject;
use crate::Api;
use crate::deadline::{time_limit, timed_out};
use crate::exchange::Exchange;
use crate::flow::{Seat, TooMany};
use crate::response::Response;
use crate::target::Target;

/// The faults of one test server.
#[derive(Clone, Debug)]
pub struct Faults {
    added: watch::Sender<Vec<InjectedFault>>,
    seed: u64,
}

impl Faults {
    #[doc(hidden)]
    pub fn new(seed: u64) -> Self {
        Self { added: watch::Sender::default(), seed }
    }

    /// Puts a fault in force. A request meets the faults in the order in which they were added, up to
    /// the first that refuses it.
    pub fn add(&self, fault: Fault) -> Result<InjectedFault, InvalidFault> {
        fault.check()?;
        let injected = InjectedFault::new(fault, self.seed);
        self.added.send_modify(|faults| {
            faults.retain(|known| !known.cleared().is_cancelled());
            faults.push(injected.clone());
        });
        Ok(injected)
    }

    /// Those that have not been cleared, in that order.
    pub fn list(&self) -> Vec<InjectedFault> {
        self.added.borrow().iter().filter(|known| !known.cleared().is_cancelled()).cloned().collect()
    }

    /// Clears each of them.
    pub fn clear(&self) {
        self.added.send_replace(Vec::new()).iter().for_each(InjectedFault::clear);
    }

    pub(crate) fn are_any(&self) -> bool {
        !self.added.borrow().is_empty()
    }

    /// Holds a request up, or gives the answer that refuses it.
    pub(crate) async fn strike(
        &self,
        api: &Api,
        user: &UserInfo,
        exchange: &Exchange<'_>,
        target: &Target<'_>,
        is_long_running: bool,
        seat: &mut Seat,
    ) -> Result<Option<Response>, Status> {
        let subject = Subject::of(user, exchange, target);
        for injected in self.list() {
            let strikes = || injected.chooses(&subject).then(|| injected.strike(&subject)).is_some();
            match injected.fault().effect {
                Effect::Conflict => {
                    if let Some(conflict) = conflict(api, target).filter(|_| strikes()) {
                        return Err(conflict);
                    }
                }
                Effect::Throttle { retry_after_seconds } if strikes() => {
                    return Ok(Some(TooMany::retry_after(retry_after_seconds).response()));
                }
                Effect::Delay(duration) if strikes() => {
                    let limit = if is_long_running {
                        Duration::MAX
                    } else {
                        time_limit(&api.limits, &exchange.query)?
                    };
                    let began = Instant::now();
                    tokio::select! {
                        () = sleep(duration.min(limit.saturating_sub(seat.waited))) => {}
                        () = injected.cleared().cancelled() => {}
                        () = api.stopping.cancelled() => {}
                    }
                    seat.waited += began.elapsed();
                    if seat.waited >= limit {
                        return Err(timed_out());
                    }
                }
                Effect::Throttle { .. } | Effect::Delay(_) | Effect::Expire { .. } => {}
            }
        }
        Ok(None)
    }

    pub(crate) fn expiry(&self, user: &UserInfo, exchange: &Exchange<'_>, target: &Target<'_>) -> Expiry {
        Expiry::new(Subject::of(user, exchange, target), self.added.subscribe())
    }
}

/// Nobody can have been first to change an object that does not exist.
fn conflict(api: &Api, target: &Target<'_>) -> Option<Status> {
    let objects = api.registry.objects();
    let resource = objects.catalog().find(target.group, target.version, target.resource)?;
    objects.get(&resource, if resource.namespaced { target.namespace } else { "" }, target.name)?;
    Some(modified_meanwhile(&resource, target.name))
}
