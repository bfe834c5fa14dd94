//! Empties a namespace that has been deleted, reports on that, and then lets it go.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use keelson_kinds::Resource;
use keelson_object::{Reason, Status, Str, Value};
use keelson_registry::{
    Change, Condition, DeleteOptions, Filter, Preconditions, Propagation, Registry, Stored,
};
use keelson_types::core::v1::{Namespace, NamespaceMut};
use keelson_types::view::{Editor, View};
use parking_lot::Mutex;

use super::remote_content;
use crate::queue::{CONCURRENCY, Controller, Loop, Queue, rest};
use crate::target::{Target, observe_all};

const FINALIZER: &str = "kubernetes";
/// As [`Remains`] names them.
const PODS: &str = "pods.";

/// A creation that was admitted just before the deletion can be committed after the namespace has
/// gone. For this long, which no request outlasts, it is swept up.
const STRAGGLER_WINDOW: Duration = Duration::from_secs(60);

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "namespace")));
    let namespaces = objects.catalog().require("", "namespaces")?;
    let deleter = Arc::new(Deleter {
        registry: registry.clone(),
        namespaces: namespaces.clone(),
        queue: queue.clone(),
        recently_gone: Mutex::default(),
        awaiting_apis: Mutex::default(),
    });
    let (of_namespaces, of_content) = (deleter.clone(), deleter.clone());
    let mut observers =
        vec![objects.observe(namespaces, move |change| of_namespaces.namespace_changed(change))?];
    let view = move |_: &Arc<Resource>, change: &Change<'_>| of_content.content_changed(change);
    observers.extend(observe_all(objects, |resource| resource.namespaced, view)?);
    let (api_services, of_apis) =
        (objects.catalog().require("apiregistration.k8s.io", "apiservices")?, deleter.clone());
    observers.push(objects.observe(api_services, move |_| of_apis.api_changed())?);
    Ok(queue.drive(deleter, observers))
}

struct Deleter {
    registry: Registry,
    namespaces: Arc<Resource>,
    queue: Arc<Queue>,
    /// Oldest first.
    recently_gone: Mutex<VecDeque<(Str, Instant)>>,
    /// The namespaces that a change of an APIService may release.
    awaiting_apis: Mutex<HashSet<Target>>,
}

/// What a pass left in a namespace.
#[derive(Default)]
struct Remains {
    by_resource: BTreeMap<String, usize>,
    by_finalizer: BTreeMap<String, usize>,
    failure: Option<Status>,
    /// The aggregated APIs that could not be asked.
    unasked: Vec<String>,
}

impl Controller for Deleter {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        self.registry.objects().catch_up().await?;
        let Some(stored) = target.get(self.registry.objects()) else {
            let remains =
                if self.went_recently(&target.name) { self.empty(target, None).await } else { None };
            return remains.and_then(|remains| remains.failure).map_or(Ok(()), Err);
        };
        let mut namespace = stored.to_value();
        if !stored.lifecycle().is_deleting()
            || !Namespace::new(&namespace).spec().finalizers().contains(FINALIZER)
        {
            return Ok(());
        }
        let Some(mut remains) = self.empty(target, Some(stored.lifecycle().uid())).await else {
            return Ok(());
        };
        let is_remotely_empty = remains.by_resource.contains_key(PODS)
            || self.empty_remote(target, stored.lifecycle().uid(), &mut remains).await;
        report(&mut namespace, &remains);
        let mut namespace = target.update_part(&self.registry, "status", namespace).await?;

        if !is_remotely_empty {
            // Remote objects are not observed, so only a failure brings another pass.
            let waiting =
                || Status::new(Reason::ServiceUnavailable, "an aggregated API may still hold objects in it");
            return Err(remains.failure.unwrap_or_else(waiting));
        }
        if remains.by_resource.is_empty() {
            let finalizers = NamespaceMut::new(&mut namespace).spec().ensure().finalizers();
            finalizers.retain_values(|name| name.as_str() != Some(FINALIZER));
            return target.update_part(&self.registry, "finalize", namespace).await.map(drop);
        }
        rest(remains.by_resource.values().sum()).await;
        remains.failure.map_or(Ok(()), Err)
    }
}

impl Deleter {
    /// A change of status brings no pass, so another controller's conditions start no quarrel.
    fn namespace_changed(&self, change: &Change<'_>) {
        let is_deleting = |namespace: Stored| namespace.lifecycle().is_deleting();
        match change.after().map(is_deleting) {
            Some(true) if !change.before().is_some_and(is_deleting) => {}
            Some(_) => return,
            None => {
                let mut gone = self.recently_gone.lock();
                let forgotten = gone.partition_point(|(_, when)| when.elapsed() > STRAGGLER_WINDOW);
                gone.drain(..forgotten);
                gone.push_back((change.name().into(), Instant::now()));
            }
        }
        self.queue.add(Target::changed(&self.namespaces, change));
    }

    fn content_changed(&self, change: &Change<'_>) {
        let is_doomed = match self.registry.objects().get(&self.namespaces, "", change.namespace()) {
            Some(namespace) => namespace.lifecycle().is_deleting(),
            None => change.before().is_none() && self.went_recently(change.namespace()),
        };
        if is_doomed {
            self.queue.add(Target::new(&self.namespaces, "", change.namespace()));
        }
    }

    fn api_changed(&self) {
        self.awaiting_apis.lock().drain().for_each(|namespace| self.queue.add(namespace));
    }

