//! What every back end promises. Each case runs on all of them, and so on etcd if one is named.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_store::{Backend, Error, Event, Expected, Filter, Options, Revision, Store};
use parking_lot::Mutex;

use crate::etcd_server::Etcd;
use crate::fixture::*;

fn check(options: Options, case: impl AsyncFn(Store)) {
    let directory = tempfile::tempdir().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    let (_current, etcd) = (runtime.enter(), Etcd::if_named());
    let own = [Backend::Memory, Backend::Embedded(directory.path().into())];
    for backend in own.into_iter().chain(etcd.as_ref().map(Etcd::backend)) {
        let case = case(open(backend, options.clone()).unwrap());
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(120), case).await }).unwrap();
    }
}

/// The revision of the write at `position` in a group whose first is at `first`.
fn in_group(store: &Store, first: u64, position: u64) -> u64 {
    if store.is_shared() { first } else { first + position }
}

fn short_history() -> Options {
    Options { history_bytes: 16 << 10, ..Options::default() }
}

#[test]
fn a_group_commits_whole_or_not_at_all() {
    check(Options::default(), async |store| {
        let (pods, nodes) = (store.collection("pods"), store.collection("nodes"));
        let both = store.commit_all(vec![put(&pods, "n/a", "x"), put(&nodes, "a", "y")]).await.unwrap();
        let last = in_group(&store, 2, 1);
        assert_eq!(
            both.iter().map(|entry| show(entry)).collect::<Vec<_>>(),
            ["n/a 2:x", &format!("a {last}:y")]
        );

        for second in [swap(&nodes, "a", Expected::Absent, "z"), put(&pods, "n/b", "again")] {
            let refused = store.commit_all(vec![put(&pods, "n/b", "z"), second]).await;
            assert!(matches!(refused, Err(Error::Conflict { position: 1, .. })));
        }
        assert_eq!(
            (contents(&pods), store.barrier().await.unwrap()),
            (vec!["n/a 2:x".into()], Revision(last))
        );
    });
}

#[test]
fn racing_writers_lose_no_update_and_a_watcher_misses_none() {
    check(Options::default(), async |store| {
        let pods = store.collection("pods");
        let start = store.commit(put(&pods, "n/a", "0")).await.unwrap();
        let mut watch = pods.watch(start.revision, Filter::default());
        for _ in 0..8 {
            let (store, pods, mut seen) = (store.clone(), pods.clone(), start.clone());
            tokio::spawn(async move {
                let mut left = 50;
                while left > 0 {
                    let count: u32 = show(&seen).rsplit(':').next().unwrap().parse().unwrap();
                    let write = swap(&pods, "n/a", Expected::At(seen.revision), &(count + 1).to_string());
                    match store.commit(write).await {
                        Ok(entry) => (seen, left) = (entry, left - 1),
                        Err(Error::Conflict { current, .. }) => seen = current.unwrap(),
                        Err(error) => panic!("{error}"),
                    }
                }
            });
        }
        let wanted: Vec<_> = (1..=400).map(|count| format!("MODIFIED n/a {}:{count}", count + 2)).collect();
        assert_eq!(events(&mut watch, 400).await, wanted);
    });
}

#[test]
fn a_write_outlives_its_future_and_a_close() {
    check(Options::default(), async |store| {
        let pods = store.collection("pods");
        let mut watch = pods.watch(store.revision(), Filter::default());
        drop(store.commit(put(&pods, "n/a", "x")));
        store.wait_for(Revision(2)).await.unwrap();
        drop(store.commit(put(&pods, "n/b", "x")));
        store.close();
        assert_eq!(events(&mut watch, 2).await, ["ADDED n/a 2:x", "ADDED n/b 3:x"]);
        assert!(matches!(watch.next().await, Err(Error::Closed)));
        assert!(matches!(store.commit(put(&pods, "n/c", "x")).await, Err(Error::Closed)));
        assert!(store.health().is_err() && store.wait_for(Revision(4)).await.is_err());
    });
}

