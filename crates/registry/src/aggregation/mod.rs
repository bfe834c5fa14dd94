//! The APIServices as a view: which APIs other servers answer, and how all APIs rank.

mod identity;
mod remote;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use identity::vouch_for;
use keelson_client::Identity;
use keelson_object::{Str, Value};
use keelson_store::Subscription;
use keelson_types::apiregistration::v1::APIService;
use keelson_types::view::View;
use parking_lot::RwLock;
pub use remote::{Advertised, RemoteApi, RemoteServer};

use crate::{Lookup, Objects};

const GROUP: &str = "apiregistration.k8s.io";
/// The label of the APIServices that the server makes: `onstart` for once, or `true` for as long as it runs.
pub const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";

/// Cheap to clone. The default one follows nothing.
#[derive(Clone, Default)]
pub struct Aggregator {
    directory: Arc<RwLock<Arc<Directory>>>,
    _subscription: Option<Arc<Subscription>>,
}

/// The APIServices at one moment. The same allocation is given until something changes.
#[derive(Clone, Default)]
pub struct Directory {
    /// By group, and then version.
    remote: BTreeMap<Str, BTreeMap<Str, Arc<RemoteApi>>>,
    /// By name, of local ones too.
    priorities: HashMap<Str, Priority>,
}

/// The higher comes first in discovery.
#[derive(Clone, Copy)]
pub struct Priority {
    pub group: i64,
    pub version: i64,
    is_automanaged: bool,
}

impl Aggregator {
    pub(crate) fn follow(objects: &Objects, identity: Option<Identity>) -> Self {
        let directory = Arc::<RwLock<Arc<Directory>>>::default();
        let followed = directory.clone();
        let subscription = Lookup::new(objects, GROUP, "apiservices").observe(move |_, name, object| {
            Arc::make_mut(&mut followed.write()).replace(name, object, identity.as_ref());
        });
        Self { directory, _subscription: subscription.map(Arc::new) }
    }

    pub fn directory(&self) -> Arc<Directory> {
        self.directory.read().clone()
    }

    pub fn find(&self, group: &str, version: &str) -> Option<Arc<RemoteApi>> {
        self.directory.read().remote.get(group)?.get(version).cloned()
    }

    /// Notes what an API's server says of it, if the API is still registered.
    pub fn learn(&self, api: &RemoteApi, change: impl FnOnce(&mut Advertised)) {
        let mut directory = self.directory.write();
        let Some(known) = directory.remote.get(&api.group).and_then(|group| group.get(&api.version)) else {
            return;
        };
        let mut advertised = known.advertised.clone();
        change(&mut advertised);
        // Documents that were made from the directory stay good for as long as it does.
        if advertised != known.advertised {
            let api = RemoteApi { advertised, ..RemoteApi::clone(known) };
            Arc::make_mut(&mut directory).insert(api);
        }
    }
}

impl Directory {
    /// In order of group and version.
    pub fn remote(&self) -> impl Iterator<Item = &Arc<RemoteApi>> {
        self.remote.values().flat_map(BTreeMap::values)
    }

    pub fn priority(&self, group: &str, version: &str) -> Option<Priority> {
        self.priorities.get(format!("{version}.{group}").as_str()).copied()
    }

    /// Whether it says nothing but what the server knows of itself.
    pub fn is_plain(&self) -> bool {
        self.remote.is_empty() && self.priorities.values().all(|priority| priority.is_automanaged)
    }

    fn replace(&mut self, name: &str, object: Option<&Value>, identity: Option<&Identity>) {
        let (version, group) = name.split_once('.').unwrap_or_default();
        let earlier = self.remote.get_mut(group).and_then(|versions| versions.remove(version));
        if self.remote.get(group).is_some_and(BTreeMap::is_empty) {
            self.remote.remove(group);
        }
        let Some(object) = object else {
            self.priorities.remove(name);
            return;
        };
        let service = APIService::new(object);
        let priority = Priority {
            group: service.spec().group_priority_minimum().get(),
            version: service.spec().version_priority().get(),
            is_automanaged: object.at(["metadata", "labels", AUTOMANAGED]).is_some(),
        };
        self.priorities.insert(name.into(), priority);
        // An APIService could not be mended without these two groups.
        if service.spec().service().is_set() && !matches!(group, "" | GROUP) {
            self.insert(RemoteApi::new(object, earlier.as_deref(), identity));
        }
    }

    fn insert(&mut self, api: RemoteApi) {
        self.remote.entry(api.group.clone()).or_default().insert(api.version.clone(), Arc::new(api));
    }
}
