//! Ingresses in `v1beta1`. They differ from `v1` only in how a backend names its Service.

use keelson_object::{Value, protobuf, value};
use prost::Message as _;
use prost_derive::Message;

pub(super) fn is_early(api_version: &str, kind: &str) -> bool {
    kind == "Ingress" && matches!(api_version, "networking.k8s.io/v1beta1" | "extensions/v1beta1")
}

/// `ingress` was decoded from `stored` as if it were `v1`, which in protobuf skips what differs.
pub(super) fn upgrade(ingress: &mut Value, stored: &[u8]) -> Result<(), String> {
    let message = protobuf::Envelope::open(stored).map_or(&[][..], |envelope| envelope.message);
    let skipped = Ingress::decode(message).map_err(|error| error.to_string())?.spec;
    let spec = ingress.ensure_map().entry("spec").ensure_map();
    if let Some(mut backend) = spec.remove("backend").or_else(|| spec.remove("defaultBackend")) {
        name_service(&mut backend, &skipped.backend);
        spec.insert("defaultBackend", backend);
    }
    let mut skipped = skipped.rules.iter().flat_map(|rule| &rule.value.http.paths);
    let rules = each(spec.get_mut("rules")).filter_map(|rule| rule.ensure_map().get_mut("http"));
    for path in rules.flat_map(|http| each(http.as_map_mut().and_then(|http| http.get_mut("paths")))) {
        let path = path.ensure_map();
        name_service(path.entry("backend"), skipped.next().map_or(&Backend::default(), |it| &it.backend));
        if path.get("pathType").is_none_or(Value::is_null) {
            path.insert("pathType", "ImplementationSpecific");
        }
    }
    Ok(())
}

fn each(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_list_mut).into_iter().flat_map(|list| list.make_mut())
}

fn name_service(backend: &mut Value, skipped: &Backend) {
    let Some(backend) = backend.as_map_mut() else { return };
    let name = backend.remove("serviceName").unwrap_or_else(|| value!(&skipped.service));
    let port = match (backend.remove("servicePort"), &skipped.port) {
        (Some(name), _) if name.as_str().is_some() => value!({"name": name}),
        (Some(number), _) => value!({"number": number}),
        (None, Port { number, name }) => value!({"name": name, "number": *number}),
    };
    if name.as_str().is_some_and(|name| !name.is_empty()) {
        backend.insert("service", value!({"name": name, "port": port}));
    }
}

// The way to the backends, in protobuf.

#[derive(Message)]
struct Ingress {
    #[prost(message, required, tag = 2)]
    spec: Spec,
}

#[derive(Message)]
struct Spec {
    #[prost(message, required, tag = 1)]
    backend: Backend,
    #[prost(message, repeated, tag = 3)]
    rules: Vec<Rule>,
}

#[derive(Message)]
struct Rule {
    #[prost(message, required, tag = 2)]
    value: RuleValue,
}

#[derive(Message)]
struct RuleValue {
    #[prost(message, required, tag = 1)]
    http: Http,
}

#[derive(Message)]
struct Http {
    #[prost(message, repeated, tag = 1)]
    paths: Vec<Path>,
}

#[derive(Message)]
struct Path {
    #[prost(message, required, tag = 2)]
    backend: Backend,
}

#[derive(Message)]
struct Backend {
    #[prost(string, tag = 1)]
    service: String,
    #[prost(message, required, tag = 2)]
    port: Port,
}

#[derive(Message)]
struct Port {
    #[prost(int32, tag = 2)]
    number: i32,
    #[prost(string, tag = 3)]
    name: String,
}
