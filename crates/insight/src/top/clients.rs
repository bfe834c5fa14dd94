//! The load of each client, in a table from which a flood of new ones cannot push the heavy ones.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use keelson_auth::Target;
use keelson_object::{Str, Value};
use keelson_server::Traffic;

use super::series::{Measure, Series};
use super::{MAX_TEXT_BYTES, clipped};

pub(super) const CAPACITY: usize = 256;

/// How many of the first, by each weight, stay when the table is full. That is at most half of it, so a sweep
/// is rare. The last weight lets a new heavy client in: it need not outweigh the others' five minutes.
const SURVIVORS: [(usize, Weight); 4] = [
    (64, |client| client.series.sum(Measure::Requests)),
    (16, |client| client.series.sum(Measure::Bytes)),
    (16, |client| client.series.sum(Measure::Refusals)),
    (32, |client| client.requests_since_sweep),
];

type Weight = fn(&Client) -> u64;

#[derive(Default)]
pub(super) struct Clients {
    total: Series,
    /// By a hash of user and agent, whose seed no client knows.
    known: HashMap<u64, Client>,
}

#[derive(Clone)]
pub(super) struct Client {
    user: Str,
    agent: Str,
    address: IpAddr,
    /// Overwritten in place.
    latest: String,
    series: Series,
    requests_since_sweep: u64,
}

impl Clients {
    pub(super) fn note(&mut self, traffic: &Traffic<'_>, now: Duration) {
        let is_refusal = traffic.is_new && matches!(traffic.code, Some(401 | 403 | 429));
        let counts = [traffic.is_new.into(), traffic.bytes, is_refusal.into()];
        self.total.add(counts, now);

        let key = self.known.hasher().hash_one((traffic.user, agent_bytes(traffic)));
        if self.known.len() == CAPACITY && !self.known.contains_key(&key) {
            self.sweep(now);
        }
        let client = self.known.entry(key).or_insert_with(|| Client::new(traffic));
        client.series.add(counts, now);
        if traffic.is_new {
            client.requests_since_sweep += 1;
            client.address = traffic.address;
            describe(traffic, &mut client.latest);
        }
    }

    /// The sum of all, and the first `limit` that were active in the window.
    pub(super) fn heaviest(&mut self, order: Measure, limit: usize, now: Duration) -> (Series, Vec<Client>) {
        self.total.advance(now);
        self.forget_idle(now);
        let mut clients: Vec<_> = self.known.values().collect();
        clients.sort_by_key(|&it| {
            (Reverse((it.series.sum(order), it.series.sum(Measure::Requests))), &it.user, &it.agent)
        });
        (self.total.clone(), clients.into_iter().take(limit).cloned().collect())
    }

    fn forget_idle(&mut self, now: Duration) {
        self.known.retain(|_, client| {
            client.series.advance(now);
            client.series.sum(Measure::Requests) > 0 || client.series.sum(Measure::Bytes) > 0
        });
    }

    fn sweep(&mut self, now: Duration) {
        self.forget_idle(now);
        if self.known.len() <= CAPACITY * 3 / 4 {
            return;
        }
        let mut survivors = HashSet::default();
        for (places, weight) in SURVIVORS {
            let mut ranked: Vec<_> = self.known.iter().map(|(key, it)| (Reverse(weight(it)), *key)).collect();
            let (first, ..) = ranked.select_nth_unstable(places);
            survivors.extend(first.iter().map(|(_, key)| *key));
        }
        self.known.retain(|key, client| {
            client.requests_since_sweep = 0;
            survivors.contains(key)
        });
    }
}

impl Client {
    fn new(traffic: &Traffic<'_>) -> Self {
        let mut latest = String::new();
        describe(traffic, &mut latest);
        Self {
            user: clipped(traffic.user).into(),
            agent: agent(traffic),
            address: traffic.address,
            latest,
            series: Series::default(),
            requests_since_sweep: 0,
        }
    }

    pub(super) fn to_value(&self, now: Duration) -> Value {
        let mut shown = self.series.to_value(now);
        let fields = shown.ensure_map();
        fields.insert("user", &self.user);
        fields.insert("agent", &self.agent);
        fields.insert("address", self.address.to_canonical().to_string());
        fields.insert("latest", &self.latest);
        shown
    }
}

