//! Rebuilds what was made from files, when they change.
//!
//! It asks `stat` once a second. Unlike inotify, that sees through any chain of symlinks and mounts,
//! works on network file systems, and draws on no per-user limit.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use crate::{ConfigError, Files, HeldFiles, Live};

const INTERVAL: Duration = Duration::from_secs(1);
/// Files must be left alone for this long: half of a policy may be a valid policy.
const SETTLING: Duration = Duration::from_millis(100);
/// A reload may also fail for a reason outside its files.
const RETRY: Duration = Duration::from_secs(60);

/// Owns one thread, which starts with the first file to follow, and ends when this is dropped. Each reload
/// gets another, since it may wait for an issuer or a KMS plugin, and a revocation must not wait behind that.
#[derive(Debug, Default)]
pub struct Reloader {
    additions: OnceLock<Sender<Followed>>,
    held: HeldFiles,
}

type Reload = Box<dyn FnMut(&mut Files) -> Result<(), ConfigError> + Send>;

struct Followed {
    files: Files,
    reload: Reload,
    failed_at: Option<Instant>,
}

impl Reloader {
    pub fn holding(held: HeldFiles) -> Self {
        Self { additions: OnceLock::new(), held }
    }

    /// A reader that also sees the files that are held in memory.
    pub fn files(&self) -> Files {
        self.held.reader()
    }

    /// Builds a value now, and again whenever a file that `build` has read changes. If that fails,
    /// the old value stays and the error is logged.
    pub fn load<T: Send + Sync + 'static>(
        &self,
        mut build: impl FnMut(&mut Files) -> Result<T, ConfigError> + Send + 'static,
    ) -> Result<Live<T>, ConfigError> {
        let mut files = self.files();
        let live = Live::new(build(&mut files)?);
        let followed = live.clone();
        self.follow(files, move |files| build(files).map(|value| followed.set(value)));
        Ok(live)
    }

    /// Calls `reload` whenever one of `files` changes, or later one that `reload` has read. It runs
    /// on a thread of its own, where it may use [`Handle::current`], and block on it.
    pub fn follow(
        &self,
        files: Files,
        reload: impl FnMut(&mut Files) -> Result<(), ConfigError> + Send + 'static,
    ) {
        if files.paths().next().is_some() && files.can_be_read_again() {
            _ = self.additions.get_or_init(start).send(Followed {
                files,
                reload: Box::new(reload),
                failed_at: None,
            });
        }
    }
}

fn start() -> Sender<Followed> {
    let (sender, additions) = channel();
    let runtime = Handle::try_current().ok();
    let started =
        thread::Builder::new().name("reloader".into()).spawn(move || run(&additions, runtime.as_ref()));
    if let Err(error) = started {
        tracing::error!("no file will be reloaded, because a thread cannot be started: {error}");
    }
    sender
}

fn run(additions: &Receiver<Followed>, runtime: Option<&Handle>) {
    let mut all = Vec::new();
    loop {
        match additions.recv_timeout(INTERVAL) {
            Ok(followed) => all.push(Arc::new(Mutex::new(followed))),
            Err(RecvTimeoutError::Timeout) => all.iter().for_each(|followed| check(followed, runtime)),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Starts a reload if one is due. What is locked is being reloaded already.
fn check(followed: &Arc<Mutex<Followed>>, runtime: Option<&Handle>) {
    if !followed.try_lock().is_ok_and(|followed| followed.is_due()) {
        return;
    }
    let (followed, runtime) = (followed.clone(), runtime.cloned());
    let started = thread::Builder::new().name("reload".into()).spawn(move || {
        let _entered = runtime.as_ref().map(Handle::enter);
        _ = followed.lock().map(|mut followed| followed.reload_if_settled());
    });
    if let Err(error) = started {
        tracing::error!("a reload must wait, because a thread cannot be started: {error}");
    }
}

impl Followed {
    fn is_due(&self) -> bool {
        self.files.have_changed() || self.failed_at.is_some_and(|then| then.elapsed() >= RETRY)
    }

    fn reload_if_settled(&mut self) {
        if !self.is_due() {
            return;
        }
        self.files.restamp();
        thread::sleep(SETTLING);
        if self.files.have_changed() {
            return;
        }
        let earlier = self.files.take();
        self.failed_at = match (self.reload)(&mut self.files) {
            Ok(()) => {
                tracing::info!("reloaded {:?}", self.files.paths().collect::<Vec<_>>());
                None
            }
            Err(error) => {
                tracing::error!("the old configuration stays in use: {error}");
                // It may have stopped before it came to the file that will be mended.
                self.files.include(earlier);
                Some(Instant::now())
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[tokio::test]
    async fn a_value_follows_its_file_through_a_swapped_symlink_and_outlasts_a_bad_one() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        // As a kubelet updates a mounted Secret.
        let publish = |text: &str| {
            fs::create_dir(at(text)).unwrap();
            fs::write(at(text).join("number"), text).unwrap();
            symlink(text, at("next")).unwrap();
            fs::rename(at("next"), at("data")).unwrap();
        };
        publish("1");
        symlink("data/number", at("number")).unwrap();

        let (reloader, path, (attempted, attempts)) = (Reloader::default(), at("number"), channel());
        let number = reloader.load(move |files| {
            let number = files.document("number", &path, |file| file.number());
            attempted.send(number.is_ok()).unwrap();
            number
        });
        let number = number.unwrap();
        let mut changes = number.changes();
        let attempt = || attempts.recv_timeout(Duration::from_secs(60));
        assert_eq!(attempt(), Ok(true));

        publish("x");
        assert_eq!((attempt(), **number.get()), (Ok(false), 1));
        publish("2");
        assert_eq!(attempt(), Ok(true));
        changes.changed().await.unwrap();
        assert_eq!((**number.get(), number.version()), (2, 1));

        drop(reloader);
        assert_eq!(attempt(), Err(RecvTimeoutError::Disconnected));
    }

    #[test]
    fn a_reload_that_waits_holds_up_no_other() {
        let (folder, reloader, (began, beginnings)) =
            (tempfile::tempdir().unwrap(), Reloader::default(), channel());
        let held = ["slow", "other"].map(|name| {
            let (path, began, (release, released)) =
                (folder.path().join(name), began.clone(), channel::<()>());
            let mut files = Files::default();
            assert!(files.bytes(&path).is_err());
            reloader.follow(files, move |_| {
                began.send(name).unwrap();
                _ = released.recv();
                Ok(())
            });
            (name, release)
        });
        for (name, _) in &held {
            fs::write(folder.path().join(name), "").unwrap();
            assert_eq!(beginnings.recv_timeout(Duration::from_secs(60)), Ok(*name));
        }
    }
}
