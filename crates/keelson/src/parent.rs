//! Tells a test server that the process which started it has ended, however it ended.
//!
//! `PR_SET_PDEATHSIG` will not do: it fires when the *thread* that started us ends, and test runners
//! start servers from threads that come and go.

use std::os::unix::process::parent_id;
use std::time::Duration;
use std::{fs, future, io, thread};

use tokio::sync::oneshot;
use waitpid_any::WaitHandle;

/// Where the kernel cannot tell us: Linux before 5.3, and sandboxes that forbid `pidfd_open`.
const POLLING_INTERVAL: Duration = Duration::from_millis(100);

/// Calls `react` once the parent process has ended, and at once if it already has. It never does if the
/// parent is outside our PID namespace, as for the first process of a container.
pub(crate) fn on_end(react: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let parent = parent_id();
    if was_adopted() {
        react();
    } else if parent != 0 {
        thread::Builder::new().name("parent".into()).spawn(move || {
            outlive(parent);
            react();
        })?;
    }
    Ok(())
}

/// [`on_end`], as a future.
pub(crate) fn ended() -> io::Result<impl Future<Output = ()>> {
    let (sender, receiver) = oneshot::channel();
    on_end(move || _ = sender.send(()))?;
    Ok(async {
        if receiver.await.is_err() {
            future::pending().await
        }
    })
}

fn outlive(parent: u32) {
    // Opened before the check: while that process is our parent, its ID cannot be another's.
    let mut handle = WaitHandle::open(parent.cast_signed()).ok();
    while parent_id() == parent {
        match handle.as_mut().map(WaitHandle::wait) {
            Some(Ok(())) => return,
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => thread::sleep(POLLING_INTERVAL),
        }
    }
}

/// Whether the parent ended before we first looked. On Linux, process 1 may be the true parent, in a
/// container, and another may adopt. But a child is in its parent's session, unless it began its own.
fn was_adopted() -> bool {
    if cfg!(target_os = "macos") {
        return parent_id() == 1;
    }
    let Some(own) = Lineage::of("self") else { return false };
    own.session != own.id && Lineage::of(&own.parent).is_some_and(|parent| parent.session != own.session)
}

struct Lineage {
    id: String,
    parent: String,
    session: String,
}

impl Lineage {
    fn of(process: &str) -> Option<Self> {
        // As in `7 (any name) S 1 7 7`: the ID, the name, the state, the parent, the group and the session.
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (id, mut rest) = (stat.split_once(' ')?.0, stat.rsplit_once(") ")?.1.split(' '));
        Some(Self { id: id.into(), parent: rest.nth(1)?.into(), session: rest.nth(1)?.into() })
    }
}
