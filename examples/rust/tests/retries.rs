//! The operator meets a server that misbehaves. Each test has a copy of one that was prepared once.

use std::sync::LazyLock;
use std::time::Duration;

use greeter::{Greeting, GreetingSpec};
use keelson::{Fault, Snapshot, TestServer};
use kube::runtime::wait::await_condition;
use kube::{Api, CustomResourceExt};
use tokio::time::timeout;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const PATIENCE: Duration = Duration::from_secs(60);

static PREPARED: LazyLock<Snapshot> = LazyLock::new(|| {
    let server = TestServer::builder().apply_object(&Greeting::crd()).apply_object(&greeting("world"));
    server.start().unwrap().snapshot()
});

fn greeting(to: &str) -> Greeting {
    Greeting::new("first", GreetingSpec { to: to.into() })
}

async fn until_greeted(server: &TestServer, to: &str) -> Outcome {
    let greetings = Api::<Greeting>::default_namespaced(server.client());
    let is_greeted = |greeting: Option<&Greeting>| {
        greeting.and_then(|it| it.status.as_ref()).is_some_and(|it| it.greeted == to)
    };
    timeout(PATIENCE, await_condition(greetings, "first", is_greeted)).await??;
    Ok(())
}

#[tokio::test]
async fn refused_writes_are_tried_again() -> Outcome {
    let server = PREPARED.start()?;
    let throttles = server.faults().add(Fault::throttle(1).resource("configmaps").times(1))?;
    let conflicts = server.faults().add(Fault::conflict().subresource("status").times(1))?;
    tokio::spawn(greeter::run(server.client()));

    until_greeted(&server, "world").await?;
    assert_eq!(conflicts.strikes(), 1);
    timeout(PATIENCE, throttles.struck(1)).await?;
    Ok(())
}

#[tokio::test]
async fn a_change_is_seen_after_the_watch_has_expired() -> Outcome {
    let server = PREPARED.start()?;
    tokio::spawn(greeter::run(server.client()));
    until_greeted(&server, "world").await?;

    // Only the operator watches all namespaces.
    let expiry = Fault::expire(Duration::ZERO).resource("greetings").namespace("").times(1);
    timeout(PATIENCE, server.faults().add(expiry)?.struck(1)).await?;
    server.apply_object(&greeting("moon")).await?;
    until_greeted(&server, "moon").await
}
