//! What is stored, without admission: the base that authorizers, plugins and loops read from.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock, Weak};

use keelson_kinds::{Gates, Resource};
use keelson_metrics::Metrics;
use keelson_object::protobuf::Lifecycle;
use keelson_object::{Cause, Reason, Status, Value, protobuf};
use keelson_store::{
    Backend, Collection, Entry, Error, Filter, Key, Observed, OpenError, Options, Revision, Sealing, Store,
    Subscription,
};
use keelson_types::meta;

use crate::codec::{self, ObjectCodec};
use crate::registry::Parts;
use crate::{Catalog, Registry, Request, Served};

/// Cheap to clone. Reads come from memory, and never wait. Objects are in their storage version.
#[derive(Clone)]
pub struct Objects {
    catalog: Arc<Catalog>,
    store: Store,
    metrics: Metrics,
    _catalog_view: Arc<Option<Subscription>>,
    /// Weak, because the registry owns the plugins that own this.
    pub(crate) registry: Arc<OnceLock<Weak<Parts>>>,
}

/// One version of one object, still encoded.
#[derive(Clone)]
pub struct Stored {
    pub(crate) resource: Arc<Resource>,
    pub(crate) entry: Arc<Entry>,
    /// The message that [`Lifecycle`] reads, if the entry does not have it in one piece.
    lifecycle: OnceLock<Vec<u8>>,
}

/// A creation, update or deletion, as a view sees it.
pub struct Change<'a> {
    resource: &'a Arc<Resource>,
    observed: Observed<'a>,
}

impl Objects {
    /// Loads and verifies everything that is stored. It blocks.
    pub fn open(backend: Backend) -> Result<Self, OpenError> {
        Self::open_as(Catalog::default(), backend, Sealing::default(), Metrics::default())
    }

    /// The same, as the release that `catalog` is of, and with encryption at rest.
    pub fn open_as(
        catalog: Catalog,
        backend: Backend,
        sealing: Sealing,
        metrics: Metrics,
    ) -> Result<Self, OpenError> {
        let options = Options { sealing, metrics: metrics.clone(), ..Options::default() };
        let catalog = Arc::new(catalog);
        let codec = Arc::new(ObjectCodec::new(&catalog, &backend));
        let store = Store::open(backend, codec, options)?;
        let definitions = catalog.definitions().ok().and_then(|it| Some((it.clone(), it.prefix()?)));
        let view = definitions.map(|(resource, prefix)| {
            let (catalog, instances) = (catalog.clone(), store.clone());
            store.collection(prefix).observe(move |observed| {
                catalog.follow(&Change { resource: &resource, observed });
                if let (None, Some((plural, group))) = (observed.new, observed.key.name().split_once('.')) {
                    instances.collection(&crate::custom::prefix(group, plural)).discard();
                }
            })
        });
        Ok(Self { catalog, store, metrics, _catalog_view: Arc::new(view), registry: Arc::default() })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// The release that is served, and its feature gates.
    pub fn gates(&self) -> &Gates {
        self.catalog.gates()
    }

    /// For its health, its revision, and closing it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where every part of this server declares what it measures.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The verbs, for a plugin or an authenticator that writes while it serves a request.
    pub fn registry(&self) -> Result<Registry, Status> {
        self.registry.get().and_then(Weak::upgrade).map(Registry).ok_or_else(|| store_failure(Error::Closed))
    }

    pub fn get(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Option<Stored> {
        let entry = self.collection(resource).ok()?.get(&Key::new(namespace, name))?;
        Some(Stored::new(resource.stored(), entry))
    }

    /// Fails if the store holds such an object and cannot read it. It is then missing from [`Self::get`]
    /// and [`Self::list`], or out of date. An empty namespace or name stands for any.
    pub fn check_readable(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        name: &str,
    ) -> Result<(), Status> {
        if !self.store.has_faults() {
            return Ok(());
        }
        let Ok(collection) = self.collection(resource) else { return Ok(()) };
        let filter =
            Filter { namespace: (!namespace.is_empty()).then(|| namespace.into()), ..Filter::default() };
        match name {
            "" => collection.check_all_readable(&filter),
            _ => collection.check_readable(&Key::new(namespace, name)),
        }
        .map_err(store_failure)
    }

    /// Waits until reads and views see every write that any server has acknowledged.
    pub async fn catch_up(&self) -> Result<(), Status> {
        self.store.barrier().await.map(drop).map_err(store_failure)
    }

    /// The same for a request, which must not depend on an etcd cluster that holds only other resources.
    pub async fn catch_up_for(&self, resource: &Arc<Resource>) -> Result<(), Status> {
        self.store.main_barrier(self.collection(resource).ok().as_ref()).await.map_err(store_failure)
    }

    /// The objects that match, in the order of their keys, from one snapshot.
    pub fn list(
        &self,
        resource: &Arc<Resource>,
        filter: Filter,
    ) -> impl Iterator<Item = Stored> + Send + use<> {
        let cursor = self.collection(resource).map(|collection| collection.snapshot().cursor(filter, None));
        let resource = resource.stored().clone();
        cursor.into_iter().flatten().map(move |entry| Stored::new(&resource, entry))
    }

    /// The number of a resource's objects and their size in all, if it stores any.
    pub fn extent(&self, resource: &Arc<Resource>) -> Option<(usize, usize)> {
        Some(self.collection(resource).ok()?.extent())
    }

    /// Shows `view` the current objects, and then each change before it is acknowledged.
    ///
    /// It runs on the store's writer thread, so it must be quick, and must not wait for a write. It is
    /// removed when the subscription is dropped.
    pub fn observe(
        &self,
        resource: &Arc<Resource>,
        view: impl Fn(&Change<'_>) + Send + Sync + 'static,
    ) -> Result<Subscription, Status> {
        let collection = self.collection(resource)?;
        let resource = resource.stored().clone();
        Ok(collection.observe(move |observed| view(&Change { resource: &resource, observed })))
    }

    pub(crate) fn collection(&self, resource: &Arc<Resource>) -> Result<Collection, Status> {
        match resource.stored().prefix() {
            Some(prefix) => Ok(self.store.collection(prefix)),
            None => Err(Status::method_not_allowed(resource.qualified(), "storing")),
        }
    }
}

impl Stored {
    pub(crate) fn new(resource: &Arc<Resource>, entry: Arc<Entry>) -> Self {
        Self { resource: resource.clone(), entry, lifecycle: OnceLock::new() }
    }

    pub fn namespace(&self) -> &str {
        self.entry.key.namespace()
    }

    pub fn name(&self) -> &str {
        self.entry.key.name()
    }

    /// A request for this object, by the server itself.
    pub fn request(&self) -> Request {
        Request::internal(&self.resource, self.namespace(), self.name())
    }

    pub fn revision(&self) -> Revision {
        self.entry.revision
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.entry.attributes.label(key)
    }

    /// A selectable field, such as a Pod's `spec.nodeName`. It costs no decoding.
    pub fn field(&self, name: &str) -> &str {
        self.entry.field(name)
    }

    /// The protobuf message or, of a custom resource, the JSON.
    pub fn message(&self) -> Cow<'_, [u8]> {
        self.entry.bytes.whole()
    }

    /// A custom resource may be in any of its versions, and as an older schema had it, unless it
    /// comes from [`Registry::refreshed`].
    pub fn to_value(&self) -> Value {
        if codec::is_current(&self.resource, &self.entry) {
            codec::decode(&self.resource, &self.message())
        } else {
            codec::parse_json(&self.message())
        }
    }

    /// Decodes the `ObjectMeta` alone.
    pub fn metadata(&self) -> Value {
        match self.resource.custom() {
            Some(_) => codec::custom_metadata(&self.message(), |_| true),
            None => codec::decode_as(&meta::v1::OBJECT_META, protobuf::metadata(&self.message())),
        }
    }

    pub fn lifecycle(&self) -> Lifecycle<'_> {
        if self.resource.custom().is_none() {
            return Lifecycle::of(self.entry.bytes.whole_in(&self.lifecycle));
        }
        let governs =
            |key: &[u8]| matches!(key, b"uid" | b"deletionTimestamp" | b"ownerReferences" | b"finalizers");
        let encode = || codec::partial_message(codec::custom_metadata(&self.message(), governs));
        Lifecycle::of(self.lifecycle.get_or_init(encode))
    }

    pub(crate) fn serve_as(&self, resource: &Arc<Resource>) -> Result<Served, Status> {
        Served::from_entry(resource, self.entry.clone())
    }
}

impl Change<'_> {
    pub fn namespace(&self) -> &str {
        self.observed.key.namespace()
    }

