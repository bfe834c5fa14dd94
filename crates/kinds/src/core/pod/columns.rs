//! How `kubectl get pods` shows a Pod.

use jiff::Timestamp;
use keelson_object::{Value, value};
use keelson_types::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodStatus};

use super::{Pods, has_finished, sidecar_names};
use crate::table::{NONE, Printed, columns, duration, or};
use crate::validation::Seen;

impl Pods {
    pub(super) const TABLE: &[Printed<Self>] = columns![
        NAME,
        text("Ready", "How many of its long-running containers are ready.", ready),
        text("Status", "What its containers are doing, in a word.", status),
        timed("Restarts", "How often they have restarted, and when last.", restarts),
        AGE,
        text("IP", "The Pod's address.", |pod| or(pod.status().pod_ip(), NONE)).wide(),
        text("Node", "The node that it is bound to.", |pod| or(pod.spec().node_name(), NONE)).wide(),
        text("Nominated Node", "The node where room is being made for it.", |pod| {
            or(pod.status().nominated_node_name(), NONE)
        })
        .wide(),
        text("Readiness Gates", "How many of its readiness gates are met.", readiness_gates).wide(),
    ];
}

pub(super) const PRINTED: &[&str] = &[
    "metadata.deletionTimestamp",
    "spec.containers.name",
    "spec.initContainers.name",
    "spec.initContainers.restartPolicy",
    "spec.nodeName",
    "spec.readinessGates",
    "status.conditions.reason",
    "status.conditions.status",
    "status.conditions.type",
    "status.containerStatuses.lastState.terminated.finishedAt",
    "status.containerStatuses.ready",
    "status.containerStatuses.restartCount",
    "status.containerStatuses.state",
    "status.initContainerStatuses.lastState.terminated.finishedAt",
    "status.initContainerStatuses.name",
    "status.initContainerStatuses.ready",
    "status.initContainerStatuses.restartCount",
    "status.initContainerStatuses.started",
    "status.initContainerStatuses.state",
    "status.nominatedNodeName",
    "status.phase",
    "status.podIP",
    "status.reason",
];

pub(super) fn row_conditions(pod: Pod<'_>) -> Vec<Value> {
    let phase = pod.status().phase().get();
    let message = match phase {
        "Succeeded" => "The pod has completed successfully.",
        "Failed" => "The pod failed.",
        _ => return Vec::new(),
    };
    vec![value!({"type": "Completed", "status": "True", "reason": phase, "message": message})]
}

/// How far the Pod's containers have got.
struct Progress<'a> {
    status: PodStatus<'a>,
    sidecars: Seen<&'a str>,
    /// The position of the init container that the others are waiting for.
    blocking: Option<usize>,
    /// Whether the regular containers have had their turn.
    is_initialized: bool,
}

impl<'a> Progress<'a> {
    fn of(pod: Pod<'a>) -> Self {
        let sidecars: Seen<_> = sidecar_names(pod.spec()).collect();
        let status = pod.status();
        let blocking = status.init_container_statuses().iter().position(|container| {
            let runs_beside = container.started().get() && sidecars.contains(&container.name().get());
            !has_succeeded(container) && !runs_beside
        });
        Self {
            status,
            sidecars,
            blocking,
            is_initialized: blocking.is_none() || holds(status, "Initialized"),
        }
    }

    fn init_containers_reached(&self) -> impl Iterator<Item = ContainerStatus<'a>> {
        self.status.init_container_statuses().iter().take(self.blocking.map_or(usize::MAX, |last| last + 1))
    }

    fn regular_containers(&self) -> impl Iterator<Item = ContainerStatus<'a>> {
        self.status.container_statuses().iter().filter(|_| self.is_initialized)
    }

    fn is_sidecar(&self, container: ContainerStatus<'a>) -> bool {
        self.sidecars.contains(&container.name().get())
    }
}

