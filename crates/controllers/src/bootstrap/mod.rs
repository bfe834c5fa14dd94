//! The objects that the server itself provides. They are written in one group at start, and some
//! are put back whenever they are changed or deleted.

mod flow_control;
mod policy;
mod provenance;
mod retirement;
mod roster;
mod service;
mod system;
mod trust;

use std::collections::HashMap;
use std::sync::Arc;

use keelson_config::Live;
use keelson_object::{Reason, Status, Value, normalize};
use keelson_registry::{DeleteOptions, Preconditions, Registry, metadata};
pub use provenance::last_release_at_most;
pub use roster::Reconciler;
pub(crate) use roster::Roster;
pub(crate) use system::local_api_service;
pub use trust::Trust;

use crate::Config;
use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

/// An object in which one of these must change is deleted and made anew.
const IMMUTABLE_FIELDS: [&str; 2] = ["roleRef", "addressType"];

/// One object, and what is asked of it if it exists already.
struct Wanted {
    object: Value,
    /// Brings a live object into line with the wanted one.
    amend: fn(live: &mut Value, wanted: &Value),
    /// It is looked after while the server runs, and not only at start.
    guarded: bool,
    /// Servers that share a store may each want it otherwise. They amend it only when they start.
    is_personal: bool,
}

impl Wanted {
    fn at_start(object: Value) -> Self {
        Self { object, amend: |_, _| {}, guarded: false, is_personal: false }
    }

    fn guarded(object: Value) -> Self {
        Self { guarded: true, ..Self::at_start(object) }
    }

    fn personal(self) -> Self {
        Self { is_personal: true, ..self }
    }

    fn amended_by(self, amend: fn(&mut Value, &Value)) -> Self {
        Self { amend, ..self }
    }
}

/// Writes what is missing or out of date, and gives the loop that guards it from then on.
pub(crate) async fn run(registry: &Registry, config: &Config) -> Result<Loop, Status> {
    let objects = registry.objects();
    let (trust, mut reloads) = (config.trust.clone(), config.trust.changes());
    let published = trust::config_map(&trust.get());
    let trust_target = Target::of(objects, &published.object);
    let wanted = system::objects(objects.catalog())
        .chain([published, system::legacy_token_tracking()])
        .chain(service::objects(registry, config))
        .chain(flow_control::objects(objects.gates().release()))
        .chain(config.policy.iter().cloned().map(policy::wanted));
    let wanted: Vec<_> =
        wanted.filter_map(|wanted| Some((Target::of(objects, &wanted.object)?, wanted))).collect();

    service::withdraw_unusable_endpoints(registry, config).await?;
    while let Err(status) = establish_all(registry, &wanted).await {
        if status.reason != Reason::Conflict {
            return Err(status);
        }
    }

    retirement::run(registry, &wanted).await?;

    let guarded = wanted.into_iter().filter(|(_, wanted)| wanted.guarded).collect();
    let (guard, queue) = (
        Arc::new(Guard { registry: registry.clone(), guarded, trust, trust_target: trust_target.clone() }),
        Arc::new(Queue::new(registry, "bootstrap")),
    );
    let observers = guard.guarded.keys().map(|target| {
        let (queue, watched) = (queue.clone(), target.clone());
        queue.add(target.clone());
        objects.observe(&target.resource, move |change| {
            if change.name() == watched.name && change.namespace() == watched.namespace {
                queue.add(watched.clone());
            }
        })
    });
    let observers = observers.collect::<Result<_, _>>()?;
    let guarding = queue.clone().drive(guard, observers);
    let republishing = async move {
        while reloads.changed().await.is_ok() {
            trust_target.iter().for_each(|target| queue.add(target.clone()));
        }
    };
    Ok(Box::pin(async move { _ = tokio::join!(guarding, republishing) }))
}

async fn establish_all(registry: &Registry, wanted: &[(Target, Wanted)]) -> Result<(), Status> {
    let mut writes = Vec::new();
    for (target, wanted) in wanted {
        writes.extend(plan(registry, target, wanted).await?);
    }
    match registry.seed(writes.clone()).await {
        // Users' objects can be in the way, such as a Service that has taken the first address. They
        // can be removed only through a server that starts.
        Err(status) if status.reason == Reason::Invalid => {
            for object in writes {
                match registry.seed(vec![object]).await {
                    Err(status) if status.reason == Reason::Invalid => {
                        tracing::error!("cannot bootstrap: {status}")
                    }
                    other => other?,
                }
            }
            Ok(())
        }
        other => other,
    }
}

/// The object to write, if one is needed.
async fn plan(registry: &Registry, target: &Target, wanted: &Wanted) -> Result<Option<Value>, Status> {
    // The store has reported it, and only its owner can tell whether it may be overwritten.
    if registry.objects().check_readable(&target.resource, &target.namespace, &target.name).is_err() {
        return Ok(None);
    }
    let Some(stored) = target.get(registry.objects()) else { return Ok(Some(wanted.object.clone())) };
    let live = stored.to_value();

    // In the form of a stored object, so that what is already right compares equal.
    let mut model = wanted.object.clone();
    normalize(&mut model, &target.resource.schema)?;
    target.resource.rules.default(&mut model);
    let mut amended = live.clone();
    (wanted.amend)(&mut amended, &model);

    if IMMUTABLE_FIELDS.iter().any(|field| amended.get(field) != live.get(field)) {
        let preconditions = Preconditions::of(metadata(&live));
        target.delete(registry, &DeleteOptions { preconditions, ..DeleteOptions::default() }).await?;
        // A finalizer may keep it for now.
        return Ok(target.get(registry.objects()).is_none().then(|| wanted.object.clone()));
    }
    Ok((amended != live).then_some(amended))
}

struct Guard {
    registry: Registry,
    guarded: HashMap<Target, Wanted>,
    /// The one wanted object that changes while the server runs is made from this.
    trust: Live<Trust>,
    trust_target: Option<Target>,
}

impl Controller for Guard {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let published =
            (self.trust_target.as_ref() == Some(target)).then(|| trust::config_map(&self.trust.get()));
        let Some(wanted) = published.as_ref().or(self.guarded.get(target)) else { return Ok(()) };
        let is_there = target.get(self.registry.objects()).is_some();
        if is_there && wanted.is_personal && self.registry.objects().store().is_shared() {
            return Ok(());
        }
        self.registry.seed(plan(&self.registry, target, wanted).await?.into_iter().collect()).await
    }
}

/// Gives `live` these top-level fields as `wanted` has them.
fn copy_fields(live: &mut Value, wanted: &Value, fields: &[&'static str]) {
    for field in fields {
        live.ensure_map().assign(*field, wanted.get(field).cloned());
    }
}

/// Adds the labels and annotations that `live` lacks.
fn add_missing_metadata(live: &mut Value, wanted: &Value) {
    for part in ["labels", "annotations"] {
        let members = wanted.at(["metadata", part]).and_then(Value::as_map);
        for (key, value) in members.into_iter().flat_map(|members| members.iter()) {
            if live.at(["metadata", part, key]).is_none() {
                let members = live.ensure_map().entry("metadata").ensure_map().entry(part).ensure_map();
                members.insert(key.clone(), value);
            }
        }
    }
}
