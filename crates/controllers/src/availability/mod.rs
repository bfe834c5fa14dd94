//! Keeps each APIService's Available condition, and learns what the remote servers offer.
//!
//! Nothing announces that a server has died, so this loop alone polls: while there is a remote API.

mod discovery;
mod endpoints;
mod openapi;
mod openapi_part;
mod resource_list;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join, select_ok};
use http::header::ACCEPT;
use keelson_kinds::Resource;
use keelson_object::{Status, Value};
use keelson_registry::{Change, Condition, Registry, RemoteApi, Stored};
use keelson_types::apiregistration::v1::APIService;
use keelson_types::view::View;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::meters;
use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

const PERIOD: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(5);
/// One of a Service's endpoints may be dead. The others get their turn after a short wait.
const PROBE_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(200)];

pub(crate) fn prepare(registry: &Registry) -> Result<[Loop; 2], Status> {
    let (objects, queue) =
        (registry.objects(), Arc::new(Queue::new(registry, "RemoteAvailabilityController")));
    let checker = Arc::new(Checker {
        registry: registry.clone(),
        api_services: objects.catalog().require("apiregistration.k8s.io", "apiservices")?.clone(),
        queue: queue.clone(),
        has_remote: Notify::new(),
        sources: openapi::Sources::default(),
    });
    let observe = |group, plural, notice: fn(&Checker, &Change<'_>)| {
        let checker = checker.clone();
        objects.observe(objects.catalog().require(group, plural)?, move |change| notice(&checker, change))
    };
    let observers = vec![
        observe("apiregistration.k8s.io", "apiservices", Checker::api_service_changed)?,
        observe("", "services", |checker, change| {
            checker.service_changed(change.namespace(), change.name())
        })?,
        observe("discovery.k8s.io", "endpointslices", Checker::slice_changed)?,
    ];
    Ok([queue.drive(checker.clone(), observers), Box::pin(checker.poll())])
}

struct Checker {
    registry: Registry,
    api_services: Arc<Resource>,
    queue: Arc<Queue>,
    has_remote: Notify,
    sources: openapi::Sources,
}

/// The reason and message of an Available condition.
struct Verdict {
    reason: &'static str,
    message: String,
}

impl Verdict {
    fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    fn status(&self) -> &'static str {
        if matches!(self.reason, "Local" | "Passed") { "True" } else { "False" }
    }
}

impl Controller for Checker {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let (registry, aggregator) = (&self.registry, self.registry.aggregator());
        // Read before the view: if that is any newer, the verdict conflicts and is not written.
        let stored = target.get(registry.objects());
        let (version, group) = target.name.split_once('.').unwrap_or_default();
        let Some((stored, api)) = stored.as_ref().zip(aggregator.find(group, version)) else {
            self.sources.forget(&target.name);
            let local = Verdict::new("Local", "This server serves the API itself");
            return match stored.filter(|stored| available(&stored.to_value()) != ("True", "Local")) {
                Some(stored) => self.pronounce(target, &stored, &local).await,
                None => Ok(()),
            };
        };
        self.has_remote.notify_one();

        if let Some(verdict) = endpoints::fault(registry.objects(), &api) {
            return self.pronounce(target, stored, &verdict).await;
        }
        if let Err(why) = self.probe(&api).await {
            let message = format!("GET {} failed: {why}", api.path());
            self.pronounce(target, stored, &Verdict::new("FailedDiscoveryCheck", &message)).await?;
            return Err(api.failure(message));
        }
        // Whoever waits for the condition finds the API in discovery.
        let resources = discovery::resources(registry, &api).await;
        aggregator.learn(&api, |advertised| advertised.resources = resources.clone().ok());
        self.pronounce(target, stored, &Verdict::new("Passed", "all checks passed")).await?;
        resources.map_err(|why| api.failure(format_args!("discovery failed: {why}")))?;

        let (v2, v3) = join(self.sources.learn_v2(registry, &api), openapi::learn_v3(registry, &api)).await;
        v2.and(v3).map_err(|why| api.failure(format_args!("its OpenAPI is unusable: {why}")))
    }
}

impl Checker {
    /// A change of message brings no check, so a failure that is worded anew each time starts no loop.
    fn api_service_changed(&self, change: &Change<'_>) {
        let (old, new) = (change.before().map(|old| old.to_value()), change.object());
        let is_same = |(old, new): (Value, Value)| {
            old.get("spec") == new.get("spec") && available(&old) == available(&new)
        };
        if !old.zip(new).is_some_and(is_same) {
            self.queue.add(Target::changed(&self.api_services, change));
        }
    }

    fn slice_changed(&self, change: &Change<'_>) {
        for slice in [change.before(), change.after()].into_iter().flatten() {
            self.service_changed(
                change.namespace(),
                slice.label(endpoints::SERVICE_LABEL).unwrap_or_default(),
            );
        }
    }

    fn service_changed(&self, namespace: &str, name: &str) {
        self.check_where(|api| {
            let service = api.server.service();
            (service.0, service.1) == (namespace, name)
        });
    }

    fn check_where(&self, is_wanted: impl Fn(&RemoteApi) -> bool) {
        for api in self.registry.aggregator().directory().remote().filter(|api| is_wanted(api)) {
            self.queue.add(Target::new(&self.api_services, "", &api.name()));
        }
    }

    async fn poll(self: Arc<Self>) {
        loop {
            self.has_remote.notified().await;
            sleep(PERIOD).await;
            // Each check asks for the next round.
            self.check_where(|_| true);
        }
    }

    async fn probe(&self, api: &RemoteApi) -> Result<(), String> {
        let path = &api.path();
        let attempts = PROBE_DELAYS.map(|delay| {
            Box::pin(async move {
                sleep(delay).await;
                api.server.probe(&self.registry, path, TIMEOUT).await
            })
        });
        select_ok(attempts).await.map(drop)
    }

    async fn pronounce(&self, target: &Target, stored: &Stored, verdict: &Verdict) -> Result<(), Status> {
        let live = stored.to_value();
        let mut object = live.clone();
        let (status, reason, message) = (verdict.status(), verdict.reason, &verdict.message);
        Condition { kind: "Available", status, reason, message }.set_on(&mut object);
        if object == live {
            return Ok(());
        }
        target.update_part(&self.registry, "status", object).await?;
        if status == "False" && available(&live).0 == "True" {
            meters::count_outage(self.registry.objects().metrics(), &target.name, reason);
        }
        Ok(())
    }
}

/// The status and reason of the Available condition.
fn available(object: &Value) -> (&str, &str) {
    let mut conditions = APIService::new(object).status().conditions().iter();
    let condition = conditions.find(|condition| condition.r#type() == "Available");
    condition.map(|condition| (condition.status().get(), condition.reason().get())).unwrap_or_default()
}

fn get(path: &str, accept: &str) -> Result<http::Request<Bytes>, String> {
    http::Request::get(path).header(ACCEPT, accept).body(Bytes::new()).map_err(|error| error.to_string())
}
