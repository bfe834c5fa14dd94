//! What every namespace has: the ServiceAccount `default`, and the ConfigMap `kube-root-ca.crt`.

use std::collections::HashSet;
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::{Status, Str, Value, value};
use keelson_registry::Registry;
use keelson_types::core::v1::{ConfigMap, ConfigMapMut};
use keelson_types::view::{Editor, View};
use parking_lot::Mutex;

use crate::certificates::publishable;
use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

const CA_KEY: &str = "ca.crt";

pub(super) fn default_account(registry: &Registry) -> Result<Loop, Status> {
    prepare(registry, "serviceaccounts", value!({"metadata": {"name": "default"}}))
}

pub(super) fn root_certificate(registry: &Registry, root_ca: &str) -> Result<Loop, Status> {
    let annotations =
        value!({"kubernetes.io/description": "The certificates with which Pods verify the API server."});
    let metadata = value!({"name": "kube-root-ca.crt", "annotations": annotations});
    prepare(registry, "configmaps", value!({"metadata": metadata, "data": {CA_KEY: publishable(&[root_ca])}}))
}

fn prepare(registry: &Registry, plural: &str, object: Value) -> Result<Loop, Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "namespace_furnishing")));
    let (namespaces, resource) =
        (objects.catalog().require("", "namespaces")?, objects.catalog().require("", plural)?);
    let name = Str::from(keelson_registry::metadata(&object).name().get());
    let visit = {
        let (queue, resource, name) = (queue.clone(), resource.clone(), name.clone());
        move |namespace: &str| queue.add(Target::new(&resource, namespace, &name))
    };
    let furnisher = Arc::new(Furnisher {
        registry: registry.clone(),
        namespaces: namespaces.clone(),
        object,
        unvisited: Mutex::default(),
    });
    let observers = vec![
        objects.observe(namespaces, {
            let (visit, furnisher) = (visit.clone(), furnisher.clone());
            move |change| {
                if change.before().is_none() {
                    furnisher.unvisited.lock().insert(change.name().into());
                    visit(change.name());
                }
            }
        })?,
        objects.observe(resource, move |change| {
            if change.name() == name && change.before().is_some() {
                visit(change.namespace());
            }
        })?,
    ];
    Ok(queue.drive(furnisher, observers))
}

struct Furnisher {
    registry: Registry,
    namespaces: Arc<Resource>,
    object: Value,
    /// The namespaces that have not been looked at since the server started.
    unvisited: Mutex<HashSet<Str>>,
}

impl Controller for Furnisher {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let objects = self.registry.objects();
        let namespace = objects.get(&self.namespaces, "", &target.namespace);
        if namespace.is_some_and(|namespace| !namespace.lifecycle().is_deleting()) {
            match target.get(objects) {
                Some(stored) => self.refresh_certificates(target, stored.to_value()).await?,
                None => {
                    let mut object = self.object.clone();
                    keelson_object::normalize(&mut object, &target.resource.schema)?;
                    target.create(&self.registry, object).await?;
                }
            }
        }
        self.unvisited.lock().remove(&target.namespace);
        Ok(())
    }
}

impl Furnisher {
    /// Other certificates are replaced only at start. Later they are a controller manager's, which
    /// would put them straight back.
    async fn refresh_certificates(&self, target: &Target, mut live: Value) -> Result<(), Status> {
        let Some(ours) = ConfigMap::new(&self.object).data().get(CA_KEY) else { return Ok(()) };
        let theirs = ConfigMap::new(&live).data().get(CA_KEY).unwrap_or_default();
        let is_first_visit = self.unvisited.lock().contains(&target.namespace);
        if !theirs.contains(ours) && (is_first_visit || !theirs.contains("BEGIN CERTIFICATE")) {
            ConfigMapMut::new(&mut live).data().insert(CA_KEY, ours);
            target.update(&self.registry, live).await?;
        }
        Ok(())
    }
}
