//! The rules of a Node.

use keelson_object::{FieldPath, Schema, Value, json, normalize};
use keelson_types::core::v1::{NODE_SPEC, Node, NodeConfigSource, Taint, TaintEffect};
use keelson_types::view::{ListOf, MapOf, Text, View};

use crate::core::compute_resources::validate_amount;
use crate::validation::network::{cidr, is_dual_stack, parse_cidr};
use crate::validation::{
    At, Below, Errors, Place, Seen, at, config_key, dns_label, dns_subdomain, label_value, positive,
    qualified_name,
};

const TAINTS_ANNOTATION: &str = "scheduler.alpha.kubernetes.io/taints";
const AVOID_PODS_ANNOTATION: &str = "scheduler.alpha.kubernetes.io/preferAvoidPods";

/// What is asked of writes to the main resource alone.
pub(super) fn validate_registration(node: Node<'_>, errors: &mut Errors) {
    if let Some(capacity) = node.status().node_info().swap().capacity().option() {
        errors.report(at("metadata.nodeSwapStatus.capacity").showing(capacity), positive(capacity));
    }

    let ranges = node.spec().pod_cidrs();
    errors.check_each(ranges, cidr);
    if ranges.len() > 1 {
        let addresses = ranges.strings().filter_map(parse_cidr).map(|range| range.addr());
        let readable = addresses.clone().count() == ranges.len();
        if !readable {
            errors.internal(ranges, "cannot tell the IP families of malformed ranges");
        }
        if !readable || ranges.len() > 2 || !is_dual_stack(addresses) {
            errors.invalid(ranges, "must be one range, or one of each IP family");
        }
    }
}

pub(super) fn validate(node: Node<'_>, old: Option<Node<'_>>, errors: &mut Errors) {
    validate_annotations(node.metadata().annotations(), errors);
    if !node.spec().taints().is_empty() {
        validate_taints(node.spec().taints().reported_at(&FieldPath::new("metadata.taints")), errors);
    }
    for resources in [node.status().capacity(), node.status().allocatable()] {
        for (name, amount) in resources.iter() {
            errors.relocating(amount, Below(resources, name), |errors| validate_amount(name, amount, errors));
        }
    }
    if let Some(old) = old {
        validate_update(node, old, errors);
    }
}

fn validate_update(node: Node<'_>, old: Node<'_>, errors: &mut Errors) {
    let mut seen = Seen::default();
    for address in node.status().addresses().iter() {
        errors.unique(&mut seen, (address.r#type().get(), address.address().get()), address);
    }

    let (spec, old) = (node.spec(), old.spec());
    for (field, old) in [(*spec.pod_cidrs(), *old.pod_cidrs()), (*spec.provider_id(), *old.provider_id())] {
        if old.is_set() && !field.same_as(&old) {
            errors.forbidden(&field, "may not change once set");
        }
    }
    errors.frozen(spec.external_id(), old.external_id());

    validate_config_source(spec.config_source(), false, errors);
    let config = node.status().config();
    for source in [config.assigned(), config.active(), config.last_known_good()] {
        validate_config_source(source, true, errors);
    }
}

fn validate_taints<'a>(taints: ListOf<'a, Taint<'a>>, errors: &mut Errors) {
    let mut seen = Seen::default();
    for taint in taints.iter() {
        errors.check(taint.key(), qualified_name);
        errors.check(taint.value(), label_value);
        errors.require_one_of(taint.effect(), TaintEffect::VALUES);
        errors.unique(&mut seen, (taint.key().get(), taint.effect().get()), taint);
    }
}

/// Two annotations hold JSON.
fn validate_annotations<'a>(annotations: MapOf<'a, Text<'a>>, errors: &mut Errors) {
    let taints_schema = NODE_SPEC.field("taints").map(|field| &*field.schema);
    if let Some((text, schema)) = annotations.at(TAINTS_ANNOTATION).non_empty().zip(taints_schema) {
        let path = annotations.path().child(TAINTS_ANNOTATION);
        match decode(text, schema) {
            Ok(taints) => validate_taints(ListOf::new(&taints).reported_at(&path), errors),
            Err(fault) => errors.invalid(annotations.showing(TAINTS_ANNOTATION), fault),
        }
    }
    if let Some(text) = annotations.at(AVOID_PODS_ANNOTATION).non_empty() {
        validate_avoided(text, annotations.locate(), errors);
    }
}

fn decode(text: &str, schema: &Schema) -> Result<Value, String> {
    let mut value = json::parse(text.as_bytes()).map_err(|fault| fault.to_string())?;
    normalize(&mut value, schema).map_err(|fault| fault.to_string())?;
    Ok(value)
}

/// The annotation's type is no part of the API, so it has no view.
fn validate_avoided(text: &str, annotations: At, errors: &mut Errors) {
    let avoided =
        json::parse(text.as_bytes()).ok().filter(|avoided| avoided.as_map().is_some() || avoided.is_null());
    let entries = avoided.as_ref().and_then(|avoided| match avoided.get("preferAvoidPods") {
        None | Some(Value::Null) => Some(&[][..]),
        Some(entries) => entries.as_list(),
    });
    let Some(entries) = entries else {
        return errors
            .invalid(annotations.with_child("AvoidPods"), "must be JSON with a list `preferAvoidPods`");
    };
    let list = annotations.with_child(AVOID_PODS_ANNOTATION);
    for (index, entry) in entries.iter().enumerate() {
        let signature = list.clone().with_index(index).with_child("PodSignature");
        match entry.at(["podSignature", "podController"]).and_then(Value::as_map) {
            None => errors.required(signature, ""),
            Some(owner) if owner.get("controller") != Some(&Value::Bool(true)) => {
                errors
                    .invalid(signature.with_child("PodController.Controller"), "must point to a controller");
            }
            Some(_) => {}
        }
    }
}

/// A status pins the ConfigMap to one version, and a spec may not.
fn validate_config_source(source: NodeConfigSource<'_>, pinned: bool, errors: &mut Errors) {
    let Some(map) = source.config_map().if_set() else {
        if source.is_set() {
            errors.invalid(source, "must have a configMap");
        }
        return;
    };
    errors.require(map.namespace(), dns_label);
    errors.require(map.name(), dns_subdomain);
    errors.require(map.kubelet_config_key(), config_key);
    for pin in [map.uid(), map.resource_version()] {
        if pinned {
            errors.present(pin);
        } else {
            errors.unset(pin, "must not be set in spec");
        }
    }
}
