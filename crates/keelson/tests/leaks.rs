//! Dropping a test server frees all that it took. This counts the whole process, so it has one to itself.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::alloc::System;
use std::net::TcpStream;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use keelson::{Fault, Snapshot, TestServer};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tower_service::Service;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;
static ALONE: Mutex<()> = Mutex::new(());

const WIDGETS: &str = include_str!("it/testing/widgets.yaml");
/// Enough for each kind of round to fill the tables that a process makes once.
const WARM_UP: usize = 6;

#[test]
fn dropped_servers_leave_nothing() {
    start_and_drop(24);
}

#[test]
#[ignore = "slow in a debug build"]
fn a_thousand_dropped_servers_leave_nothing() {
    start_and_drop(1000);
}

fn start_and_drop(count: usize) {
    let _alone = ALONE.lock();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let snapshot = TestServer::builder().apply_yaml(WIDGETS).start().unwrap().snapshot();
    let rounds = |count| (0..count).for_each(|number| runtime.block_on(round(number, &snapshot)));
    let (threads, descriptors) = (count_entries("task"), count_entries("fd"));
    rounds(WARM_UP);
    let before = live_heap();
    rounds(count);
    let after = live_heap();

    println!("live allocations and bytes: {before:?} before {count} servers, and {after:?} after");
    // `arc-swap` keeps a record for each of the most threads that ever ran at once, so one more may appear.
    assert!(after.0 - before.0 <= 4 && after.1 - before.1 <= 2048);
    assert_eq!(count_entries("fd"), descriptors);
    assert!(rustls::crypto::CryptoProvider::get_default().is_none() && !tracing::dispatcher::has_been_set());
    // The kernel lists a thread for a moment after it has been joined.
    let deadline = Instant::now() + Duration::from_secs(5);
    while count_entries("task") > threads {
        assert!(Instant::now() < deadline, "a thread is left");
        std::thread::yield_now();
    }
}

/// Each server is dropped in mid-work: with a watch, a connection and a deletion under way.
async fn round(number: usize, snapshot: &Snapshot) {
    let server = match number % 3 {
        0 => TestServer::builder().nodes(1).fault(Fault::conflict()).apply_yaml(WIDGETS).start(),
        1 => {
            snapshot.builder().apply_yaml("{apiVersion: v1, kind: Namespace, metadata: {name: more}}").start()
        }
        _ => snapshot.start(),
    };
    let server = server.unwrap();
    let mut service = server.service();
    let mut call = async |method: &str, path: &str| {
        let request = http::Request::builder().method(method).uri(path).body(Full::<Bytes>::default());
        let response = service.call(request.unwrap()).await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.into_body()
    };
    let mut watch = call("GET", "/apis/example.com/v1/widgets?watch=true").await;
    watch.frame().await.unwrap().unwrap();
    let path = ["/apis", "/metrics", "/apis/example.com/v1/widgets"][number % 3];
    call("GET", path).await.collect().await.unwrap();
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
    call("DELETE", ["/api/v1/namespaces/shop", definition][number % 2]).await;
    let address = server.url().unwrap().replace("https://", "");
    let _connection = TcpStream::connect(&address).unwrap();
    let kubeconfig = server.kubeconfig_path().unwrap().to_owned();

    drop(server);
    assert!(!kubeconfig.exists());
}

fn live_heap() -> (isize, isize) {
    let stats = ALLOCATOR.stats();
    let allocations = stats.allocations.wrapping_sub(stats.deallocations);
    (allocations.cast_signed(), stats.bytes_allocated.wrapping_sub(stats.bytes_deallocated).cast_signed())
}

/// A port that is still open is a descriptor.
fn count_entries(folder: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{folder}")).unwrap().count()
}
