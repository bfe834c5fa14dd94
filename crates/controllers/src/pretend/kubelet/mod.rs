//! A kubelet on paper: it starts, ends and removes the Pods of pretend nodes.

mod report;

use keelson_kinds::has_finished;
use keelson_object::{Status, Value, value};
use keelson_registry::pretend::is_in_range;
use keelson_registry::{DeleteOptions, Registry};
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::view::{Editor, View};
use report::Course;

use super::addresses::Pool;
use super::agent::{Agent, NODES, PODS};
use super::placement::{EVICTING, untolerated};
use super::status::{is_deleting, now};
use super::wiring::{Duty, Wiring};
use super::{ANNOTATION, nodes};
use crate::queue::Loop;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let wiring = Wiring::new(registry, "pretend_kubelet", PODS)?.watch(NODES, |agent, change| {
        for pod in agent.lookup(PODS).with_field("spec.nodeName", change.name()) {
            agent.wake(pod.namespace(), pod.name());
        }
    })?;
    Ok(wiring.run(Kubelet { addresses: Pool::of_pods(registry) }))
}

struct Kubelet {
    addresses: Pool,
}

impl Duty for Kubelet {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, object: &Value) -> Result<(), Status> {
        let pod = Pod::new(object);
        let Some(node) = pod.spec().node_name().non_empty() else { return Ok(()) };
        let node = match agent.lookup(NODES).value("", node) {
            Some(node) if nodes::is_pretend(&node) => node,
            // A Pod does not outlast its pretend node.
            None if is_deleting(object) || pod.status().host_ip().get().parse().is_ok_and(is_in_range) => {
                return stop(agent, object).await;
            }
            _ => return Ok(()),
        };
        if is_deleting(object) {
            return stop(agent, object).await;
        }
        if has_finished(pod) || nodes::addresses(&node).next().is_none() {
            return Ok(());
        }
        let started = pod.status().start_time().option();
        if untolerated(pod.spec(), &node, EVICTING).is_some() {
            // Only one that has started is driven out, or an owner that names the node would never rest.
            return if started.is_some() { agent.delete(object).await } else { Ok(()) };
        }

        let deadline = pod.spec().active_deadline_seconds().option();
        let is_overdue = deadline.is_some_and(|seconds| agent.has_passed(object, started, seconds));
        let mut reported = object.clone();
        self.admit(agent, &mut reported, &node)?;
        report::write(&mut reported, if is_overdue { Course::Overdue } else { course(pod) });
        agent.report(object, |pod| *pod = reported).await
    }
}

impl Kubelet {
    /// Gives a Pod its start time and its addresses.
    fn admit(&self, agent: &Agent, pod: &mut Value, node: &Value) -> Result<(), Status> {
        let (spec, status) = (Pod::new(pod).spec(), Pod::new(pod).status());
        let of_host: Vec<_> = nodes::addresses(node).map(String::from).collect();
        let own = if !status.pod_ips().is_empty() {
            status.pod_ips().iter().map(|address| address.ip().get().into()).collect()
        } else if spec.host_network().get() {
            of_host.clone()
        } else {
            let pods = agent.lookup(PODS);
            self.addresses.take(|address| pods.with_field("status.podIP", address).next().is_some())?
        };
        let listed = |addresses: &[String]| addresses.iter().map(|ip| value!({"ip": ip})).collect::<Value>();
        let status = PodMut::new(pod).status().ensure();
        status.start_time().or_default(now());
        status.host_ip().set(of_host.first());
        status.host_ips().set(listed(&of_host));
        status.pod_ip().set(own.first());
        status.pod_ips().set(listed(&own));
        Ok(())
    }
}

/// What the annotation asks for. A Pod that is to end is first seen to run.
fn course(pod: Pod<'_>) -> Course {
    let usual = if pod.spec().restart_policy() == "Always" { "run" } else { "succeed" };
    match pod.metadata().annotations().get(ANNOTATION).unwrap_or(usual) {
        "succeed" | "fail" if pod.status().phase() == "Pending" => {
            Course::Running { is_ready: pod.metadata().annotations().get(ANNOTATION) != Some("fail") }
        }
        "succeed" => Course::Exited(0),
        "fail" => Course::Exited(1),
        "run" => Course::Running { is_ready: true },
        "unready" => Course::Running { is_ready: false },
        "pending" => Course::Waiting { reason: "ContainerCreating", message: String::new() },
        _ => Course::Waiting {
            reason: "CreateContainerConfigError",
            message: format!("the annotation {ANNOTATION} must be run, unready, succeed, fail or pending"),
        },
    }
}

/// Whoever holds the Pod with a finalizer sees that it has ended.
async fn stop(agent: &Agent, object: &Value) -> Result<(), Status> {
    let pod = Pod::new(object);
    if !has_finished(pod) {
        agent.report(object, |pod| report::write(pod, Course::Stopped)).await?;
    }
    if pod.metadata().deletion_grace_period_seconds().option() == Some(0) {
        return Ok(());
    }
    agent.delete_with(object, DeleteOptions { grace_period_seconds: Some(0), ..Default::default() }).await
}
