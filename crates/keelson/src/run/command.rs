//! The user's command, which gets our signals, and whose ending becomes ours.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Child, ExitCode, ExitStatus};

use rlimit::Resource;
use rustix::process::{Pid, Signal, getpid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use signal_hook::low_level::siginfo::Origin;

use super::sweeper::{Orders, Sweeper};
use super::target::Target;

/// In a Pod, clients would take these for the way to their cluster, and some prefer it to `KUBECONFIG`.
const IN_CLUSTER_VARIABLES: [&str; 2] = ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"];

pub(super) type Signals = SignalsInfo<WithOrigin>;

/// From now on these signals are kept for the command, and no longer end us.
pub(super) fn catch_signals() -> io::Result<Signals> {
    Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
}

pub(super) struct Command {
    child: Child,
    target: Target,
    orders: Orders,
}

impl Command {
    pub(super) fn start(
        program: &OsStr,
        arguments: &[OsString],
        kubeconfig: &Path,
        sweeper: &Sweeper,
    ) -> io::Result<Self> {
        let mut command = process::Command::new(program);
        command.args(arguments).env("KUBECONFIG", kubeconfig);
        for name in IN_CLUSTER_VARIABLES {
            command.env_remove(name);
        }
        // At a terminal it stays in our process group, so that reading, Ctrl-C and Ctrl-Z work as they would
        // without us. Elsewhere it leads a group, so that its children can be ended with it, and a signal to
        // our group does not reach it twice.
        let target: fn(Pid) -> Target = if File::open("/dev/tty").is_ok() {
            Target::Process
        } else {
            command.process_group(0);
            Target::Group
        };
        let (orders, childs_orders) = (sweeper.orders()?, sweeper.orders()?);
        // The child names itself to the sweeper before it runs. If we did so afterwards, a `kill -9` could
        // come first: on a busy machine, a prompt one did in 8 runs of 20.
        // SAFETY: the closure calls only `getpid` and `write`, which are async-signal-safe, and does not allocate.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                childs_orders.end(Some(target(getpid())));
                Ok(())
            });
        }
        let child = command.spawn().inspect_err(|_| orders.end(None))?;
        Ok(Self { target: target(Pid::from_child(&child)), child, orders })
    }

    /// Passes on `signals` until it ends. Closing them ends it.
    pub(super) fn wait(mut self, signals: &mut Signals) -> io::Result<ExitStatus> {
        for origin in signals {
            if self.child.try_wait()?.is_some() {
                return self.finish();
            }
            self.pass_on(&origin);
        }
        self.target.end(|| drop(self.child.try_wait()));
        self.finish()
    }

    fn finish(mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait()?;
        // Its ID may now become another's. A group's cannot while anything is left of it.
        if let Target::Process(_) = self.target {
            self.orders.end(None);
        }
        Ok(status)
    }

    fn pass_on(&self, origin: &Origin) {
        let id = Pid::from_child(&self.child);
        let target = match origin.signal {
            SIGCHLD => return,
            // The keyboard sent it to our whole group, and a second Ctrl-C often means "at once". This
            // reaches the command only if it has left for a group of its own, as `timeout` does.
            SIGINT | SIGQUIT if origin.process.is_none() => Target::Group(id),
            // These would kill the children that do not expect them.
            SIGUSR1 | SIGUSR2 => Target::Process(id),
            _ => self.target,
        };
        if let Some(signal) = Signal::from_named_raw(origin.signal) {
            target.send(signal);
        }
    }
}

/// Dies of the signal that the command died of, since a shell stops a loop only then.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    // The first process of a container cannot kill itself.
    if let Some(signal) = status.signal().filter(|_| process::id() != 1) {
        // Our core would overwrite the command's.
        _ = Resource::CORE.set(0, 0);
        _ = emulate_default_handler(signal);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
