//! Every row: its name, its target and its floor. The name starts with that of the group which measures it.

use anyhow::{Context, Result};

use super::floor::Floor::{self, Answer, Commit, Connect, FanOut};
use super::load::IN_FLIGHT;

pub(super) const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) id: &'static str,
    /// `{}` stands for the size that the work reports.
    pub(super) title: &'static str,
    pub(super) unit: Unit,
    pub(super) target: Option<Target>,
    pub(super) floor: Option<Floor>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Seconds,
    Bytes,
    /// One figure of a server over another of its own.
    Factor,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// Stock's figure over keelson's.
    TimesLess(f64),
    AtMost(f64),
}

/// Where no more is asked, a row must not be worse than stock's.
pub(super) const ROWS: &[Row] = &[
    time("start/ready", "Start, empty: time to ready").less(30),
    bytes("start/memory", "Idle: memory").less(15),
    time("start/cpu", "Idle: CPU in a second").less(20),
    time("pods/create", "CPU: create a Pod").less(12).over(Commit),
    time("pods/status", "CPU: patch a Pod's status").less(15).over(Commit),
    bytes("pods/memory", "Memory with {} Pods").less(12),
    time("pods/get-json", "CPU: get a Pod as JSON").less(10).over(Answer),
    time("pods/get-protobuf", "CPU: get a Pod as protobuf").less(10).over(Answer),
    time("pods/get-yaml", "CPU: get a Pod as YAML").over(Answer),
    time("pods/list-json", "CPU: list {} Pods as JSON").less(10).over(Answer),
    time("pods/list-protobuf", "CPU: list {} Pods as protobuf").less(10).over(Answer),
    time("pods/list-table", "CPU: list {} Pods as a table").less(10).over(Answer),
    time("pods/list-gzip", "CPU: list {} Pods as gzipped JSON").less(4).over(Answer),
    time("pods/list-metadata", "CPU: list the metadata of {} Pods").over(Answer),
    time("pods/list-pages", "CPU: list {} Pods in pages of 500").over(Answer),
    time("pods/select-label", "CPU: list 20 of them by label").less(20).over(Answer),
    time("pods/select-node", "CPU: list 5 of them by node").less(10).over(Answer),
    time("pods/select-yaml", "CPU: list 5 of them as YAML").over(Answer),
    time("pods/flood", "p99 of Lease renewals under a flood of lists").less(10),
    time("pods/flood-lists", "Time for each list that the flood got"),
    time("pods/restart", "Restart with {} Pods after a kill: time to ready").less(15),
    time("pods/delete", "CPU: delete a Pod").over(Commit),
    time("writes/collection", "CPU: delete a collection of 100 ConfigMaps").over(Commit),
    time("writes/lone", "CPU: create a ConfigMap, one at a time").less(10).over(Commit),
    time("writes/configmap", "CPU: create a ConfigMap").over(Commit),
    time("writes/lease-json", "CPU: renew a Lease").less(15).over(Commit),
    time("writes/lease-protobuf", "CPU: renew a Lease in protobuf").less(15).over(Commit),
    time("writes/apply-json", "CPU: apply a Deployment").less(15).over(Commit),
    time("writes/apply-yaml", "CPU: apply a Deployment in YAML").over(Commit),
    time("writes/large-create", "CPU: create a ConfigMap of 1 MiB").over(Commit),
    time("writes/large-get", "CPU: get a ConfigMap of 1 MiB").over(Answer),
    time("writes/secrets-table", "CPU: list {} Secrets of 300 KB as a table").over(Answer),
    time("writes/secrets-gzip", "CPU: list them as gzipped protobuf").over(Answer),
    time("watch/connect", "CPU: connect and watch").less(4).over(Connect),
    time("watch/burst", "CPU: one event to one of 500 watchers").less(3).over(FanOut { burst: IN_FLIGHT }),
    time("watch/lone", "CPU: the same, one write at a time").over(FanOut { burst: 1 }),
    time("stall/reads", "p99 of Lease reads while the disk stalls for 700 ms").less(100),
    time("crds/install", "CPU: install a CRD like HTTPRoute, and use it once").less(10),
    time("crds/create", "CPU: create such a route").less(12).over(Commit),
    time("crds/list-json", "CPU: list {} routes").over(Answer),
    time("crds/list-version", "CPU: list {} routes in their other version").over(Answer),
    time("crds/list-table", "CPU: list {} routes as a table").over(Answer),
    time("stack/cpu", "CPU: start, and install a stack of {} objects").less(12),
    bytes("stack/memory", "Memory with that stack").less(12),
    time("stack/discovery", "CPU: get its discovery document").over(Answer),
    time("stack/openapi-v3", "CPU: get OpenAPI v3 of a group").over(Answer),
    time("stack/openapi-first", "CPU: get its OpenAPI v2, the first time").over(Answer),
    time("stack/openapi-v2", "CPU: get its OpenAPI v2 again").over(Answer),
    time("admission/webhook", "CPU: create a ConfigMap through a mutating webhook").over(Commit),
    time("admission/policy", "CPU: create a Pod under a policy of six rules").over(Commit),
    time("audit/create", "CPU: create a ConfigMap, audited with both bodies").over(Commit),
    time("audit/get", "CPU: get a ConfigMap, audited").over(Answer),
    growth("history/configmap", "With history on, over off: CPU to create a ConfigMap", 1.2),
    growth("history/pod", "The same: CPU to create a Pod", 1.2),
    growth("history/status", "The same: CPU to patch its status", 1.2),
    time("auth/issue", "CPU: issue a service account's token, with RSA").over(Answer),
    time("auth/account", "CPU: get a ConfigMap with such a token").over(Answer),
    time("auth/account-new", "CPU: the same, with a new token each time").over(Answer),
    time("auth/oidc", "CPU: get a ConfigMap with an OIDC token").over(Answer),
    time("auth/oidc-new", "CPU: the same, with a new OIDC token each time").over(Answer),
    time("streams/log", "CPU: relay 16 MiB of a log").over(Answer),
    time("streams/exec", "CPU: relay 16 MiB from exec, over a WebSocket").over(Answer),
    time("streams/log-time", "Time for 16 MiB of a log"),
    time("streams/exec-time", "Time for 16 MiB from exec"),
    time("kubectl/get", "Time of `kubectl get` for {} Pods"),
    time("kubectl/apply", "Time of `kubectl apply` for {} objects"),
    time("kubectl/explain", "Time of `kubectl explain`"),
    time("etcd/create", "CPU, with an etcd each: create a Pod").over(Commit),
    time("etcd/get", "CPU, with an etcd each: get a Pod").over(Answer),
    time("etcd/lease", "CPU, with an etcd each: renew a Lease").over(Commit),
    growth("scale/create", "From a tenth to all: CPU to create a Pod", 1.5),
    growth("scale/status", "From a tenth to all: CPU to patch its status", 1.5),
    growth("scale/get", "From a tenth to all: CPU to get it", 1.5),
    growth("scale/select-node", "From a tenth to all: CPU to list a Node's Pods", 1.5),
    growth(
        "scale/select-label",
        "From a tenth to all: CPU to list 20 Pods by label, of 1,500 in a namespace",
        1.5,
    ),
    growth("scale/list", "From a tenth to all: CPU for each Pod of a whole list", 1.5),
    growth("scale/pod-memory", "From a tenth to all: memory for each Pod", 1.5),
    bytes("scale/list-memory", "Memory that a list of all {} Pods adds").at_most(64.0 * MIB),
    time("scale/cpu", "CPU in a second, with {} Nodes watching, renewing and patching").untargeted(),
    time("scale/p99-renew", "p99 of their Lease renewals").at_most(0.05),
    time("scale/p99-patch", "p99 of their status patches").at_most(0.05),
    time("scale/p99-get", "p99 of their gets").at_most(0.05),
    time("scale/p99-event", "p99 from sending a patch to its Node's event").at_most(0.05),
    time("scale/p99-listing", "The worst of those four, while all Pods are listed").at_most(0.05),
    time("scale/p99-slow", "The worst of those four, while a list and a watch are not read").at_most(0.05),
    bytes("scale/slow-memory", "Memory that is added meanwhile").at_most(64.0 * MIB),
    bytes("scale/memory", "Memory at its peak, with {} Pods").at_most(2048.0 * MIB),
    time("scale/restart", "Restart with {} Pods after a kill: time to ready").untargeted(),
    growth("crowd/get", "With {} CRDs, and five namespaces and RoleBindings for each: CPU of a get", 1.2),
    growth("crowd/create", "The same: CPU to create a ConfigMap", 1.2),
    growth("crowd/custom", "The same: CPU to create a custom resource", 1.2),
    growth("crowd/list", "The same: CPU to list 20 ConfigMaps", 1.2),
    bytes("crowd/memory", "Memory with that crowd"),
    growth("churn/memory", "Memory in {} minutes of churn: the last quarter over the second", 1.1),
    growth("churn/data", "The data directory in {} minutes of churn: the same", 1.1),
    bytes("wear/device", "An idle cluster of one Node: written to its disk in an hour"),
    bytes("wear/files", "The same, as Linux charges it to the processes"),
];

