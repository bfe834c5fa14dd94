//! The default priority levels, and the flow schemas that sort requests into them.

use keelson_object::{Value, value};

use crate::Release;

/// Name, shares, the percentage that may be lent, queues, and the size of a hand.
const QUEUED_LEVELS: [(&str, i32, i32, i32, i32); 6] = [
    ("leader-election", 10, 0, 16, 4),
    ("node-high", 40, 25, 64, 6),
    ("system", 30, 33, 64, 6),
    ("workload-high", 40, 50, 128, 6),
    ("workload-low", 100, 90, 128, 6),
    ("global-default", 20, 50, 128, 6),
];

/// Name, precedence, level, what tells flows apart, whose requests, and which of them.
type Flow = (&'static str, i32, &'static str, Option<&'static str>, &'static [Subject], fn() -> Value);

#[rustfmt::skip]
const FLOWS: [Flow; 11] = [
    ("exempt",                       1,     "exempt",          None,         &[Subject::Group("system:masters")], everything),
    ("probes",                       2,     "exempt",          None,         &ANYONE, probes),
    ("system-leader-election",       100,   "leader-election", BY_USER,      &[MANAGER, SCHEDULER, SYSTEM_ACCOUNTS], elections),
    ("system-node-high",             400,   "node-high",       BY_USER,      &[NODES], node_health),
    ("system-nodes",                 500,   "system",          BY_USER,      &[NODES], everything),
    ("kube-controller-manager",      800,   "workload-high",   BY_NAMESPACE, &[MANAGER], everything),
    ("kube-scheduler",               800,   "workload-high",   BY_NAMESPACE, &[SCHEDULER], everything),
    ("kube-system-service-accounts", 900,   "workload-high",   BY_NAMESPACE, &[SYSTEM_ACCOUNTS], everything),
    ("service-accounts",             9000,  "workload-low",    BY_USER,      &[Subject::Group("system:serviceaccounts")], everything),
    ("global-default",               9900,  "global-default",  BY_USER,      &ANYONE, everything),
    ("catch-all",                    10000, "catch-all",       BY_USER,      &ANYONE, everything),
];

/// Up to 1.33 there are these too, for controllers that led through Endpoints and ConfigMaps.
#[rustfmt::skip]
const RETIRED_FLOWS: [Flow; 2] = [
    ("endpoint-controller",      150, "workload-high",   BY_USER, &ENDPOINT_WRITERS, || value!({"resourceRules": [locks(&["endpoints"])]})),
    ("workload-leader-election", 200, "leader-election", BY_USER, &[SYSTEM_ACCOUNTS], older_elections),
];

const BY_USER: Option<&str> = Some("ByUser");
const BY_NAMESPACE: Option<&str> = Some("ByNamespace");

enum Subject {
    User(&'static str),
    Group(&'static str),
    SystemAccount(&'static str),
}

const MANAGER: Subject = Subject::User("system:kube-controller-manager");
const SCHEDULER: Subject = Subject::User("system:kube-scheduler");
const NODES: Subject = Subject::Group("system:nodes");
const SYSTEM_ACCOUNTS: Subject = Subject::SystemAccount("*");
const ENDPOINT_WRITERS: [Subject; 3] = [
    MANAGER,
    Subject::SystemAccount("endpoint-controller"),
    Subject::SystemAccount("endpointslicemirroring-controller"),
];
const ANYONE: [Subject; 2] =
    [Subject::Group("system:unauthenticated"), Subject::Group("system:authenticated")];

/// The name and spec of each.
pub fn default_priority_levels() -> impl Iterator<Item = (&'static str, Value)> {
    let exempt = value!({"type": "Exempt", "exempt": {"nominalConcurrencyShares": 0, "lendablePercent": 0}});
    let unqueued = [("exempt", exempt), ("catch-all", limited(5, 0, value!({"type": "Reject"})))];
    let queued = QUEUED_LEVELS.map(|(name, shares, lendable, queues, hand)| {
        let queuing = value!({"queues": queues, "handSize": hand, "queueLengthLimit": 50});
        (name, limited(shares, lendable, value!({"type": "Queue", "queuing": queuing})))
    });
    unqueued.into_iter().chain(queued)
}

/// The name and spec of each.
pub fn default_flow_schemas(release: Release) -> impl Iterator<Item = (&'static str, Value)> {
    FLOWS.into_iter().chain(RETIRED_FLOWS.into_iter().filter(move |_| release.minor() < 34)).map(flow_schema)
}

fn limited(shares: i32, lendable: i32, response: Value) -> Value {
    let limits =
        value!({"nominalConcurrencyShares": shares, "lendablePercent": lendable, "limitResponse": response});
    value!({"type": "Limited", "limited": limits})
}

fn flow_schema((name, precedence, level, method, subjects, requests): Flow) -> (&'static str, Value) {
    let subjects = subjects.iter().map(|subject| match *subject {
        Subject::User(name) => value!({"kind": "User", "user": {"name": name}}),
        Subject::Group(name) => value!({"kind": "Group", "group": {"name": name}}),
        Subject::SystemAccount(name) => {
            value!({"kind": "ServiceAccount", "serviceAccount": {"namespace": "kube-system", "name": name}})
        }
    });
    let mut rule = requests();
    rule.ensure_map().insert("subjects", subjects.collect::<Value>());
    let mut spec = value!({"matchingPrecedence": precedence, "priorityLevelConfiguration": {"name": level}, "rules": [rule]});
    spec.ensure_map().assign("distinguisherMethod", method.map(|method| value!({"type": method})));
    (name, spec)
}

fn everything() -> Value {
    value!({
        "resourceRules": [
            {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true},
        ],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    })
}

fn probes() -> Value {
    value!({"nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/healthz", "/readyz", "/livez"]}]})
}

fn elections() -> Value {
    value!({"resourceRules": [leases(value!(["get", "create", "update"]))]})
}

fn older_elections() -> Value {
    value!({"resourceRules": [locks(&["endpoints", "configmaps"]), leases(value!(["get", "create", "update"]))]})
}

fn locks(resources: &[&str]) -> Value {
    let resources: Value = resources.iter().copied().collect();
    value!({"verbs": ["get", "create", "update"], "apiGroups": [""], "resources": resources, "namespaces": ["*"]})
}

fn node_health() -> Value {
    let nodes = value!({
        "verbs": ["*"], "apiGroups": [""], "resources": ["nodes", "nodes/status"], "namespaces": ["*"], "clusterScope": true,
    });
    value!({"resourceRules": [nodes, leases(value!(["*"]))]})
}

fn leases(verbs: Value) -> Value {
    value!({"verbs": verbs, "apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "namespaces": ["*"]})
}
