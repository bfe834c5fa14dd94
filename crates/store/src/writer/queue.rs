//! Writes that wait for the writer, and how they are cut into groups.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::write::Committed;
use crate::{Error, Write};

/// A group takes no more ordinary requests past this size, so an urgent one never waits long.
const GROUP_BYTES: usize = 1 << 20;

/// What a write counts for, apart from its bytes.
const WRITE_OVERHEAD: usize = 512;

/// Writes that stand or fall together.
pub(super) struct Request {
    pub(super) writes: Vec<Write>,
    pub(super) reply: Option<oneshot::Sender<Committed>>,
}

impl Request {
    pub(super) fn answer(self, outcome: Committed) {
        // The caller may have stopped listening.
        drop(self.reply.map(|reply| reply.send(outcome)));
    }

    fn size(&self) -> usize {
        self.writes.iter().map(|write| WRITE_OVERHEAD + write.stored_bytes().map_or(0, <[u8]>::len)).sum()
    }
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    urgent: Vec<Request>,
    ordinary: VecDeque<Request>,
    failure: Option<Error>,
    closed: bool,
}

impl State {
    fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.ordinary.is_empty()
    }

    fn refusal(&self) -> Option<Error> {
        self.failure.clone().or(self.closed.then_some(Error::Closed))
    }
}

impl Queue {
    pub(super) fn push(&self, request: Request) {
        let mut state = self.state.lock();
        match state.refusal() {
            Some(error) => request.answer(Err(error)),
            None if request.writes.iter().any(|write| write.urgent) => state.urgent.push(request),
            None => state.ordinary.push_back(request),
        }
        drop(state);
        self.arrived.notify_one();
    }

    /// The group is empty if `patience` ran out. There is none once the queue is closed and drained.
    pub(super) fn next_group(&self, patience: Option<Duration>) -> Option<Vec<Request>> {
        let mut state = self.state.lock();
        if state.is_empty() && !state.closed {
            match patience {
                Some(patience) => drop(self.arrived.wait_for(&mut state, patience)),
                None => self.arrived.wait(&mut state),
            }
        }
        if state.is_empty() && state.closed {
            return None;
        }
        let mut group = std::mem::take(&mut state.urgent);
        let mut size = 0;
        while size < GROUP_BYTES
            && let Some(request) = state.ordinary.pop_front()
        {
            size += request.size();
            group.push(request);
        }
        Some(group)
    }

    pub(super) fn refusal(&self) -> Option<Error> {
        self.state.lock().refusal()
    }

    /// Fails all that wait, and all that come later.
    pub(super) fn refuse(&self, error: Error) {
        let state = &mut *self.state.lock();
        let waiting = state.urgent.drain(..).chain(state.ordinary.drain(..));
        waiting.for_each(|request| request.answer(Err(error.clone())));
        state.failure = Some(error);
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.arrived.notify_one();
    }
}