pub(super) fn find(id: &str) -> Result<&'static Row> {
    ROWS.iter().find(|row| row.id == id).with_context(|| format!("there is no row {id}"))
}

const fn time(id: &'static str, title: &'static str) -> Row {
    Row { id, title, unit: Unit::Seconds, target: Some(Target::TimesLess(1.0)), floor: None }
}

const fn bytes(id: &'static str, title: &'static str) -> Row {
    Row { unit: Unit::Bytes, ..time(id, title) }
}

const fn growth(id: &'static str, title: &'static str, most: f64) -> Row {
    Row { unit: Unit::Factor, ..time(id, title) }.at_most(most)
}

impl Row {
    const fn less(self, times: u8) -> Self {
        Self { target: Some(Target::TimesLess(times as f64)), ..self }
    }

    const fn at_most(self, figure: f64) -> Self {
        Self { target: Some(Target::AtMost(figure)), ..self }
    }

    const fn untargeted(self) -> Self {
        Self { target: None, ..self }
    }

    const fn over(self, floor: Floor) -> Self {
        Self { floor: Some(floor), ..self }
    }
}

impl Unit {
    /// To three digits.
    pub(super) fn show(self, figure: f64) -> String {
        let (number, unit) = match self {
            Self::Seconds if figure < 1e-3 => (figure * 1e6, " µs"),
            Self::Seconds if figure < 1.0 => (figure * 1e3, " ms"),
            Self::Seconds => (figure, " s"),
            Self::Bytes if figure < MIB => (figure / 1024.0, " KiB"),
            Self::Bytes => (figure / MIB, " MiB"),
            Self::Factor => (figure, "×"),
        };
        let decimals = [100.0, 10.0].iter().filter(|bound| number < **bound).count();
        format!("{number:.decimals$}{unit}")
    }
}
