//! Limits how fast core Events are written: in all, by namespace, by user, or by source and object.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use keelson_config::Setting;
use keelson_object::{Reason, Status, Value};
use keelson_registry::Attempt;
use keelson_types::core::v1::Event;
use keelson_types::view::View;
use parking_lot::Mutex;

use crate::plugin::{Phase, Plugin, Setup, Verdict, writes};
use crate::recent::Recent;

const TYPES: [(&str, &str); 1] = [("eventratelimit.admission.k8s.io/v1alpha1", "Configuration")];

/// Events that have the same key share an allowance.
type KeyOf = fn(&Attempt<'_>, Event<'_>) -> String;

const KEYS: [(&str, KeyOf); 4] = [
    ("Server", |_, _| String::new()),
    ("Namespace", |attempt, _| attempt.request.namespace.to_string()),
    ("User", |attempt, _| attempt.request.user.name.to_string()),
    ("SourceAndObject", |_, event| {
        let (source, object) = (event.source(), event.involved_object());
        let parts = [
            source.component(),
            source.host(),
            object.kind(),
            object.namespace(),
            object.name(),
            object.uid(),
            object.api_version(),
        ];
        // Nothing else limits the length of these.
        parts.iter().flat_map(|part| part.get().chars().take(256)).collect()
    }),
];

struct EventRateLimit(Vec<Limit>);

struct Limit {
    kind: &'static str,
    key_of: KeyOf,
    /// How long it takes to earn one Event.
    interval: Duration,
    burst: u32,
    /// When each key will have its whole burst again.
    rested_at: Mutex<Recent<Instant>>,
}

pub(super) fn build(_: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
    let [limits] = settings.lenient().document(&TYPES, ["limits"])?;
    let read: Vec<_> = limits.items()?.iter().map(Limit::read).collect::<Result<_, _>>()?;
    if read.is_empty() { Err(limits.error("must not be empty")) } else { Ok(Box::new(EventRateLimit(read))) }
}

#[async_trait]
impl Plugin for EventRateLimit {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && writes(attempt, "", "events") && !attempt.dry_run
    }

    /// An Event that one limit refuses still counts against the others.
    async fn validate(&self, attempt: &Attempt<'_>, event: &Value) -> Verdict {
        let now = Instant::now();
        let reached =
            self.0.iter().filter(|limit| !limit.admits((limit.key_of)(attempt, Event::new(event)), now));
        let reached: Vec<_> = reached.map(|limit| limit.kind).collect();
        if reached.is_empty() {
            return Ok(());
        }
        let message = format!("Too many requests: limit reached on type {}", reached.join(" and "));
        Err(Status::new(Reason::TooManyRequests, message).into())
    }
}

impl Limit {
    fn read(setting: &Setting<'_>) -> Result<Self, String> {
        let [kind, rate, burst, keys] = setting.members(["type", "qps", "burst", "cacheSize"])?;
        let positive = |setting: &Setting<'_>| {
            let number = u32::try_from(setting.number()?).ok().filter(|number| *number > 0);
            number.ok_or_else(|| setting.error("must be a positive 32-bit number"))
        };
        let wanted = kind.text()?;
        let found = KEYS.into_iter().find(|(name, _)| *name == wanted);
        let (kind, key_of) =
            found.ok_or_else(|| kind.error("must be Server, Namespace, User or SourceAndObject"))?;
        let keys = if keys.number()? == 0 || kind == "Server" { 4096 } else { positive(&keys)? };
        let (interval, burst) = (Duration::from_secs(1) / positive(&rate)?, positive(&burst)?);
        Ok(Self { kind, key_of, interval, burst, rested_at: Mutex::new(Recent::new(keys as usize)) })
    }

    fn admits(&self, key: String, now: Instant) -> bool {
        let mut rested_at = self.rested_at.lock();
        let debt = rested_at.take(&key).map_or(Duration::ZERO, |then| then.saturating_duration_since(now));
        let admits = debt <= self.interval * (self.burst - 1);
        rested_at.put(key, now + debt + if admits { self.interval } else { Duration::ZERO });
        admits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_is_spent_earned_back_and_forgotten() {
        let (kind, key_of) = KEYS[0];
        let limit = Limit {
            kind,
            key_of,
            interval: Duration::from_secs(1),
            burst: 2,
            rested_at: Mutex::new(Recent::new(1)),
        };
        let start = Instant::now();
        for (millis, keys, expected) in [
            (0, "aaa", "++-"),
            (999, "a", "-"),
            (1000, "aa", "+-"),
            (9000, "aaaba", "++-+-"),
            (9000, "cda", "+++"),
        ] {
            let now = start + Duration::from_millis(millis);
            let got: String =
                keys.chars().map(|key| if limit.admits(key.into(), now) { '+' } else { '-' }).collect();
            assert_eq!(got, expected, "{keys} at {millis} ms");
        }
    }
}