fn ready(pod: Pod<'_>) -> String {
    let progress = Progress::of(pod);
    let sidecars = progress.init_containers_reached().filter(|container| {
        progress.is_sidecar(*container)
            && container.started().get()
            && container.ready().get()
            && !has_succeeded(*container)
    });
    let ready =
        sidecars.count() + progress.regular_containers().filter(|container| is_serving(*container)).count();
    let spec = pod.spec();
    let total = spec.containers().len() + sidecar_names(spec).count();
    format!("{ready}/{total}")
}

fn status(pod: Pod<'_>) -> String {
    let status = pod.status();
    if pod.metadata().deletion_timestamp().is_set() {
        if status.reason() == "NodeLost" {
            return "Unknown".into();
        } else if !has_finished(pod) {
            return "Terminating".into();
        }
    }
    let progress = Progress::of(pod);
    let word = progress.regular_containers().find_map(trouble).or_else(|| {
        let position = progress.blocking?;
        let container = status.init_container_statuses().at(position);
        let cause = ending(container.state().terminated())
            .or_else(|| trouble(container).filter(|reason| reason != "PodInitializing"));
        let step = || format!("{position}/{}", pod.spec().init_containers().len());
        Some(format!("Init:{}", cause.unwrap_or_else(step)))
    });
    let word = word.unwrap_or_else(|| {
        let mut conditions = status.conditions().iter();
        match conditions
            .any(|condition| condition.r#type() == "PodScheduled" && condition.reason() == "SchedulingGated")
        {
            true => "SchedulingGated".into(),
            false => or(status.reason(), status.phase().get()),
        }
    });
    // One container's completion is not the Pod's while another still serves.
    match word == "Completed" && progress.regular_containers().any(is_serving) {
        true if holds(status, "Ready") => "Running".into(),
        true => "NotReady".into(),
        false => word,
    }
}

fn restarts(pod: Pod<'_>, now: Timestamp) -> String {
    let progress = Progress::of(pod);
    // Once initialization is over, its restarts are history.
    let init = progress.init_containers_reached();
    let counted = init.filter(|container| !progress.is_initialized || progress.is_sidecar(*container));
    let (mut count, mut last) = (0, None);
    for container in counted.chain(progress.regular_containers()) {
        count += container.restart_count().get();
        last = last.max(container.last_state().terminated().finished_at().option());
    }
    match last.filter(|_| count != 0) {
        Some(last) => format!("{count} ({} ago)", duration(now.duration_since(last).as_secs())),
        None => count.to_string(),
    }
}

fn readiness_gates(pod: Pod<'_>) -> String {
    let gates = pod.spec().readiness_gates();
    if gates.is_empty() {
        return NONE.into();
    }
    let met = pod.status().conditions().iter().filter(|condition| condition.status() == "True");
    let met: Seen<_> = met.map(|condition| condition.r#type().get()).collect();
    format!(
        "{}/{}",
        gates.iter().filter(|gate| met.contains(&gate.condition_type().get())).count(),
        gates.len()
    )
}

/// Why a container is not running, if it says.
fn trouble(container: ContainerStatus<'_>) -> Option<String> {
    let state = container.state();
    state.waiting().reason().non_empty().map(str::to_owned).or_else(|| ending(state.terminated()))
}

fn ending(end: ContainerStateTerminated<'_>) -> Option<String> {
    end.is_set().then(|| match (end.reason().non_empty(), end.signal().get()) {
        (Some(reason), _) => reason.to_owned(),
        (None, 0) => format!("ExitCode:{}", end.exit_code().get()),
        (None, signal) => format!("Signal:{signal}"),
    })
}

fn has_succeeded(container: ContainerStatus<'_>) -> bool {
    container.state().terminated().exit_code().option() == Some(0)
}

fn is_serving(container: ContainerStatus<'_>) -> bool {
    container.ready().get() && container.state().running().is_set() && trouble(container).is_none()
}

fn holds(status: PodStatus<'_>, name: &str) -> bool {
    status.conditions().iter().any(|condition| condition.r#type() == name && condition.status() == "True")
}