#[test]
fn observers_see_each_change_before_it_is_acknowledged() {
    check(Options::default(), async |store| {
        let (pods, seen) = (store.collection("pods"), Arc::new(Mutex::new(Vec::new())));
        store.commit(put(&pods, "n/a", "x")).await.unwrap();
        let (log, reader) = (seen.clone(), pods.clone());
        let subscription = pods.observe(move |change| {
            let [old, new] = [change.old, change.new].map(|entry| entry.map(|entry| entry.revision.0));
            assert_eq!(reader.get(change.key).map(|entry| entry.revision.0), new);
            log.lock().push((old, new));
        });
        store.commit(put(&pods, "n/a", "y")).await.unwrap();
        store.commit(delete(&pods, "n/a")).await.unwrap();
        drop(subscription);
        store.commit(put(&pods, "n/a", "z")).await.unwrap();
        assert_eq!(*seen.lock(), [(None, Some(2)), (Some(2), Some(3)), (Some(3), None)]);
    });
}

#[test]
fn a_write_whose_observer_panics_is_in_doubt() {
    check(Options::default(), async |store| {
        let pods = store.collection("pods");
        let _subscription = pods.observe(|_| panic!("a faulty view"));
        assert!(matches!(store.commit(put(&pods, "n/a", "x")).await, Err(Error::Failed(_))));
    });
}

#[test]
fn a_watcher_filters_what_is_too_large_for_the_writer() {
    check(Options::default(), async |store| {
        let pods = store.collection("pods");
        let mut watch = pods.watch(store.revision(), filter("", "tier=web", ""));
        assert!(watch.try_next().unwrap().is_none());
        for (path, tier) in [("n/a", "db"), ("n/b", "web")] {
            store.commit(put(&pods, path, &format!("{tier} {}", "n".repeat(20_000)))).await.unwrap();
        }
        assert!(matches!(&events(&mut watch, 1).await[..], [only] if only.starts_with("ADDED n/b")));
    });
}

#[test]
fn entries_expire_unless_written_again() {
    check(Options::default(), async |store| {
        let notes = store.collection("events");
        let lasting = |path, millis| put(&notes, path, "x").time_to_live(Some(Duration::from_millis(millis)));
        let mut watch = notes.watch(store.revision(), filter("", "", "metadata.name=brief"));
        store.commit(lasting("n/renewed", 300)).await.unwrap();
        // On a stalled machine the entry may expire first, and is then created anew.
        while store.commit(lasting("n/renewed", 3_600_000)).await.is_err() {}
        store.commit(lasting("n/brief", 300)).await.unwrap();
        assert!(events(&mut watch, 2).await[1].starts_with("DELETED n/brief"));
        assert!(notes.get(&key("n/renewed")).is_some() && notes.len() == 1);
    });
}

#[test]
fn initial_events_end_at_their_revision() {
    check(Options::default(), async |store| {
        let (pods, text) = (store.collection("pods"), "x".repeat(1000));
        store.commit_all((0..600).map(|n| put(&pods, &format!("n/{n:03}"), &text)).collect()).await.unwrap();
        let mut watch = pods.snapshot().watch(Filter::default());
        store.commit(put(&pods, "n/599", "y")).await.unwrap();
        let mut revisions = Vec::new();
        while watch.reached().is_none() {
            let batch = watch.next().await.unwrap();
            revisions.extend(batch.events.iter().map(|event| event.entry.revision.0));
            assert_eq!(batch.ends_snapshot, watch.reached());
        }
        let (wanted, last) = ((0..600).map(|n| in_group(&store, 2, n)).collect(), in_group(&store, 2, 599));
        assert_eq!((revisions, watch.reached()), (wanted, Some(Revision(last))));
        assert_eq!(events(&mut watch, 1).await, [format!("MODIFIED n/599 {}:y", last + 1)]);
    });
}

#[test]
fn a_batch_of_events_ends_with_a_whole_revision() {
    check(Options::default(), async |store| {
        let pods = store.collection("pods");
        let mut watch = pods.watch(store.revision(), Filter::default());
        store.commit_all((0..600).map(|n| put(&pods, &format!("n/{n:03}"), "x")).collect()).await.unwrap();
        let given = watch.next().await.unwrap().events;
        let reached = watch.reached().unwrap();
        assert_eq!(given.len(), pods.snapshot_at(reached).unwrap().iter().count());
    });
}

