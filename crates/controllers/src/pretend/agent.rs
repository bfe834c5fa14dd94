//! What a pretend loop acts through: its queue, and its reads and writes, which pass admission.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use keelson_kinds::Resource;
use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Value, normalize, time, value};
use keelson_registry::{
    DeleteOptions, Filter, Lookup, Objects, Preconditions, Registry, Request, WriteOptions, metadata,
};
use keelson_types::coordination::v1::Lease;
use keelson_types::core::v1::EventMut;
use keelson_types::meta::v1::OwnerReference;
use keelson_types::view::{Editor, View};
use parking_lot::Mutex;

use super::ownership::reference_to;
use crate::queue::Queue;
use crate::target::Target;

/// A built-in resource's group and plural.
#[derive(Clone, Copy)]
pub(super) struct Kind(pub(super) &'static str, pub(super) &'static str);

pub(super) const CLAIMS: Kind = Kind("", "persistentvolumeclaims");
pub(super) const DEPLOYMENTS: Kind = Kind("apps", "deployments");
pub(super) const LEASES: Kind = Kind("coordination.k8s.io", "leases");
pub(super) const NODES: Kind = Kind("", "nodes");
pub(super) const PODS: Kind = Kind("", "pods");
pub(super) const QUOTAS: Kind = Kind("", "resourcequotas");
pub(super) const REPLICA_SETS: Kind = Kind("apps", "replicasets");
pub(super) const SERVICES: Kind = Kind("", "services");
pub(super) const STATEFUL_SETS: Kind = Kind("apps", "statefulsets");
const EVENTS: Kind = Kind("", "events");

pub(super) struct Agent {
    pub(super) registry: Registry,
    /// The kind that the loop looks after.
    resource: Arc<Resource>,
    pub(super) queue: Arc<Queue>,
    /// Those that cannot go on until something else changes.
    stalled: Mutex<HashSet<Target>>,
}

/// Waking.
impl Agent {
    pub(super) fn new(registry: &Registry, name: &str, kind: Kind) -> Result<Self, Status> {
        Ok(Self {
            registry: registry.clone(),
            resource: registry.objects().catalog().require(kind.0, kind.1)?.clone(),
            queue: Arc::new(Queue::new(registry, name)),
            stalled: Mutex::default(),
        })
    }

    pub(super) fn wake(&self, namespace: &str, name: &str) {
        self.queue.add(Target::new(&self.resource, namespace, name));
    }

    pub(super) fn wake_controller(&self, namespace: &str, reference: &Value) {
        let reference = OwnerReference::new(reference);
        if reference.kind() == self.resource.kind.as_str() {
            self.wake(namespace, reference.name().get());
        }
    }

    /// An empty namespace stands for all.
    pub(super) fn wake_all(&self, namespace: &str) {
        for stored in self.objects().list(&self.resource, within(namespace)) {
            self.wake(stored.namespace(), stored.name());
        }
    }

    pub(super) fn wake_stalled(&self) {
        self.stalled.lock().drain().for_each(|target| self.queue.add(target));
    }

    /// To be called before looking at what may be in the object's way, so that no change is missed.
    pub(super) fn await_change(&self, object: &Value) {
        self.stalled.lock().insert(self.subject(object));
    }

    pub(super) fn stop_awaiting(&self, target: &Target) {
        self.stalled.lock().remove(target);
    }

    pub(super) fn wake_after(&self, object: &Value, delay: Duration) {
        self.queue.add_after(self.subject(object), delay);
    }

    /// Whether `seconds` have passed since `start`. If not, `object` is woken when they have.
    pub(super) fn has_passed(&self, object: &Value, start: Option<Timestamp>, seconds: i64) -> bool {
        let Some(start) = start else { return false };
        let end = start.as_millisecond().saturating_add(seconds.saturating_mul(1000));
        let left = end.saturating_sub(Timestamp::now().as_millisecond());
        if left > 0 {
            self.wake_after(object, Duration::from_millis(left.unsigned_abs()));
        }
        left <= 0
    }

    /// Whether a kube-controller-manager holds its leader's Lease. If so, `object` is woken when that ends.
    pub(super) fn sees_manager(&self, object: &Value) -> bool {
        let lease = self.lookup(LEASES).value("kube-system", "kube-controller-manager").unwrap_or_default();
        let spec = Lease::new(&lease).spec();
        let renewed = spec.renew_time().option();
        renewed.is_some() && !self.has_passed(object, renewed, spec.lease_duration_seconds().get())
    }

    fn subject(&self, object: &Value) -> Target {
        Target::new(&self.resource, metadata(object).namespace().get(), metadata(object).name().get())
    }
}

/// Reading and writing.
impl Agent {
    pub(super) fn objects(&self) -> &Objects {
        self.registry.objects()
    }

