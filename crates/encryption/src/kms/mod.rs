//! KMS v2. Values are encrypted here, with keys derived from a seed, and the plugin wraps only the seed.
//! So a write never waits for the plugin, and a read only for a seed that is new to this process.

pub(crate) mod messages;
mod plugin;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_client::grpc::Channel;
use keelson_store::Unopened;
use parking_lot::{Mutex, RwLock};
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, oneshot};

use self::messages::{Envelope, PLAIN_KEY, SEED};
use self::plugin::Plugin;
use crate::algorithms::{SEED_BYTES, Secret, random};
use crate::measures::Measures;
use crate::provider::{NO_RANDOMNESS, fingerprint};

const PROBE_WHEN_HEALTHY: Duration = Duration::from_secs(20);
const PROBE_WHEN_NOT: Duration = Duration::from_secs(3);

/// How long a seed is used for writing after the plugin last confirmed its key ID.
const SEED_LIFE: Duration = Duration::from_secs(3 * 60);

pub(crate) struct Kms {
    plugin: Plugin,
    runtime: Handle,
    state: RwLock<State>,
    /// Every key that has been met, by its wrapped form. There is one for each start and each rotation.
    unwrapped: Mutex<HashMap<Envelope, Arc<Unwrapped>>>,
    measures: Measures,
}

/// A failure stands until the next probe, so that all the objects under one key cost one call.
type Unwrapped = OnceCell<Result<Secret, String>>;

struct State {
    health: Result<(), String>,
    /// With the time until which it may be used.
    seed: Option<(Arc<Seed>, Instant)>,
}

struct Seed {
    secret: Secret,
    envelope: Envelope,
    key: u32,
}

