//! Random histories, compared with a list of every state that there has been.

use std::collections::BTreeMap;

use keelson_store::{Backend, Error, Expected, Options, Revision, Store, Watch, Write};

use crate::etcd_server::Etcd;
use crate::fixture::*;

/// A namespace, a label selector and a field selector; and the same as a test of a path and a text.
type Choice = (&'static str, &'static str, &'static str, fn(&str, &str) -> bool);

const CHOICES: [Choice; 9] = [
    ("", "", "", |_, _| true),
    ("a", "", "", |path, _| path.starts_with("a/")),
    ("", "", "metadata.namespace=a-b", |path, _| path.starts_with("a-b/")),
    ("a", "", "metadata.namespace=b", |_, _| false),
    ("", "tier=web", "", |_, text| text.starts_with("web")),
    ("", "", "node=n1", |_, text| text.contains(" n1 ")),
    ("b", "tier!=web", "node=", |path, text| path.starts_with("b/") && text.starts_with("db  ")),
    ("", "", "metadata.name=1", |path, _| path.ends_with("/1")),
    ("a", "", "metadata.name=1", |path, _| path == "a/1"),
];

/// Each path's revision and text.
type State = BTreeMap<String, (u64, String)>;

struct Trial {
    random: fastrand::Rng,
    backend: Backend,
    store: Store,
    /// The state at revision `n` is at index `n`.
    states: Vec<State>,
    opened_at: usize,
    /// Each with the revision up to which it has been checked.
    watches: Vec<(Watch, Choice, usize)>,
}

fn options() -> Options {
    Options { log_bytes: 16 << 10, ..Options::default() }
}

impl Trial {
    fn now(&self) -> usize {
        self.states.len() - 1
    }

    fn path(&mut self) -> String {
        let names = if self.random.bool() { 3 } else { 80 };
        format!("{}/{}", self.random.choice(["a", "a-b", "a0", "b"]).unwrap(), self.random.u32(..names))
    }

    async fn write(&mut self) {
        let (pods, path, mut state) =
            (self.store.collection("pods"), self.path(), self.states[self.now()].clone());
        let current = state.get(&path).map(|(revision, _)| Revision(*revision));
        let right = current.map_or(Expected::Absent, Expected::At);
        let (tier, node) = (self.random.choice(["web", "db"]), self.random.choice(["", "n1", "n2"]));
        let text = format!("{} {} {}", tier.unwrap(), node.unwrap(), self.random.u64(..));
        let write = match (self.random.u8(..10), current) {
            (0, _) => {
                let wrong = if current.is_some() { Expected::Absent } else { Expected::At(Revision(2)) };
                let refused = self.store.commit(swap(&pods, &path, wrong, &text)).await;
                let Err(Error::Conflict { current: found, .. }) = refused else { panic!("{refused:?}") };
                return assert_eq!(found.map(|entry| entry.revision), current);
            }
            (1, _) => put(&self.store.collection("other"), &path, &text),
            (2..5, Some(revision)) => {
                state.remove(&path);
                Write::delete(&pods, key(&path), revision)
            }
            _ => {
                state.insert(path.clone(), (self.states.len() as u64, text.clone()));
                swap(&pods, &path, right, &text)
            }
        };
        self.states.push(state);
        assert_eq!(self.store.commit(write).await.unwrap().revision.0, self.now() as u64);
    }

    fn list(&mut self) {
        let (namespace, labels, fields, test) = self.random.choice(CHOICES).unwrap();
        let at = self.random.usize(self.opened_at..=self.now());
        let after = self.random.bool().then(|| self.path());
        let wanted: Vec<_> = (self.states[at].iter())
            .filter(|(path, (_, text))| test(path, text) && Some(*path) > after.as_ref())
            .map(|(path, (revision, text))| format!("{path} {revision}:{text}"))
            .collect();
        let snapshot = self.store.collection("pods").snapshot_at(Revision(at as u64)).unwrap();
        let mut cursor = snapshot.cursor(filter(namespace, labels, fields), after.as_deref().map(key));
        let mut listed: Vec<_> =
            cursor.by_ref().take(self.random.usize(..5)).map(|entry| show(&entry)).collect();
        assert_eq!(listed.len() + cursor.remaining(), wanted.len());
        listed.extend(cursor.map(|entry| show(&entry)));
        assert_eq!(listed, wanted);
    }

    fn start_watch(&mut self) {
        let choice @ (namespace, labels, fields, _) = self.random.choice(CHOICES).unwrap();
        let from = self.random.usize(self.opened_at..self.now() + 5);
        let watch =
            self.store.collection("pods").watch(Revision(from as u64), filter(namespace, labels, fields));
        self.watches.push((watch, choice, from));
        if self.watches.len() > 8 {
            self.watches.swap_remove(self.random.usize(..8));
        }
    }

    fn read_watches(&mut self) {
        for (watch, (.., test), checked) in &mut self.watches {
            let given = watch.try_next().unwrap().map(|batch| batch.events).unwrap_or_default();
            let reached = watch.reached().unwrap().0 as usize;
            assert!(reached >= (self.states.len() - 1).min(*checked + 256));
            let wanted = (*checked + 1..=reached).filter_map(|at| event_at(&self.states, at, *test));
            assert_eq!(given.iter().map(show_event).collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
            *checked = reached;
        }
    }

    fn reopen(&mut self) {
        if !matches!(self.backend, Backend::Memory) {
            self.store.close();
            self.store = open(self.backend.clone(), options()).unwrap();
            self.watches.clear();
            self.opened_at = self.now();
            assert_eq!(self.store.revision().0, self.now() as u64);
        }
    }
}

fn event_at(states: &[State], at: usize, test: fn(&str, &str) -> bool) -> Option<String> {
    let (before, after) = (&states[at - 1], &states[at]);
    let path = before.keys().chain(after.keys()).find(|path| before.get(*path) != after.get(*path))?;
    let [old, new] = [before, after].map(|state| state.get(path).filter(|(_, text)| test(path, text)));
    let kind = if old.is_none() { "ADDED" } else { new.map_or("DELETED", |_| "MODIFIED") };
    Some(format!("{kind} {path} {at}:{}", new.or(old)?.1))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_agrees_with_the_model() {
    for seed in 0..8 {
        println!("seed {seed}");
        let directory = tempfile::tempdir().unwrap();
        let etcd = if seed >= 6 { Etcd::if_named() } else { None };
        let backend = match &etcd {
            Some(etcd) => etcd.backend(),
            None if seed % 2 == 0 => Backend::Memory,
            None => Backend::Embedded(directory.path().into()),
        };
        let store = open(backend.clone(), options()).unwrap();
        let (random, states) = (fastrand::Rng::with_seed(seed), vec![State::new(); 2]);
        let mut trial = Trial { random, backend, store, states, opened_at: 1, watches: Vec::new() };
        for _ in 0..1000 {
            match trial.random.u8(..100) {
                0 => trial.reopen(),
                1..5 => trial.start_watch(),
                5..15 => trial.read_watches(),
                15..35 => trial.list(),
                _ => trial.write().await,
            }
        }
    }
}