    pub fn name(&self) -> &str {
        self.observed.key.name()
    }

    /// The object as it now is, unless it was deleted.
    pub fn object(&self) -> Option<Value> {
        Some(self.after()?.to_value())
    }

    pub fn before(&self) -> Option<Stored> {
        self.stored(self.observed.old)
    }

    pub fn after(&self) -> Option<Stored> {
        self.stored(self.observed.new)
    }

    fn stored(&self, entry: Option<&Arc<Entry>>) -> Option<Stored> {
        entry.map(|entry| Stored::new(self.resource, entry.clone()))
    }
}

/// The answer to a read from before the oldest revision that is kept.
pub fn history_ended(requested: Revision, oldest: Revision) -> Status {
    store_failure(Error::Expired { requested, oldest })
}

/// What a client is told when the store fails.
pub(crate) fn store_failure(error: Error) -> Status {
    match error {
        Error::Expired { .. } => Status::new(Reason::Expired, error),
        Error::NotReached { .. } => {
            let message = "Too large resource version".into();
            let cause = Cause { reason: "ResourceVersionTooLarge".into(), message, ..Cause::default() };
            Status::new(Reason::Timeout, format_args!("Timeout: {error}"))
                .with_causes([cause])
                .with_retry_after(1)
        }
        Error::Closed => {
            Status::new(Reason::ServiceUnavailable, "the server is shutting down").with_retry_after(1)
        }
        Error::Unavailable(_) | Error::HalfCopied => Status::new(Reason::ServiceUnavailable, error),
        // With no `Retry-After`, on which clients would send it again.
        Error::InDoubt(_) => Status::new(Reason::Timeout, error),
        Error::Refused(_) | Error::Unreadable { .. } => Status::internal(error),
        Error::Conflict { .. } => Status::new(Reason::Conflict, error),
        Error::Full | Error::Failed(_) | Error::Unsealed(_) => Status::internal(error),
    }
}

/// The failure of a request's second commit. A 503 would say that nothing was written.
pub(crate) fn half_done(status: Status) -> Status {
    match status.reason {
        Reason::ServiceUnavailable => {
            Status::new(Reason::Timeout, format_args!("the deletion was begun, and not finished: {status}"))
        }
        _ => status,
    }
}