impl Kms {
    pub(crate) fn new(name: &str, socket: &str, timeout: Duration, measures: Measures) -> Self {
        let (channel, call_time) = (Channel::unix(socket), measures.call_time.clone());
        Self {
            plugin: Plugin { name: name.into(), channel, timeout, call_time, is_silent: false.into() },
            runtime: Handle::current(),
            state: RwLock::new(State { health: Ok(()), seed: None }),
            unwrapped: Mutex::default(),
            measures,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.plugin.name
    }

    /// Probes the plugin now, and from then on for as long as the provider is in use.
    pub(crate) async fn start(self: &Arc<Self>) {
        let (mut pause, kms) = (self.probe().await, Arc::downgrade(self));
        self.runtime.spawn(async move {
            loop {
                tokio::time::sleep(pause).await;
                let Some(kms) = kms.upgrade() else { return };
                pause = kms.probe().await;
            }
        });
    }

    pub(crate) fn health(&self) -> Result<(), String> {
        self.state.read().health.clone()
    }

    /// Stands for the key ID under which values are written.
    pub(crate) fn current_key(&self) -> u32 {
        self.state.read().seed.as_ref().map_or(0, |(seed, _)| seed.key)
    }

    /// Appends to `out`, and says under which key.
    pub(crate) fn encrypt(&self, place: &[u8], plain: &[u8], out: &mut Vec<u8>) -> Result<u32, String> {
        let seed = self.state.read().seed.clone().filter(|(_, until)| Instant::now() < *until);
        let (seed, _) = seed.ok_or_else(|| {
            format!("the KMS provider {:?} has no confirmed key to write with", self.name())
        })?;
        let mut data = Vec::with_capacity(out.capacity() + SEED_BYTES);
        seed.secret.encrypt(place, plain, &mut data).ok_or(NO_RANDOMNESS)?;
        Envelope { data, ..seed.envelope.clone() }.encode(out).map_err(|error| error.to_string())?;
        Ok(seed.key)
    }

    /// The plain value, unless the key does not open it, and which key that is.
    pub(crate) fn decrypt(
        self: &Arc<Self>,
        place: &[u8],
        stored: &[u8],
    ) -> Result<(Option<Vec<u8>>, u32), Unopened> {
        let damaged =
            |why| Unopened::Refused(format!("its envelope is damaged: {why}; restore it from a backup"));
        let mut envelope = Envelope::decode(stored).map_err(|error| damaged(error.to_string()))?;
        let data = std::mem::take(&mut envelope.data);
        envelope.check().map_err(damaged)?;
        if ![PLAIN_KEY, SEED].contains(&envelope.form) {
            return Err(damaged(format!("its key has the unknown form {}", envelope.form)));
        }
        let cell = self.cell(&envelope);
        if let Some(known) = cell.get() {
            let secret = known.as_ref().map_err(|why| Unopened::Unavailable(why.clone()))?;
            return Ok((secret.decrypt(place, &data), key_of(&envelope)));
        }
        let (kms, (done, pending)) = (self.clone(), oneshot::channel());
        self.runtime.spawn(async move {
            let fetch = async {
                kms.unwrap(envelope).await.map_err(|why| format!("{}; check the plugin", kms.failure(&why)))
            };
            _ = done.send(cell.get_or_init(|| fetch).await.as_ref().map(drop).map_err(String::clone));
        });
        Err(Unopened::Pending(pending))
    }

    fn cell(&self, envelope: &Envelope) -> Arc<Unwrapped> {
        let mut unwrapped = self.unwrapped.lock();
        unwrapped
            .get(envelope)
            .cloned()
            .unwrap_or_else(|| unwrapped.entry(envelope.clone()).or_default().clone())
    }

    async fn unwrap(&self, envelope: Envelope) -> Result<Secret, String> {
        self.measures.cache_misses.with([]).inc();
        let make = if envelope.form == SEED { Secret::seed } else { Secret::gcm };
        make(&self.plugin.unwrap(envelope).await?).ok_or_else(|| "it gave a key of the wrong size".into())
    }

    /// Returns how long to wait before the next time.
    pub(crate) async fn probe(&self) -> Duration {
        let health = self.ask().await.map_err(|why| self.failure(&why));
        self.unwrapped.lock().retain(|_, cell| cell.get().is_none_or(Result::is_ok));
        match (std::mem::replace(&mut self.state.write().health, health.clone()), &health) {
            (Ok(()), Err(why)) => tracing::error!("{why}"),
            (Err(_), Ok(())) => tracing::info!("the KMS provider {:?} is healthy again", self.name()),
            _ => {}
        }
        if health.is_ok() { PROBE_WHEN_HEALTHY } else { PROBE_WHEN_NOT }
    }

    async fn ask(&self) -> Result<(), String> {
        let status = self.plugin.status().await?;
        messages::check_key_id(&status.key_id)?;
        // A plugin that calls itself unwell may still name the right key.
        let confirmed = self.confirm(&status.key_id).await;
        if !["v2", "v2beta1"].contains(&status.version.as_str()) {
            return Err(format!("it speaks {:?}, and not v2", status.version));
        }
        if status.healthz != "ok" {
            return Err(format!("it says {:?}", status.healthz));
        }
        confirmed
    }

    /// Extends the seed's life if it is wrapped under this key ID, and otherwise makes a new one.
    async fn confirm(&self, key_id: &str) -> Result<(), String> {
        let until = Instant::now() + SEED_LIFE;
        let current = self.state.read().seed.clone().filter(|(seed, _)| seed.envelope.key_id == key_id);
        let seed = match current {
            Some((seed, _)) => seed,
            None => self.new_seed(key_id).await?.into(),
        };
        self.state.write().seed = Some((seed, until));
        Ok(())
    }

    async fn new_seed(&self, key_id: &str) -> Result<Seed, String> {
        let bytes = random::<SEED_BYTES>().ok_or(NO_RANDOMNESS)?;
        let envelope = self.plugin.wrap(&bytes).await?;
        if envelope.key_id != key_id {
            return Err("it encrypts under another key ID than its status names".into());
        }
        let secret = || Secret::seed(&bytes).ok_or(NO_RANDOMNESS);
        _ = self.cell(&envelope).set(Ok(secret()?));
        Ok(Seed { secret: secret()?, key: key_of(&envelope), envelope })
    }

    fn failure(&self, why: &str) -> String {
        format!("the KMS provider {:?} failed: {why}", self.name())
    }

    #[cfg(test)]
    pub(crate) fn let_seed_expire(&self) {
        self.state.write().seed.iter_mut().for_each(|(_, until)| *until = Instant::now());
    }
}

/// A value is stale if its key ID or its form is not the current one. Another seed does not make it so.
fn key_of(envelope: &Envelope) -> u32 {
    fingerprint(&[envelope.key_id.as_bytes(), &envelope.form.to_le_bytes()].concat())
}
