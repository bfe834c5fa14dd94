//! EndpointSlices in `v1beta1`, which is how etcd holds them up to 1.30: the zone is a key of a map.

use keelson_object::{Map, Value};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

pub(crate) fn to_v1(slice: Value) -> Value {
    edit_endpoints(slice, |endpoint| {
        let Some(mut topology) = endpoint.remove("topology") else { return };
        endpoint.assign("zone", topology.ensure_map().remove(ZONE));
        if topology.get(HOST) == endpoint.get("nodeName") {
            topology.ensure_map().remove(HOST);
        }
        endpoint.insert("deprecatedTopology", topology);
    })
}

pub(crate) fn from_v1(slice: Value) -> Value {
    edit_endpoints(slice, |endpoint| {
        let mut topology = endpoint.remove("deprecatedTopology").unwrap_or_default();
        let keys = topology.ensure_map();
        if let Some(zone) = endpoint.remove("zone") {
            keys.insert(ZONE, zone);
        }
        if let Some(node) = endpoint.get("nodeName").filter(|_| !keys.contains_key(HOST)) {
            keys.insert(HOST, node);
        }
        endpoint.insert("topology", topology);
    })
}

fn edit_endpoints(mut slice: Value, edit: fn(&mut Map)) -> Value {
    if let Some(endpoints) = slice.ensure_map().get_mut("endpoints").and_then(Value::as_list_mut) {
        endpoints.make_mut().iter_mut().filter_map(Value::as_map_mut).for_each(edit);
    }
    slice
}
