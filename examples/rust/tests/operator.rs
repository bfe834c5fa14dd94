//! Each test has an API server of its own.

use std::time::Duration;

use greeter::{Greeting, GreetingSpec};
use k8s_openapi::api::core::v1::ConfigMap;
use keelson::TestServer;
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, Client, CustomResourceExt, ResourceExt};
use tokio::time::{Instant, timeout};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const PATIENCE: Duration = Duration::from_secs(60);

fn greeting(to: &str) -> Greeting {
    Greeting::new("first", GreetingSpec { to: to.into() })
}

#[tokio::test]
async fn a_greeting_has_a_card_for_as_long_as_it_lives() -> Outcome {
    let server = TestServer::builder().apply_object(&Greeting::crd()).start()?;
    tokio::spawn(greeter::run(server.client()));
    let greetings = Api::<Greeting>::default_namespaced(server.client());
    let cards = Api::<ConfigMap>::default_namespaced(server.client());

    greetings.create(&Default::default(), &greeting("world")).await?;
    let has_status = |greeting: Option<&Greeting>| greeting.is_some_and(|it| it.status.is_some());
    timeout(PATIENCE, await_condition(greetings.clone(), "first", has_status)).await??;
    let card = cards.get("first").await?;
    assert_eq!(card.data.as_ref().unwrap()["text"], "Hello, world!");

    // The server's garbage collector follows the owner reference.
    greetings.delete("first", &Default::default()).await?;
    timeout(PATIENCE, await_condition(cards, "first", conditions::is_deleted(&card.uid().unwrap())))
        .await??;
    Ok(())
}

/// This one connects as the program does, with TLS.
#[tokio::test]
async fn a_greeting_to_nobody_is_refused() -> Outcome {
    let server = TestServer::builder().apply_object(&Greeting::crd()).start()?;
    let greetings = Api::default_namespaced(Client::try_from(server.kube_config().await?)?);
    let refusal = greetings.create(&Default::default(), &greeting("")).await.unwrap_err();
    assert!(matches!(&refusal, kube::Error::Api(status) if status.code == 422), "{refusal}");
    Ok(())
}

/// A paused clock stands still while a request is answered, and runs on beside a watch.
#[tokio::test(start_paused = true)]
async fn a_greeting_is_still_there_a_day_later() -> Outcome {
    let server = TestServer::builder().without_socket().apply_object(&Greeting::crd()).start()?;
    let (greetings, began) = (Api::<Greeting>::default_namespaced(server.client()), Instant::now());
    timeout(PATIENCE, server.apply_object(&greeting("tomorrow"))).await??;
    let _watch = timeout(PATIENCE, greetings.watch(&Default::default(), "0")).await??;
    timeout(PATIENCE, greetings.list(&Default::default())).await??;
    assert_eq!(began.elapsed(), Duration::ZERO);

    tokio::time::sleep(Duration::from_secs(24 * 3600)).await;
    assert_eq!(greetings.get("first").await?.spec.to, "tomorrow");
    Ok(())
}
