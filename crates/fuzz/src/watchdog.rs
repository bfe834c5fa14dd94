//! Finds a hang by the CPU that an input takes. libFuzzer goes by the clock, which a busy machine stretches.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io, thread};

const PERIOD: Duration = Duration::from_millis(200);

/// Watches the thread that starts it, until it is dropped. It needs Linux.
pub struct Watchdog {
    /// Counts the beginning and the end of each input, so it is odd during one.
    marks: Arc<AtomicU64>,
}

impl Watchdog {
    /// Calls `bark` on another thread, once an input has had more CPU than `limit`.
    pub fn start(limit: Duration, bark: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let (marks, stat) = (Arc::new(AtomicU64::new(0)), fs::canonicalize("/proc/thread-self/stat")?);
        let watched = Arc::downgrade(&marks);
        let mut first_seen = (0, cpu(&stat)?);
        thread::Builder::new().spawn(move || {
            while let (Ok(used), Some(marks)) = (cpu(&stat), watched.upgrade()) {
                let mark = marks.load(Ordering::Relaxed);
                if mark != first_seen.0 {
                    first_seen = (mark, used);
                } else if mark % 2 == 1 && used.saturating_sub(first_seen.1) > limit {
                    return bark();
                }
                thread::sleep(PERIOD);
            }
        })?;
        Ok(Self { marks })
    }

    pub fn guard(&self, one_input: impl FnOnce()) {
        self.marks.fetch_add(1, Ordering::Relaxed);
        one_input();
        self.marks.fetch_add(1, Ordering::Relaxed);
    }
}

/// User and system time, which the file has in hundredths of a second.
fn cpu(stat: &Path) -> io::Result<Duration> {
    let text = fs::read_to_string(stat)?;
    let fields = text.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
    let ticks = fields.map(str::parse::<u64>).sum::<Result<u64, _>>().map_err(io::Error::other)?;
    Ok(Duration::from_millis(10 * ticks))
}