    /// Whether every aggregated API was asked, and has nothing left.
    async fn empty_remote(&self, namespace: &Target, uid: &str, remains: &mut Remains) -> bool {
        // Noted first, so that no API comes back between the look and the note.
        self.awaiting_apis.lock().insert(namespace.clone());
        let is_doomed =
            || namespace.get(self.registry.objects()).is_some_and(|now| now.lifecycle().uid() == uid);
        let remote = remote_content::empty(&self.registry, &namespace.name, &is_doomed).await;
        if remote.unasked.is_empty() && remote.objects.is_empty() && remote.failure.is_none() {
            self.awaiting_apis.lock().remove(namespace);
            return true;
        }
        for (resource, metadata) in remote.objects {
            let finalizers = metadata.get("finalizers").and_then(Value::as_list).unwrap_or_default();
            remains.count_named(resource, finalizers.iter().filter_map(Value::as_str));
        }
        remains.failure = remote.failure.or(remains.failure.take());
        remains.unasked = remote.unasked;
        false
    }

    fn went_recently(&self, namespace: &str) -> bool {
        let gone = self.recently_gone.lock();
        gone.iter()
            .rev()
            .find(|(name, _)| name == namespace)
            .is_some_and(|(_, when)| when.elapsed() <= STRAGGLER_WINDOW)
    }

    /// Deletes what it can. It gives up, with `None`, if the namespace is no longer the one with `uid`.
    async fn empty(&self, namespace: &Target, uid: Option<&str>) -> Option<Remains> {
        let objects = self.registry.objects();
        let content =
            |resource: &Arc<Resource>| objects.list(resource, Filter::in_namespace(namespace.name.clone()));
        let is_pods = |resource: &&Arc<Resource>| resource.group.is_empty() && resource.plural == "pods";
        let resources = objects.catalog().all_stored();
        let (pods, others): (Vec<_>, _) =
            resources.iter().filter(|resource| resource.namespaced).partition(is_pods);

        // No Pod may outlive the policies that confine it.
        let mut remains = Remains::default();
        for stage in [pods, others] {
            for resource in stage.iter().copied() {
                remains.failure =
                    objects.check_readable(resource, &namespace.name, "").err().or(remains.failure);
                let listed = content(resource);
                if namespace.get(objects).as_ref().map(|now| now.lifecycle().uid()) != uid {
                    return None;
                }
                remains.failure = self.delete_all(resource, listed).await.or(remains.failure);
            }
            for resource in stage {
                content(resource).for_each(|object| remains.count(resource, &object));
            }
            if !remains.by_resource.is_empty() {
                break;
            }
        }
        Some(remains)
    }

    /// One object that cannot be deleted does not save the rest.
    async fn delete_all(
        &self,
        resource: &Arc<Resource>,
        objects: impl Iterator<Item = Stored>,
    ) -> Option<Status> {
        let failure = Mutex::new(None);
        let delete = async |object: Stored| {
            let life = object.lifecycle();
            if life.is_deleting() {
                return;
            }
            let options = DeleteOptions {
                preconditions: Preconditions { uid: Some(life.uid().into()), resource_version: None },
                propagation: Some(Propagation::Background),
                ..DeleteOptions::default()
            };
            let target = Target::new(resource, object.namespace(), object.name());
            if let Err(status) = target.delete(&self.registry, &options).await {
                *failure.lock() = Some(status);
            }
        };
        stream::iter(objects).for_each_concurrent(CONCURRENCY, &delete).await;
        failure.into_inner()
    }
}

impl Remains {
    fn count(&mut self, resource: &Resource, object: &Stored) {
        self.count_named(format!("{}.{}", resource.plural, resource.group), object.lifecycle().finalizers());
    }

    fn count_named<'a>(&mut self, resource: String, finalizers: impl Iterator<Item = &'a str>) {
        *self.by_resource.entry(resource).or_default() += 1;
        for finalizer in finalizers {
            *self.by_finalizer.entry(finalizer.into()).or_default() += 1;
        }
    }
}

/// Sets the conditions in which people look for why a namespace is still there.
fn report(namespace: &mut Value, remains: &Remains) {
    let tally = |what: &str, verb: &str, counts: &BTreeMap<String, usize>| {
        let items: Vec<_> =
            counts.iter().map(|(name, count)| format!("{name} {verb} {count} resource instances")).collect();
        (!items.is_empty()).then(|| format!("Some {what} are remaining: {}", items.join(", ")))
    };
    let failure =
        remains.failure.as_ref().map(|status| format!("Some content could not be deleted: {status}"));
    let unasked = (!remains.unasked.is_empty())
        .then(|| format!("Discovery failed for some groups: {}", remains.unasked.join(", ")));
    let content = tally("resources", "has", &remains.by_resource);
    let finalizers = tally("finalizers", "in", &remains.by_finalizer);

    // The type, the reason and message if all is well, and those if not.
    let findings = [
        (
            "NamespaceDeletionDiscoveryFailure",
            "ResourcesDiscovered",
            "Every resource is known",
            Some("DiscoveryFailed").zip(unasked),
        ),
        (
            "NamespaceDeletionGroupVersionParsingFailure",
            "ParsedGroupVersions",
            "Every API version is known",
            None,
        ),
        (
            "NamespaceDeletionContentFailure",
            "ContentDeleted",
            "No deletion failed",
            Some("ContentDeletionFailed").zip(failure),
        ),
        (
            "NamespaceContentRemaining",
            "ContentRemoved",
            "No content remains",
            Some("SomeResourcesRemain").zip(content),
        ),
        (
            "NamespaceFinalizersRemaining",
            "ContentHasNoFinalizers",
            "No finalizer holds content",
            Some("SomeFinalizersRemain").zip(finalizers),
        ),
    ];
    for (kind, reason, message, trouble) in findings {
        match trouble {
            None => Condition::new(kind, false, reason, message).set_on(namespace),
            Some((reason, message)) => Condition::new(kind, true, reason, &message).set_on(namespace),
        }
    }
}