#[test]
fn only_those_who_would_miss_something_expire() {
    check(short_history(), async |store| {
        let (pods, nodes, start) = (store.collection("pods"), store.collection("nodes"), store.revision());
        let mut slow = pods.watch(start, Filter::default());
        let mut unconcerned = pods.watch(start, filter("", "tier=db", ""));
        assert!(unconcerned.try_next().unwrap().is_none());
        for _ in 0..200 {
            store.commit(put(&pods, "n/a", "web")).await.unwrap();
        }
        assert!(matches!(slow.next().await, Err(Error::Expired { .. })));
        assert!(matches!(pods.snapshot_at(start), Err(Error::Expired { .. })));
        assert!(matches!(pods.snapshot_at(Revision(999)), Err(Error::NotReached { .. })));
        assert_eq!(unconcerned.reached(), Some(Revision(201)));

        store.commit_all(vec![put(&pods, "n/b", "db"), put(&nodes, "a", "x")]).await.unwrap();
        assert_eq!(events(&mut unconcerned, 1).await, ["ADDED n/b 202:db"]);
        assert_eq!(
            events(&mut nodes.watch(start, Filter::default()), 1).await,
            [format!("ADDED a {}:x", in_group(&store, 202, 1))]
        );
    });
}

#[test]
fn history_grows_and_shrinks_with_the_store() {
    check(short_history(), async |store| {
        let (pods, bulk) = (store.collection("pods"), store.collection("bulk"));
        store.commit(put(&bulk, "a", &format!("x y {}", "z".repeat(1 << 20)))).await.unwrap();
        let start = store.revision();
        for _ in 0..200 {
            store.commit(put(&pods, "n/a", "web")).await.unwrap();
        }
        assert!(pods.snapshot_at(start).is_ok());
        store.commit(delete(&bulk, "a")).await.unwrap();
        store.commit(put(&pods, "n/a", "web")).await.unwrap();
        assert!(matches!(pods.snapshot_at(start), Err(Error::Expired { .. })));
    });
}

#[test]
fn history_ages_out_while_idle() {
    check(Options { history_age: Duration::from_millis(20), ..Options::default() }, async |store| {
        let pods = store.collection("pods");
        let first = Arc::downgrade(&store.commit(put(&pods, "n/a", "x")).await.unwrap());
        store.commit(put(&pods, "n/a", "y")).await.unwrap();
        while first.strong_count() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert!(pods.snapshot_at(Revision(2)).is_err() && pods.snapshot_at(Revision(3)).is_ok());
    });
}

#[test]
fn an_event_is_encoded_once_for_each_slot_and_kind() {
    check(short_history(), async |store| {
        let pods = store.collection("pods");
        store.commit(put(&pods, "n/a", "web")).await.unwrap();
        store.commit(put(&pods, "n/a", "db")).await.unwrap();
        let seen =
            |labels| pods.watch(Revision(2), filter("", labels, "")).try_next().unwrap().unwrap().events;
        let encode = |events: Vec<Event>, slot, text: &str| {
            events[0].encoded(slot, || Ok::<_, Infallible>(Bytes::from(text.to_owned()))).unwrap()
        };
        assert_eq!(encode(seen(""), 0, "first"), "first");
        assert_eq!(encode(seen("tier"), 0, "unused"), "first");
        assert_eq!(encode(seen(""), 1, "other slot"), "other slot");
        assert_eq!(encode(seen("tier=db"), 0, "other kind"), "other kind");
        encode(seen(""), 2, &"x".repeat(16 << 10));
        assert_eq!(encode(seen(""), 0, "past the budget"), "past the budget");
    });
}

#[test]
fn a_discarded_collection_goes_when_nothing_would_miss_it() {
    check(Options { history_bytes: 8, ..Options::default() }, async |store| {
        let [full, observed, emptied] = ["full", "observed", "emptied"].map(|name| store.collection(name));
        let _subscription = observed.observe(|_| ());
        store.commit(put(&full, "n/a", "x")).await.unwrap();
        let created = store.commit(put(&emptied, "n/a", "x")).await.unwrap().revision;
        store.commit(delete(&emptied, "n/a")).await.unwrap();
        // History is trimmed ahead of a write.
        store.commit(put(&store.collection("other"), "n/a", "x")).await.unwrap();
        [full, observed, emptied].into_iter().for_each(|collection| collection.discard());

        store.collection("new");
        let names: Vec<_> = store.collections().iter().map(|it| it.name().to_string()).collect();
        assert_eq!(names, ["full", "new", "observed", "other"]);
        assert!(matches!(store.collection("emptied").snapshot_at(created), Err(Error::Expired { .. })));
    });
}