fn agent_bytes<'a>(traffic: &Traffic<'a>) -> &'a [u8] {
    traffic.agent.get(..MAX_TEXT_BYTES).unwrap_or(traffic.agent)
}

pub(super) fn agent(traffic: &Traffic<'_>) -> Str {
    clipped(&String::from_utf8_lossy(agent_bytes(traffic))).into()
}

/// Such as `patch deployments.apps/scale` or `GET /openapi/v3`. It names no object and no namespace.
pub(super) fn describe(traffic: &Traffic<'_>, text: &mut String) {
    text.clear();
    let mut add = |mark: &str, part: &str| {
        let room = MAX_TEXT_BYTES.saturating_sub(text.len() + mark.len());
        if !part.is_empty() && room > 0 {
            text.extend([mark, &part[..part.floor_char_boundary(room)]]);
        }
    };
    add("", traffic.verb);
    match traffic.target {
        Target::Resource(target) => {
            add(" ", target.resource);
            add(".", target.group);
            add("/", target.subresource);
        }
        Target::Path(path) => add(" ", path.match_indices('/').nth(2).map_or(path, |(end, _)| &path[..end])),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    fn request(agent: &str) -> Traffic<'_> {
        Traffic {
            user: "ann",
            agent: agent.as_bytes(),
            address: [127, 0, 0, 1].into(),
            verb: "GET",
            target: Target::Path("/logs/pods/shop"),
            at: Instant::now(),
            is_new: true,
            code: Some(200),
            bytes: 10,
            times: None,
        }
    }

    fn first(clients: &mut Clients, order: Measure) -> (Str, u64) {
        let client = clients.heaviest(order, 1, Duration::ZERO).1.remove(0);
        (client.agent, client.series.sum(order))
    }

    #[test]
    fn a_flood_of_newcomers_leaves_the_heavy_clients() {
        let (mut clients, now) = (Clients::default(), Duration::ZERO);
        (0..50).for_each(|_| clients.note(&request("busy"), now));
        clients.note(&Traffic { bytes: 5000, ..request("greedy") }, now);
        clients.note(&Traffic { code: Some(429), ..request("refused") }, now);
        for number in 0..30_000 {
            clients.note(&request(&format!("flood {}", number / 3)), now);
            assert!(clients.known.len() <= CAPACITY);
        }
        assert_eq!(first(&mut clients, Measure::Requests), ("busy".into(), 50));
        assert_eq!(first(&mut clients, Measure::Bytes), ("greedy".into(), 5000));
        assert_eq!(first(&mut clients, Measure::Refusals), ("refused".into(), 1));
        assert_eq!(clients.total.sum(Measure::Requests), 30_052);
    }

    #[test]
    fn a_new_heavy_client_gets_in_during_a_flood() {
        let (mut clients, now) = (Clients::default(), Duration::ZERO);
        (0..200 * 100).for_each(|number| clients.note(&request(&format!("old {}", number % 200)), now));
        for number in 0..10_000 {
            clients.note(&request(&format!("flood {number}")), now);
            if number % 10 == 0 {
                clients.note(&request("new"), now);
            }
        }
        // Until the first sweep, the old ones are the busiest.
        assert!(matches!(first(&mut clients, Measure::Requests), (agent, 990..=1000) if agent == "new"));
    }

    #[test]
    fn text_is_cut_and_the_idle_are_forgotten() {
        let (mut clients, long) = (Clients::default(), "界".repeat(100_000));
        clients.note(&Traffic { user: &long, verb: &long, ..request(&long) }, Duration::ZERO);
        clients.note(&request("short"), Duration::from_secs(100));
        let (_, both) = clients.heaviest(Measure::Requests, 9, Duration::from_secs(100));
        assert_eq!(both[0].latest, "GET /logs/pods");
        assert!([&*both[1].user, &both[1].agent, &both[1].latest].iter().all(|text| text.len() == 255));
        assert_eq!(clients.heaviest(Measure::Requests, 9, Duration::from_secs(300)).1.len(), 1);
    }
}
