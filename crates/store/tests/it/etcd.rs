//! What only etcd brings: other writers, outages, compaction, restores, and values that are not ours.

use std::sync::Arc;
use std::time::Duration;

use keelson_store::etcd::{Operation, Override, Range, Settings, Txn};
use keelson_store::{
    Backend, Collection, Error, Expected, Filter, Migration, OpenError, Options, Revision, Store,
    Subscription, TransferError, Undo,
};
use parking_lot::Mutex;

use crate::etcd_server::{Etcd, free_address};
use crate::fixture::*;
use crate::relay::Relay;

fn check(case: impl AsyncFnOnce(Etcd)) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime
        .block_on(async { tokio::time::timeout(Duration::from_secs(120), case(Etcd::new())).await })
        .unwrap();
}

fn join(etcd: &Etcd) -> Store {
    open(etcd.backend(), Options::default()).unwrap()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// What an observer believes the collection to hold.
fn view(collection: &Collection) -> (impl Fn() -> Vec<String> + use<>, Subscription) {
    let seen = Arc::new(Mutex::new(std::collections::BTreeMap::new()));
    let reader = seen.clone();
    let subscription = collection.observe(move |change| match change.new {
        Some(entry) => drop(seen.lock().insert(change.key.clone(), show(entry))),
        None => drop(seen.lock().remove(change.key).unwrap()),
    });
    (move || reader.lock().values().cloned().collect(), subscription)
}

#[test]
#[ignore = "needs etcd"]
fn a_write_through_one_store_is_behind_the_other_one_s_barrier() {
    check(async |etcd| {
        let stores = [join(&etcd), join(&etcd)];
        for turn in 0..200 {
            let (writer, reader) = (&stores[turn % 2], &stores[(turn + 1) % 2]);
            let written =
                writer.commit(put(&writer.collection("pods"), "n/a", &turn.to_string())).await.unwrap();
            reader.barrier().await.unwrap();
            assert_eq!(contents(&reader.collection("pods")), [show(&written)]);
        }
        assert_eq!(stores[0].foreign_changes(), stores[1].foreign_changes());
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_guard_fails_a_write_once_its_entry_has_changed() {
    check(async |etcd| {
        let store = join(&etcd);
        let (pods, kinds) = (store.collection("pods"), store.collection("kinds"));
        let kind = store.commit(put(&kinds, "pod", "x")).await.unwrap();
        let guarded = |path| store.commit(put(&pods, path, "x").guarded_by(kinds.clone(), kind.clone()));
        guarded("n/a").await.unwrap();
        etcd.set("/registry/kinds/pod", None).await;
        assert!(matches!(guarded("n/b").await, Err(Error::Conflict { current: None, .. })));
    });
}

#[test]
#[ignore = "needs etcd"]
fn claims_go_ahead_and_are_taken_back_if_their_object_fails() {
    check(async |etcd| {
        let store = join(&etcd);
        let (pods, claims) = (store.collection("pods"), store.collection("claims"));
        let outdated = store.commit(put(&claims, "count", "0")).await.unwrap();
        let group = |object, address, count| {
            let undo = Undo::Put(Box::new(put(&claims, "count", "as before")));
            vec![
                put(&claims, address, "x").ahead(Undo::Delete),
                put(&claims, "count", count).ahead(undo),
                object,
            ]
        };
        let entries = store.commit_all(group(put(&pods, "n/a", "x"), "first", "1")).await.unwrap();
        assert_eq!(
            entries.iter().map(|it| show(it)).collect::<Vec<_>>(),
            ["first 3:x", "count 4:1", "n/a 5:x"]
        );

        let taken = store.commit_all(group(swap(&pods, "n/a", Expected::Absent, "x"), "second", "2")).await;
        assert!(matches!(taken, Err(Error::Conflict { position: 2, current: Some(_) })));
        assert_eq!(store.revision(), Revision(5));

        let doomed = put(&pods, "n/b", "x").guarded_by(claims.clone(), outdated);
        assert!(store.commit_all(group(doomed, "second", "2")).await.is_err());
        assert_eq!(contents(&claims), ["count 9:as before", "first 3:x"]);
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_creation_whose_answer_is_lost_is_not_made_again_after_a_deletion() {
    check(async |etcd| {
        let relay = Relay::to(etcd.address).await;
        let store = open(Backend::Etcd(Settings::new(vec![relay.channel()])), Options::default()).unwrap();
        let (pods, client) = (store.collection("pods"), etcd.client().await);
        let stored = async || client.range(&Range::under("/registry/pods")).await.unwrap().count;
        let mut watch = pods.watch(store.revision(), Filter::default());

        relay.lose_answers();
        let creation = store.commit(put(&pods, "n/a", "x"));
        until(async || stored().await == 1).await;
        etcd.set("/registry/pods/n/a", None).await;
        relay.hang_up();

        assert_eq!(show(&creation.await.unwrap()), "n/a 2:x");
        assert_eq!(events(&mut watch, 2).await, ["ADDED n/a 2:x", "DELETED n/a 3:x"]);
        assert_eq!(stored().await, 0);
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_creation_that_arrives_after_it_was_given_up_is_void() {
    check(async |etcd| {
        let mut relay = Relay::to(etcd.address).await;
        let store = open(Backend::Etcd(Settings::new(vec![relay.channel()])), Options::default()).unwrap();
        let pods = store.collection("pods");
        let (held, creation) =
            tokio::join!(relay.hold("payload"), store.commit(put(&pods, "n/a", "payload")));
        creation.unwrap();
        store.commit(delete(&pods, "n/a")).await.unwrap();

        held.deliver().await;
        store.barrier().await.unwrap();
        assert_eq!(contents(&pods), [""; 0]);
    });
}

#[test]
#[ignore = "needs etcd"]
fn the_fence_of_another_server_fails_no_creation() {
    check(async |etcd| {
        let store = join(&etcd);
        let (pods, client) = (store.collection("pods"), etcd.client().await);
        let raise = Operation::put("/registry/keelson/fence".into(), "".into(), 0);
        let fence = Txn { then: vec![raise], ..Txn::default() };
        for number in 0..100 {
            let creation = async { store.commit(put(&pods, &format!("n/{number}"), "x")).await };
            let (raised, created) = tokio::join!(client.txn(&fence), creation);
            raised.unwrap();
            created.unwrap();
        }
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_deletion_whose_answer_is_lost_is_in_doubt_since_another_may_have_made_it() {
    check(async |etcd| {
        etcd.set("/registry/pods/n/a", Some(b"x")).await;
        let relay = Relay::to(etcd.address).await;
        let store = open(Backend::Etcd(Settings::new(vec![relay.channel()])), Options::default()).unwrap();
        let client = etcd.client().await;

        relay.lose_answers();
        let deletion = store.commit(delete(&store.collection("pods"), "n/a"));
        until(async || client.range(&Range::under("/registry/pods")).await.unwrap().count == 0).await;
        relay.hang_up();
        assert!(matches!(deletion.await, Err(Error::InDoubt(_))));
    });
}

#[test]
#[ignore = "needs etcd"]
fn an_outage_fails_requests_and_ends_no_watch() {
    check(async |mut etcd| {
        let members =
            [crate::etcd_server::channel(free_address())].into_iter().chain(etcd.members()).collect();
        let store = open(Backend::Etcd(Settings::new(members)), Options::default()).unwrap();
        let pods = store.collection("pods");
        let mut watch = pods.watch(store.revision(), Filter::default());
        store.commit(put(&pods, "n/a", "x")).await.unwrap();
        etcd.kill();
        until(async || store.health().is_err()).await;
        assert!(matches!(store.barrier().await, Err(Error::Unavailable(_))));
        assert!(matches!(store.commit(put(&pods, "n/b", "x")).await, Err(Error::Unavailable(_))));

        etcd.start();
        etcd.set("/registry/pods/n/c", Some(b"x")).await;
        assert_eq!(events(&mut watch, 2).await, ["ADDED n/a 2:x", "ADDED n/c 3:x"]);
        store.commit(put(&pods, "n/b", "x")).await.unwrap();
    });
}

/// `meanwhile` has etcd to itself, at another address, and leaves `n/b` and `n/c`.
fn check_reload(meanwhile: impl AsyncFnOnce(&mut Etcd), wanted: [&str; 2]) {
    check(async |mut etcd| {
        etcd.set("/registry/pods/n/b", Some(b"first")).await;
        etcd.kill();
        etcd.copy("data", "snapshot");
        etcd.start();
        let store = join(&etcd);
        let pods = store.collection("pods");
        for path in ["n/a", "n/b", "n/a"] {
            store.commit(put(&pods, path, "later")).await.unwrap();
        }
        let ((believed, _subscription), left_at) = (view(&pods), store.revision());
        let mut watch = pods.watch(left_at, filter("", "", "metadata.name=untouched"));
        assert!(watch.try_next().unwrap().is_none());

        etcd.kill();
        let address = std::mem::replace(&mut etcd.address, free_address());
        meanwhile(&mut etcd).await;
        etcd.kill();
        etcd.address = address;
        etcd.start();

        assert!(matches!(watch.next().await, Err(Error::Expired { .. })));
        until(async || store.barrier().await.is_ok()).await;
        assert_eq!(
            (contents(&pods), believed()),
            (wanted.map(String::from).into(), wanted.map(String::from).into())
        );
        assert!(matches!(pods.watch(left_at, Filter::default()).next().await, Err(Error::Expired { .. })));
        let mut watch = pods.watch(pods.snapshot().revision(), Filter::default());
        let written = store.commit(put(&pods, "n/d", "x")).await.unwrap();
        assert_eq!(events(&mut watch, 1).await, [format!("ADDED {}", show(&written))]);
    });
}

#[test]
#[ignore = "needs etcd"]
fn changes_that_were_compacted_away_bring_a_reload() {
    let meanwhile = async |etcd: &mut Etcd| {
        etcd.start();
        etcd.set("/registry/pods/n/c", Some(b"x")).await;
        let deletion = etcd.set("/registry/pods/n/a", None).await;
        etcd.client().await.compact(deletion).await.unwrap();
    };
    check_reload(meanwhile, ["n/b 4:later", "n/c 6:x"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_restore_brings_a_reload_even_if_others_have_written_past_it() {
    for (writes, last) in [(1, "n/c 3:x"), (9, "n/c 11:x")] {
        let meanwhile = async |etcd: &mut Etcd| {
            etcd.copy("snapshot", "data");
            etcd.start();
            for _ in 0..writes {
                etcd.set("/registry/pods/n/c", Some(b"x")).await;
            }
        };
        check_reload(meanwhile, ["n/b 2:first", last]);
    }
}

#[test]
#[ignore = "needs etcd"]
fn an_unreadable_value_fails_only_what_needs_it() {
    check(async |etcd| {
        etcd.set("/registry/pods/early/bad", Some(b"\xff")).await;
        for foreign in ["/registry/pods/a/b/c", "/registry-other/pods/n/a", "elsewhere"] {
            etcd.set(foreign, Some(b"\xff")).await;
        }
        let store = join(&etcd);
        let pods = store.collection("pods");
        let error = pods.check_all_readable(&Filter::default()).unwrap_err().to_string();
        assert!(error.contains("/registry/pods/early/bad"), "{error}");
        let refused = store.commit(swap(&pods, "early/bad", Expected::Absent, "x")).await;
        assert!(matches!(refused, Err(Error::Unreadable { .. })));

        store.commit(put(&pods, "n/a", "x")).await.unwrap();
        pods.check_all_readable(&Filter::in_namespace("n")).unwrap();
        let mut watch = pods.watch(store.revision(), Filter::default());
        etcd.set("/registry/pods/n/a", Some(b"\xff")).await;
        assert!(matches!(watch.next().await, Err(Error::Expired { .. })));
        assert!(pods.check_readable(&key("n/a")).is_err() && pods.check_readable(&key("n/b")).is_ok());

        etcd.set("/registry/pods/early/bad", None).await;
        let mended = etcd.set("/registry/pods/n/a", Some(b"y")).await;
        store.barrier().await.unwrap();
        assert!(!store.has_faults());
        assert_eq!(contents(&pods), [format!("n/a {mended}:y")]);
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_migration_that_did_not_finish_is_not_served() {
    check(async |etcd| {
        etcd.set("/registry/keelson/migrating", Some(b"")).await;
        assert!(matches!(open(etcd.backend(), Options::default()), Err(OpenError::HalfCopied)));
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_migration_is_served_only_once_it_is_verified() {
    let (runtime, directory) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let source = open_directory(directory.path(), 1 << 20).unwrap();
    runtime.block_on(source.commit(put(&source.collection("pods"), "n/a", "x"))).unwrap();
    source.close();
    for is_disturbed in [false, true] {
        let _inside = runtime.enter();
        let etcd = Etcd::new();
        runtime.block_on(etcd.client());
        let is_marked = || matches!(open(etcd.backend(), Options::default()), Err(OpenError::HalfCopied));
        // What a kill at that moment would leave.
        let progress = |stage: &str, _, _| {
            assert!(is_marked(), "{stage}");
            if is_disturbed && stage == "Copying" {
                runtime.block_on(etcd.set("/registry/pods/n/a", Some(b"another's")));
            }
        };
        let migration = Migration {
            etcd: &Settings::new(etcd.members()),
            directory: directory.path(),
            codec: Arc::new(Toy),
            sealing: Options::default().sealing,
            runtime: runtime.handle().clone(),
            progress: &progress,
        };
        match migration.copy_to_etcd() {
            Ok(_) => assert_eq!(contents(&join(&etcd).collection("pods")).len(), 1),
            Err(error) => assert!(matches!(error, TransferError::InUse), "{error}"),
        }
        assert_eq!(is_marked(), is_disturbed);
    }
}

#[test]
#[ignore = "needs etcd"]
fn an_override_has_its_own_keys_and_revisions() {
    check(async |main| {
        let other = Etcd::new();
        main.set("/registry/events/n/left-behind", Some(b"x")).await;
        let overrides =
            vec![Override { resources: vec![(String::new(), "events".into())], members: other.members() }];
        let settings = Settings { overrides, ..Settings::new(main.members()) };
        let store = open(Backend::Etcd(settings), Options::default()).unwrap();
        let (pods, notes) = (store.collection("pods"), store.collection("events"));
        store.commit_all(vec![put(&pods, "n/a", "x"), put(&notes, "n/a", "y")]).await.unwrap();
        other.set("/registry/events/n/b", Some(b"z")).await;
        other.set("/registry/pods/n/stray", Some(b"z")).await;
        store.barrier_for(&notes).await.unwrap();
        assert_eq!((contents(&pods), pods.revision()), (vec!["n/a 3:x".into()], Revision(3)));
        assert_eq!(
            (contents(&notes), notes.revision()),
            (vec!["n/a 2:y".into(), "n/b 3:z".into()], Revision(4))
        );
    });
}

#[test]
#[ignore = "needs etcd"]
fn entries_that_expire_together_share_a_lease() {
    check(async |etcd| {
        let (store, hour) = (join(&etcd), Some(Duration::from_secs(3600)));
        for path in ["n/a", "n/b"] {
            store.commit(put(&store.collection("events"), path, "x").time_to_live(hour)).await.unwrap();
        }
        let client = etcd.client().await;
        let stored = client.range(&Range::under("/registry")).await.unwrap().items;
        assert_eq!(stored[0].lease, stored[1].lease);
        assert!((3500..=3660).contains(&client.seconds_left(stored[0].lease).await.unwrap().unwrap()));
    });
}

#[test]
#[ignore = "needs etcd"]
fn servers_compact_through_stock_s_key() {
    check(async |etcd| {
        let settings =
            Settings { compaction_interval: Duration::from_millis(50), ..Settings::new(etcd.members()) };
        let _stores = [(); 2].map(|()| open(Backend::Etcd(settings.clone()), Options::default()).unwrap());
        let (written, client) = (etcd.set("/registry/pods/n/a", Some(b"x")).await, etcd.client().await);
        until(async || client.range(&Range { revision: written, ..Range::of("any") }).await.is_err()).await;
        let mark = client.range(&Range::of("compact_rev_key")).await.unwrap().items.remove(0).value;
        assert!(str::from_utf8(&mark).unwrap().parse::<u64>().unwrap() > written);
    });
}