    pub(super) fn lookup(&self, kind: Kind) -> Lookup {
        Lookup::new(self.objects(), kind.0, kind.1)
    }

    /// An empty namespace stands for all.
    pub(super) fn select(&self, kind: Kind, namespace: &str, labels: LabelSelector) -> Vec<Value> {
        let Ok(resource) = self.resource_of(kind) else { return Vec::new() };
        self.objects()
            .list(resource, Filter { labels, ..within(namespace) })
            .map(|it| it.to_value())
            .collect()
    }

    pub(super) fn count(&self, kind: Kind) -> usize {
        let extent = self.resource_of(kind).ok().and_then(|resource| self.objects().extent(resource));
        extent.map_or(0, |(count, _)| count)
    }

    pub(super) async fn create(&self, kind: Kind, mut object: Value) -> Result<Value, Status> {
        let resource = self.resource_of(kind)?;
        normalize(&mut object, &resource.schema)?;
        let request = Request::internal(resource, metadata(&object).namespace().get(), "");
        Ok(self.registry.create(&request, object, &WriteOptions::default()).await?.to_value())
    }

    /// Writes nothing if `edit` changes nothing, and conflicts if `object` is out of date.
    pub(super) async fn revise(
        &self,
        object: &Value,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Value, Status> {
        self.revise_part(object, "", edit).await
    }

    /// The same for the status.
    pub(super) async fn report(&self, object: &Value, edit: impl FnOnce(&mut Value)) -> Result<(), Status> {
        self.revise_part(object, "status", edit).await.map(drop)
    }

    /// Creates `wanted`, or gives the object of that name its labels, its owners and its content.
    pub(super) async fn put(&self, kind: Kind, wanted: Value) -> Result<(), Status> {
        let (namespace, name) = (metadata(&wanted).namespace().get(), metadata(&wanted).name().get());
        let Some(live) = self.lookup(kind).value(namespace, name) else {
            return self.create(kind, wanted).await.map(drop);
        };
        let overwrite = |part: &mut Value, from: Option<&Value>| {
            let members = from.and_then(Value::as_map).into_iter().flat_map(|members| members.iter());
            for (key, member) in members.filter(|(key, _)| *key != "metadata") {
                part.ensure_map().insert(key.clone(), member);
            }
        };
        let edit = |object: &mut Value| {
            overwrite(object, Some(&wanted));
            overwrite(object.ensure_map().entry("metadata"), wanted.get("metadata"));
        };
        self.revise(&live, edit).await.map(drop)
    }

    /// Spares a successor of the same name.
    pub(super) async fn delete(&self, object: &Value) -> Result<(), Status> {
        self.delete_with(object, DeleteOptions::default()).await
    }

    pub(super) async fn delete_with(&self, object: &Value, options: DeleteOptions) -> Result<(), Status> {
        let preconditions = Preconditions { resource_version: None, ..Preconditions::of(metadata(object)) };
        self.target(object)?.delete(&self.registry, &DeleteOptions { preconditions, ..options }).await
    }

    /// Records a warning for `kubectl describe`. There is one Event for each object and reason.
    pub(super) async fn warn(&self, object: &Value, reason: &str, message: &str) {
        let (about, now) = (metadata(object), time::format(Timestamp::now()));
        let name = format!("{}.{}", about.uid(), reason.to_lowercase());
        let mut event = self.lookup(EVENTS).value(about.namespace().get(), &name).unwrap_or_else(|| {
            value!({
                "metadata": {"namespace": about.namespace().get(), "name": name},
                "involvedObject": reference_to(object), "type": "Warning", "reason": reason,
                "source": {"component": "keelson"}, "firstTimestamp": &now,
            })
        });
        let again = EventMut::new(&mut event);
        let count = again.view().count().get();
        again.count().set(count + 1);
        again.message().set(message);
        again.last_timestamp().set(now);
        // Nothing depends on an Event, and a namespace that is being deleted takes none.
        _ = self.put(EVENTS, event).await;
    }

    async fn revise_part(
        &self,
        object: &Value,
        part: &'static str,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Value, Status> {
        let (target, mut revised) = (self.target(object)?, object.clone());
        edit(&mut revised);
        normalize(&mut revised, &target.resource.schema)?;
        if revised == *object { Ok(revised) } else { target.update_part(&self.registry, part, revised).await }
    }

    pub(super) fn resource_of(&self, kind: Kind) -> Result<&Arc<Resource>, Status> {
        self.objects().catalog().require(kind.0, kind.1)
    }

    pub(super) fn target(&self, object: &Value) -> Result<Target, Status> {
        Target::of(self.objects(), object).ok_or_else(|| Status::internal("the object's kind is not served"))
    }
}

fn within(namespace: &str) -> Filter {
    if namespace.is_empty() { Filter::default() } else { Filter::in_namespace(namespace) }
}
