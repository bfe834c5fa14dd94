//! The processes that a command amounts to, and how they are ended.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal};

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub(super) enum Target {
    Process(Pid),
    Group(Pid),
}

impl Target {
    /// From a number as `kill` takes it, where a group is negative. Never process 1, and never everyone.
    pub(super) fn from_number(number: i32) -> Option<Self> {
        let id = Pid::from_raw(number.checked_abs().filter(|id| *id > 1)?)?;
        Some(if number < 0 { Self::Group(id) } else { Self::Process(id) })
    }

    pub(super) fn number(self) -> i32 {
        match self {
            Self::Process(id) => id.as_raw_pid(),
            Self::Group(id) => -id.as_raw_pid(),
        }
    }

    /// Whether there was anything to send it to.
    pub(super) fn send(self, signal: Signal) -> bool {
        match self {
            Self::Process(id) => process::kill_process(id, signal).is_ok(),
            Self::Group(id) => process::kill_process_group(id, signal).is_ok(),
        }
    }

    /// Asks, and then insists. A process counts until it is reaped, so its parent does that in `reap`.
    pub(super) fn end(self, mut reap: impl FnMut()) {
        let asked = Instant::now();
        self.send(Signal::TERM);
        // SIGCONT, since a process that is stopped could not obey. No system can wait for a group.
        while self.send(Signal::CONT) {
            if asked.elapsed() > GRACE {
                self.send(Signal::KILL);
                return;
            }
            sleep(Duration::from_millis(10));
            reap();
        }
    }
}
