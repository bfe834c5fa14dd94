//! Probes and lifecycle hooks, and the actions that they take.

use keelson_types::core::v1::{Container, LifecycleHandler, Probe, URIScheme};
use keelson_types::view::{Node, View};

use crate::validation::{
    Errors, http_header_name, must, non_negative, port_number, port_number_or_name, positive,
};

pub(super) fn validate(container: Container<'_>, grace_period: i64, errors: &mut Errors) {
    let lifecycle = container.lifecycle();
    for hook in [lifecycle.post_start(), lifecycle.pre_stop()].into_iter().filter_map(View::if_set) {
        if validate_action(hook, *hook.sleep(), errors)
            && !(0..=grace_period).contains(&hook.sleep().seconds().get())
        {
            let rule =
                format!("must last from 0 seconds up to terminationGracePeriodSeconds ({grace_period})");
            errors.invalid(hook.sleep(), rule);
        }
    }
    for probe in [container.liveness_probe(), container.startup_probe()].into_iter().filter_map(View::if_set)
    {
        validate_probe(probe, errors);
        errors.check(probe.success_threshold(), |count| must(count == 1, "must be 1"));
    }
    if let Some(probe) = container.readiness_probe().if_set() {
        validate_probe(probe, errors);
        if let Some(seconds) = probe.termination_grace_period_seconds().if_set() {
            errors.invalid(seconds, "must not be set for a readiness probe");
        }
    }
}

/// For containers that run once, to their end.
pub(super) fn forbid(container: Container<'_>, why: &str, errors: &mut Errors) {
    errors.unset(container.lifecycle(), why);
    errors.unset(container.liveness_probe(), why);
    errors.unset(container.readiness_probe(), why);
    errors.unset(container.startup_probe(), why);
}

fn validate_probe(probe: Probe<'_>, errors: &mut Errors) {
    if validate_action(probe.cast(), *probe.grpc(), errors) {
        errors.check(probe.grpc().port(), port_number);
    }
    errors.check(probe.initial_delay_seconds(), non_negative);
    errors.check(probe.timeout_seconds(), non_negative);
    errors.check(probe.period_seconds(), non_negative);
    errors.check(probe.success_threshold(), non_negative);
    errors.check(probe.failure_threshold(), non_negative);
    errors.check_if_set(probe.termination_grace_period_seconds(), positive);
}

/// Probes and hooks share three actions, and each have one of their `own`. Says whether that is the one taken.
fn validate_action<'a>(handler: LifecycleHandler<'a>, own: Node<'a>, errors: &mut Errors) -> bool {
    let (command, request, connection) = (handler.exec(), handler.http_get(), handler.tcp_socket());
    errors.exactly_one(handler, &[*command, *request, *connection, own], "handler type");
    if command.is_set() {
        errors.present(command.command());
    } else if request.is_set() {
        errors.check(request.port(), port_number_or_name);
        errors.one_of(request.scheme(), URIScheme::VALUES);
        for header in request.http_headers().iter() {
            errors.check_within(request.http_headers(), header.name().get(), http_header_name);
        }
    } else if connection.is_set() {
        errors.check(connection.port(), port_number_or_name);
    } else {
        return own.is_set();
    }
    false
}
