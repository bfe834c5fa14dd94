//! A registry in memory. An object is named by the path `plural/namespace/name` or `plural/name`.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use keelson_controllers::{Config, Controllers, Selection};
use keelson_object::{Status, Value, patch, yaml};
use keelson_registry::{
    Admission, Attempt, Backend, CreateAuthorizer, DeleteOptions, Objects, Operation, Propagation, Registry,
    Request, Revision, Wiring, WriteOptions, metadata_mut,
};

pub(crate) struct Cluster {
    pub(crate) registry: Registry,
    pub(crate) config: Config,
    gate: Arc<Gate>,
    controllers: Option<Controllers>,
}

#[derive(Default)]
struct Gate {
    refuses_deletions: AtomicBool,
}

#[async_trait]
impl Admission for Gate {
    async fn mutate(&self, _: &Attempt<'_>, _: Option<&mut Value>) -> Result<(), Status> {
        Ok(())
    }

    async fn validate(&self, attempt: &Attempt<'_>, _: Option<&Value>) -> Result<(), Status> {
        let is_content = !attempt.request.namespace.is_empty();
        if attempt.operation == Operation::Delete
            && is_content
            && self.refuses_deletions.load(Ordering::SeqCst)
        {
            return Err(Status::bad_request("not now"));
        }
        Ok(())
    }
}

#[async_trait]
impl CreateAuthorizer for Gate {
    async fn authorize_create(&self, _: &Request) -> Result<(), Status> {
        Ok(())
    }
}

impl Cluster {
    /// Nothing runs until `start`.
    pub(crate) fn new(controllers: &str) -> Self {
        let gate = Arc::new(Gate::default());
        let wiring = Wiring {
            admission: gate.clone(),
            authorizer: gate.clone(),
            actions: Vec::new(),
            takeovers: None,
        };
        let registry = Registry::new(Objects::open(Backend::Memory).unwrap(), Default::default(), wiring);
        let controllers: Vec<_> = controllers.split_terminator(',').map(String::from).collect();
        let config = Config {
            advertise_address: [192, 0, 2, 1].into(),
            secure_port: 6443,
            reconciler: Default::default(),
            host: None,
            node_port: None,
            trust: Default::default(),
            policy: Vec::new(),
            housekeeping: Selection::parse(&controllers, false).unwrap(),
            nodes: 0,
            root_ca: certificate(3000),
        };
        Self { registry, config, gate, controllers: None }
    }

    pub(crate) async fn running(controllers: &str) -> Self {
        let mut cluster = Self::new(controllers);
        cluster.start().await;
        cluster
    }

    /// Starts, or restarts.
    pub(crate) async fn start(&mut self) {
        if let Some(controllers) = self.controllers.take() {
            controllers.stop().await;
        }
        self.controllers =
            Some(keelson_controllers::start(&self.registry, self.config.clone()).await.unwrap());
    }

    pub(crate) fn refuse_deletions(&self, refuse: bool) {
        self.gate.refuses_deletions.store(refuse, Ordering::SeqCst);
    }

    pub(crate) fn revision(&self) -> Revision {
        self.registry.objects().store().revision()
    }

    pub(crate) fn get(&self, path: &str) -> Option<Value> {
        let request = self.request(path);
        Some(self.registry.objects().get(&request.resource, &request.namespace, &request.name)?.to_value())
    }

    /// A field as JSON, or `-` if it or the object is missing. Steps are parted by spaces.
    pub(crate) fn field(&self, path: &str, field: &str) -> String {
        let object = self.get(path).unwrap_or_default();
        let found = field.split(' ').try_fold(&object, |value, step| match step.parse::<usize>() {
            Ok(index) => value.as_list()?.get(index),
            Err(_) => value.get(step),
        });
        found.map_or("-".into(), |value| value.as_str().map_or_else(|| value.to_string(), String::from))
    }

    pub(crate) async fn create(&self, path: &str, body: &str) {
        let request = self.request(path);
        let mut object = parse(body);
        metadata_mut(&mut object).name().set(&request.name);
        keelson_object::normalize(&mut object, &request.resource.schema).unwrap();
        let request = Request { name: "".into(), ..request };
        self.registry.create(&request, object, &WriteOptions::default()).await.unwrap();
    }

    pub(crate) async fn merge(&self, path: &str, changes: &str) {
        self.merge_part(path, "", changes).await;
    }

    pub(crate) async fn merge_part(&self, path: &str, subresource: &'static str, changes: &str) {
        let (request, mut object) = (self.request(path).through(subresource), self.get(path).unwrap());
        patch::merge(&mut object, &parse(changes)).unwrap();
        keelson_object::normalize(&mut object, &request.resource.schema).unwrap();
        self.registry.update(&request, object, &WriteOptions::default()).await.unwrap();
    }

    pub(crate) async fn delete(&self, path: &str) {
        self.delete_with(path, None).await;
    }

    pub(crate) async fn delete_with(&self, path: &str, propagation: Option<Propagation>) {
        let options = DeleteOptions { propagation, ..DeleteOptions::default() };
        self.registry.delete(&self.request(path), &options).await.unwrap();
    }

    /// As a kubelet does when a Pod has stopped.
    pub(crate) async fn delete_now(&self, path: &str) {
        let options = DeleteOptions { grace_period_seconds: Some(0), ..DeleteOptions::default() };
        self.registry.delete(&self.request(path), &options).await.unwrap();
    }

    /// Waits until `look` gives `wanted` and writes have stopped.
    pub(crate) async fn settles<T: PartialEq<W> + Debug, W: Debug>(&self, look: impl Fn() -> T, wanted: W) {
        for _ in 0..300 {
            let before = self.revision();
            tokio::time::sleep(Duration::from_millis(50)).await;
            if self.revision() == before && look() == wanted {
                return;
            }
        }
        panic!(
            "wanted {wanted:?} and no more writes, but found {:?} at revision {}",
            look(),
            self.revision()
        );
    }

    pub(crate) async fn settles_on(&self, path: &str, field: &str, wanted: &str) {
        self.settles(|| self.field(path, field), wanted).await;
    }

    pub(crate) async fn loses(&self, path: &str) {
        self.settles(|| self.get(path), None).await;
    }

    pub(crate) fn request(&self, path: &str) -> Request {
        let (plural, rest) = path.split_once('/').unwrap();
        let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
        let resources = self.registry.objects().catalog().resources();
        Request::internal(
            resources.iter().find(|resource| resource.plural == plural).unwrap(),
            namespace,
            name,
        )
    }
}

pub(crate) fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap()
}

/// A new self-signed certificate that expires in `year`.
pub(crate) fn certificate(year: i32) -> String {
    let mut parameters = rcgen::CertificateParams::default();
    parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
    parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
}
