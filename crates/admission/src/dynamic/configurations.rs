//! A view of one kind of configuration. It follows the store, and reads an object only when it is needed.

use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwap, Guard};
use imbl::OrdMap;
use keelson_object::{Str, Value};
use keelson_registry::{Change, Objects, Stored, Subscription};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

pub(super) trait Configuration: Send + Sync + 'static {
    /// What is the same for all of the kind.
    type Context: Clone + Send + Sync;

    fn read(object: &Value, context: &Self::Context) -> Self;

    /// What to sort by, ahead of the name.
    fn rank(&self) -> &str {
        ""
    }
}

pub(super) struct Configurations<T: Configuration> {
    current: Arc<ArcSwap<Snapshot<T>>>,
    _subscription: Option<Subscription>,
}

pub(super) struct Snapshot<T: Configuration> {
    context: T::Context,
    members: OrdMap<Str, Arc<Member<T>>>,
    sorted: OnceLock<Vec<Arc<T>>>,
}

struct Member<T> {
    stored: Stored,
    read: OnceLock<Arc<T>>,
}

impl<T: Configuration> Configurations<T> {
    pub(super) fn observe(objects: &Objects, plural: &str, context: T::Context) -> Self {
        let current = Arc::new(ArcSwap::from_pointee(Snapshot::of(OrdMap::new(), context)));
        let view = current.clone();
        let resource = objects.catalog().resource(super::GROUP, plural);
        let subscription =
            resource.map(|resource| objects.observe(resource, move |change| follow(&view, change)));
        Self { current, _subscription: subscription.and_then(Result::ok) }
    }

    /// For a look that does not last across an `await`.
    pub(super) fn peek(&self) -> Guard<Arc<Snapshot<T>>> {
        self.current.load()
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot<T>> {
        self.current.load_full()
    }
}

/// The store shows changes one at a time.
fn follow<T: Configuration>(current: &ArcSwap<Snapshot<T>>, change: &Change<'_>) {
    let mut members = current.load().members.clone();
    match (change.before(), change.after()) {
        // A new label or status costs no connection and no compiled expression.
        (Some(before), Some(after))
            if generation(&before).is_some_and(|it| Some(it) == generation(&after)) =>
        {
            return;
        }
        (_, Some(stored)) => {
            members.insert(change.name().into(), Arc::new(Member { stored, read: OnceLock::new() }))
        }
        (_, None) => members.remove(change.name()),
    };
    current.store(Arc::new(Snapshot::of(members, current.load().context.clone())));
}

fn generation(stored: &Stored) -> Option<(Str, i64)> {
    let metadata = stored.metadata();
    let metadata = ObjectMeta::new(&metadata);
    Some((metadata.uid().get().into(), metadata.generation().option()?))
}

impl<T: Configuration> Snapshot<T> {
    fn of(members: OrdMap<Str, Arc<Member<T>>>, context: T::Context) -> Self {
        Self { context, members, sorted: OnceLock::new() }
    }

    pub(super) fn all(&self) -> &[Arc<T>] {
        self.sorted.get_or_init(|| {
            let read = |member: &Arc<Member<T>>| {
                member
                    .read
                    .get_or_init(|| Arc::new(T::read(&member.stored.to_value(), &self.context)))
                    .clone()
            };
            let mut all: Vec<_> = self.members.values().map(read).collect();
            all.sort_by(|a, b| a.rank().cmp(b.rank()));
            all
        })
    }

    /// Those that have this rank.
    pub(super) fn ranked(&self, rank: &str) -> &[Arc<T>] {
        let all = self.all();
        all.get(all.partition_point(|it| it.rank() < rank)..all.partition_point(|it| it.rank() <= rank))
            .unwrap_or_default()
    }
}
