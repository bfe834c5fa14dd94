//! The phase, conditions and container statuses of a pretend Pod.

use keelson_kinds::is_sidecar;
use keelson_object::{Value, value};
use keelson_registry::Condition;
use keelson_types::core::v1::{Container, ContainerStatus, Pod, PodMut};
use keelson_types::view::{Editor, ListOf, View};

use crate::pretend::status::{holds, now};

/// The exit code of a process that SIGTERM ends.
const TERMINATED: i64 = 143;

/// What has become of a Pod's regular containers.
pub(super) enum Course {
    Waiting {
        reason: &'static str,
        message: String,
    },
    Running {
        is_ready: bool,
    },
    /// Of their own accord, with this code.
    Exited(i64),
    /// Because the Pod was deleted.
    Stopped,
    /// By `activeDeadlineSeconds`.
    Overdue,
}

#[derive(Clone, Copy)]
enum State<'a> {
    Waiting {
        reason: &'a str,
        message: &'a str,
    },
    Running {
        is_ready: bool,
    },
    /// It exits with this code each time that it is started.
    Crashing(i64),
    Ended(i64),
}

pub(super) fn write(object: &mut Value, course: Course) {
    let before = object.clone();
    let pod = Pod::new(&before);
    let (spec, old) = (pod.spec(), pod.status());
    let policy = spec.restart_policy();
    let state = match course {
        Course::Waiting { reason, ref message } => State::Waiting { reason, message },
        Course::Running { is_ready } => State::Running { is_ready },
        Course::Exited(code) if policy == "Always" || (policy == "OnFailure" && code != 0) => {
            State::Crashing(code)
        }
        Course::Exited(code) => State::Ended(code),
        Course::Stopped if policy == "Always" => State::Ended(0),
        Course::Stopped | Course::Overdue => State::Ended(TERMINATED),
    };
    let (phase, sidecar) = match state {
        State::Ended(code) => (if code == 0 { "Succeeded" } else { "Failed" }, State::Ended(0)),
        State::Waiting { .. } if old.phase() == "Pending" => ("Pending", State::Running { is_ready: true }),
        _ => ("Running", State::Running { is_ready: true }),
    };
    let debugger =
        if matches!(state, State::Ended(_)) { sidecar } else { State::Running { is_ready: false } };

    let status = PodMut::new(object).status().ensure();
    status.phase().set(phase);
    status.observed_generation().copy_from(pod.metadata().generation());
    if matches!(course, Course::Overdue) {
        status.reason().set("DeadlineExceeded");
        status.message().set("The Pod has run for longer than its activeDeadlineSeconds");
    }
    let of_init = |container: Container<'_>| if is_sidecar(container) { sidecar } else { State::Ended(0) };
    status.init_container_statuses().set(statuses(
        pod,
        spec.init_containers(),
        old.init_container_statuses(),
        of_init,
    ));
    status.container_statuses().set(statuses(pod, spec.containers(), old.container_statuses(), |_| state));
    let (debuggers, known) = (spec.ephemeral_containers().cast(), old.ephemeral_container_statuses());
    status.ephemeral_container_statuses().set(statuses(pod, debuggers, known, |_| debugger));
    set_conditions(object, &before, state);
}

fn set_conditions(object: &mut Value, before: &Value, state: State<'_>) {
    let spec = Pod::new(before).spec();
    let names: Vec<_> = spec.containers().iter().map(|container| container.name().get()).collect();
    let of_containers = match state {
        State::Running { is_ready: true } => None,
        State::Ended(0) => Some(("PodCompleted", String::new())),
        State::Ended(_) => Some(("PodFailed", String::new())),
        _ => Some(("ContainersNotReady", format!("containers with unready status: [{}]", names.join(" ")))),
    };
    let mut gates = spec.readiness_gates().iter().map(|gate| gate.condition_type().get());
    let of_gates = gates.find(|gate| !holds(before, gate));
    let of_gates =
        of_gates.map(|gate| ("ReadinessGatesNotReady", format!("the readiness gate {gate:?} is not True")));
    for (kind, obstacle) in [
        ("PodReadyToStartContainers", matches!(state, State::Ended(_)).then(Default::default)),
        ("Initialized", None),
        ("Ready", of_containers.clone().or(of_gates)),
        ("ContainersReady", of_containers),
        ("PodScheduled", None),
    ] {
        let holds = obstacle.is_none();
        let (reason, message) = obstacle.unwrap_or_default();
        Condition::new(kind, holds, reason, &message).set_on(object);
    }
}

fn statuses<'a, 's>(
    pod: Pod<'a>,
    containers: ListOf<'a, Container<'a>>,
    known: ListOf<'a, ContainerStatus<'a>>,
    state: impl Fn(Container<'a>) -> State<'s>,
) -> Value {
    let describe = |container: Container<'a>| {
        let old = known.iter().find(|old| old.name().same_as(&container.name()));
        status(pod, container, old.unwrap_or_else(View::unset), state(container))
    };
    containers.iter().map(describe).collect()
}

/// It equals `old` unless something has happened, so that a Pod at rest is not written.
fn status(pod: Pod<'_>, container: Container<'_>, old: ContainerStatus<'_>, state: State<'_>) -> Value {
    let (name, image) = (container.name().get(), container.image().get());
    let (was, mut last) = (old.state(), old.last_state().value().cloned());
    if was.terminated().is_set() && matches!(state, State::Ended(_)) {
        return old.value().into();
    }
    let id = format!("pretend://{}-{name}", pod.metadata().uid());
    let started = was.running().started_at().value().cloned();
    let exit = |code: i64| {
        value!({"terminated": {
            "exitCode": code, "reason": if code == 0 { "Completed" } else { "Error" }, "containerID": &id,
            "startedAt": started.clone().unwrap_or_else(|| now().into()), "finishedAt": now(),
        }})
    };
    let was_crashing = was.waiting().reason() == "CrashLoopBackOff";
    let restarts = match state {
        State::Crashing(code) => !was_crashing || old.last_state().terminated().exit_code().get() != code,
        State::Running { .. } => was_crashing || (started.is_some() && old.image() != image),
        _ => false,
    };
    let current = match state {
        State::Waiting { reason, message } => value!({"waiting": {"reason": reason, "message": message}}),
        State::Running { .. } => {
            last = if restarts && !was_crashing { Some(exit(0)) } else { last };
            let since = started.clone().filter(|_| !restarts).unwrap_or_else(|| now().into());
            value!({"running": {"startedAt": since}})
        }
        State::Crashing(code) => {
            last = if restarts { Some(exit(code)) } else { last };
            value!({"waiting": {"reason": "CrashLoopBackOff", "message": "it exits each time that it is started"}})
        }
        State::Ended(code) => exit(code),
    };
    let is_plain_init = |init: Container<'_>| init.name() == name && !is_sidecar(init);
    let is_ready = matches!(state, State::Running { is_ready: true })
        || pod.spec().init_containers().iter().any(is_plain_init);
    let exists = !matches!(state, State::Waiting { .. });
    value!({
        "name": name, "image": image, "state": current, "lastState": last,
        "imageID": exists.then(|| format!("pretend://{image}")), "containerID": exists.then_some(&id),
        "ready": is_ready, "started": matches!(state, State::Running { .. }),
        "restartCount": old.restart_count().get() + i64::from(restarts),
        "resources": container.resources().value(), "allocatedResources": container.resources().requests().value(),
    })
}
