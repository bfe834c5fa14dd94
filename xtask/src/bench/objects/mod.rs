//! Realistic objects, varied by a seed.

pub(super) mod routes;
pub(super) mod stack;

use std::sync::LazyLock;

use fastrand::Rng;
use keelson_object::{Map, Value, value};

pub(super) const NAMESPACE: &str = "bench";
pub(super) const CORE: &str = "/api/v1/namespaces/bench";
pub(super) const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
pub(super) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const TIME: &str = "2025-01-01T00:00:00Z";
const CONTAINERS: [&str; 3] = ["app", "proxy", "logs"];

/// So many Pods share an `app` label.
pub(super) const PODS_PER_APP: usize = 20;

pub(super) fn word(random: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| random.lowercase()).take(length).collect()
}

/// Text that compresses about as prose does: a few of its words are most of it.
pub(super) fn prose(random: &mut Rng, length: usize) -> String {
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut random = Rng::with_seed(0);
        (0..2000).map(|index| word(&mut random, 2 + index % 9)).collect()
    });
    let mut text = String::new();
    while text.len() < length {
        text += &WORDS[(WORDS.len() as f64).powf(random.f64()) as usize - 1];
        text.push(' ');
    }
    text.truncate(length);
    text
}

pub(super) fn config_map(name: &str, random: &mut Rng) -> Value {
    let data: Map = (0..4).map(|index| (format!("setting-{index}"), word(random, 100))).collect();
    value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"app": "bench"}}, "data": data})
}

/// A RoleBinding or a ClusterRoleBinding, of users to a ClusterRole.
pub(super) fn binding(kind: &str, name: &str, role: &str, users: &[&str]) -> Value {
    let group = "rbac.authorization.k8s.io";
    value!({
        "apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": users.iter().map(|user| value!({"apiGroup": group, "kind": "User", "name": *user})).collect::<Value>(),
    })
}

pub(super) fn node_name(index: usize) -> String {
    format!("node-{index}")
}

pub(super) fn node(index: usize, kubelet_port: u16, random: &mut Rng) -> Value {
    let name = node_name(index);
    let resources = value!({"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "500Gi"});
    let condition = |(name, status)| {
        value!({
            "type": name, "status": status, "reason": format!("Kubelet{name}"), "message": prose(random, 40),
            "lastHeartbeatTime": TIME, "lastTransitionTime": TIME,
        })
    };
    let conditions =
        [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")];
    let conditions: Value = conditions.into_iter().map(condition).collect();
    let image = |_| {
        let name = format!("registry.example/{}", word(random, 10));
        value!({"names": [format!("{name}@sha256:{}", word(random, 64)), format!("{name}:1")], "sizeBytes": random.u32(..)})
    };
    value!({
        "metadata": {"name": &name, "labels": {"kubernetes.io/hostname": &name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": &resources, "allocatable": &resources, "conditions": conditions,
            "images": (0..20).map(image).collect::<Value>(),
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        },
    })
}

pub(super) fn pod(index: usize, node: usize, random: &mut Rng) -> Value {
    let app = format!("app-{}", index / PODS_PER_APP);
    let mut spec = spec_of(index / PODS_PER_APP, random);
    spec.ensure_map().insert("nodeName", node_name(node));
    value!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": pod_name(index),
            "labels": {"app": &app, "tier": "backend", "pod-template-hash": word(random, 10)},
            "annotations": {"checksum/config": word(random, 64), "prometheus.io/scrape": "true"},
            "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": &app, "uid": word(random, 36), "controller": true,
            }],
        },
        "spec": spec,
    })
}

pub(super) fn pod_name(index: usize) -> String {
    format!("pod-{index:06}")
}

pub(super) fn deployment(name: &str, random: &mut Rng) -> Value {
    value!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "replicas": 3,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(random)},
        },
    })
}

fn pod_spec(random: &mut Rng) -> Value {
    spec_of(0, random)
}

/// Each app has variables of its own, so only its Pods have the same managedFields.
fn spec_of(app: usize, random: &mut Rng) -> Value {
    value!({
        "containers": CONTAINERS.iter().zip(8080..).map(|(name, port)| container(app, name, port, random)).collect::<Value>(),
        "securityContext": {"runAsNonRoot": true, "fsGroup": 1000},
        "volumes": [{"name": "config", "configMap": {"name": word(random, 12)}}, {"name": "scratch", "emptyDir": {}}],
    })
}

fn container(app: usize, name: &str, port: i64, random: &mut Rng) -> Value {
    let variable = |index| value!({"name": format!("APP{app}_SET{index}"), "value": word(random, 16)});
    let env: Value = (0..4).map(variable).collect();
    value!({
        "name": name,
        "image": format!("registry.example/{name}:1.{}.{}", random.u8(..20), random.u8(..20)),
        "args": [format!("--listen=:{port}"), "--config=/etc/app/config.yaml"],
        "env": env,
        "ports": [{"name": name, "containerPort": port}],
        "resources": {
            "requests": {"cpu": format!("{}m", random.u16(10..500)), "memory": "64Mi"},
            "limits": {"memory": format!("{}Mi", random.u16(128..1000))},
        },
        "readinessProbe": {"httpGet": {"path": "/ready", "port": port}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}, {"name": "scratch", "mountPath": "/tmp"}],
    })
}

/// The patch with which a kubelet reports a running Pod.
pub(super) fn running_status(index: usize, random: &mut Rng) -> Value {
    let address = format!("10.{}.{}.{}", 128 + (index >> 16), (index >> 8) & 255, index & 255);
    let condition = |name| value!({"type": name, "status": "True", "lastTransitionTime": TIME});
    let container = |name| {
        value!({
            "name": name, "ready": true, "started": true, "restartCount": 0, "state": {"running": {"startedAt": TIME}},
            "image": format!("registry.example/{name}:1"),
            "imageID": format!("registry.example/{name}@sha256:{}", word(random, 64)),
            "containerID": format!("containerd://{}", word(random, 64)),
        })
    };
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    value!({"status": {
        "phase": "Running", "startTime": TIME, "hostIP": "192.0.2.10", "podIP": &address, "podIPs": [{"ip": &address}],
        "conditions": conditions.into_iter().map(condition).collect::<Value>(),
        "containerStatuses": CONTAINERS.into_iter().map(container).collect::<Value>(),
    }})
}
