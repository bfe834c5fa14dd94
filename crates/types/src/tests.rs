//! Checks of what the build script makes.

use std::collections::HashSet;

use keelson_object::schema::{ListType, Omit, Wire, WireContent};
use keelson_object::{Schema, Value, normalize, protobuf, value};

use crate::core::v1::{POD, Pod, PodMut, PullPolicy};
use crate::openapi::{Definitions, Dialect};
use crate::view::{Editor, Node, View};
use crate::{in_release, kinds, meta, schema_of};

#[test]
fn views_know_their_values_and_paths() {
    #[track_caller]
    fn check(view: &Node, path: &str, value: impl Into<Value>) {
        assert_eq!(view.path().to_string(), path);
        assert_eq!(view.value().cloned().unwrap_or_default(), value.into());
    }

    let pod = value!({"kind": "Pod", "status": {"podIPs": [{"ip": "10.0.0.1"}]}, "spec": {
        "hostIPC": true,
        "containers": [{}, {"resources": {"limits": {"cpu": "500m"}}}],
        "volumes": [{"hostPath": {"path": "/data", "type": "Directory"}}],
    }});
    let pod = Pod::new(&pod);
    let host_path = pod.spec().volumes().at(0).host_path();
    let cpu = pod.spec().containers().at(1).resources().limits().at("cpu");
    check(&pod.kind(), "kind", "Pod");
    check(&pod.spec().host_ipc(), "spec.hostIPC", true);
    check(&pod.status().pod_ips().at(0).ip(), "status.podIPs[0].ip", "10.0.0.1");
    check(&host_path.path(), "spec.volumes[0].hostPath.path", "/data");
    check(&host_path.r#type(), "spec.volumes[0].hostPath.type", "Directory");
    check(&cpu, "spec.containers[1].resources.limits[cpu]", "500m");
    check(&pod.spec().containers().at(70_000).name(), "spec.containers[70000].name", Value::Null);
    assert_eq!(cpu.get().milli_value(), 500);
}

#[test]
fn editors_change_the_named_field() {
    let mut pod = value!({"spec": {"containers": [{"imagePullPolicy": "Never"}, {}]}});
    for container in PodMut::new(&mut pod).spec().ensure().containers().each() {
        container.image_pull_policy().or_default("Always");
    }
    assert_eq!(
        pod,
        value!({"spec": {"containers": [{"imagePullPolicy": "Never"}, {"imagePullPolicy": "Always"}]}})
    );
    assert_eq!(PullPolicy::VALUES, ["Always", "IfNotPresent", "Never"]);
}

#[test]
fn kinds_are_found_under_every_name_that_they_travel_by() {
    let name = |api_version, kind| Some(schema_of(api_version, kind)?.as_struct()?.name);
    assert_eq!(name("apps/v1", "Deployment"), Some("io.k8s.api.apps.v1.Deployment"));
    assert_eq!(name("v1", "Status"), Some("io.k8s.apimachinery.pkg.apis.meta.v1.Status"));
    assert_eq!(name("batch/v1", "DeleteOptions"), Some("io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions"));
    assert_eq!(name("apps/v1", "Pod"), None);
}

#[test]
fn schemas_carry_the_facts_of_the_table() {
    let at =
        |path: &str| path.split('.').try_fold(&POD, |schema, name| Some(items(&schema.field(name)?.schema)));
    let container = at("spec.containers").unwrap();
    let ports = container.field("ports").unwrap();
    let Schema::List(list) = &*ports.schema else { panic!("not a list") };
    assert!(matches!(&list.list_type, ListType::Map { keys } if **keys == ["containerPort", "protocol"]));
    assert_eq!(ports.patch.merge_key, Some("containerPort"));
    assert_eq!(list.items.field("protocol").unwrap().default, Some("TCP".into()));
    assert_eq!(container.field("restartPolicyRules").unwrap().releases.first, 34);
    assert_eq!(meta::v1::OBJECT_META.field("creationTimestamp").unwrap().omit, Omit::Zero);
    assert!(at("spec.resourceClaims.name").is_some());
    assert!(at("spec.resourceClaims.source").is_none(), "it was removed in 1.31");
}

#[test]
fn an_older_release_lacks_the_later_fields() {
    let pod =
        value!({"spec": {"securityContext": {"appArmorProfile": {"type": "Unconfined"}, "runAsUser": 1}}});
    let unknown = |minor| normalize(&mut pod.clone(), in_release(&POD, minor)).unwrap().to_string();
    assert_eq!(unknown(29), r#"unknown field "spec.securityContext.appArmorProfile""#);
    assert_eq!(unknown(30), "");
    assert!(std::ptr::eq(in_release(&POD, 34), &POD));

    let (mut newer, mut older, mut message) = (pod.clone(), pod.clone(), Vec::new());
    normalize(&mut newer, &POD).unwrap();
    normalize(&mut older, in_release(&POD, 29)).unwrap();
    protobuf::encode(&newer, &POD, &mut message);
    assert_eq!(protobuf::decode(&message, in_release(&POD, 29)).unwrap(), older);
}

#[test]
fn every_struct_is_sorted_encodable_and_defined() {
    fn numbered(wire: &[Wire]) -> Vec<usize> {
        assert!(wire.is_sorted_by(|a, b| a.number < b.number));
        let indexes = wire.iter().flat_map(|field| match field.content {
            WireContent::Field(index) => vec![index],
            WireContent::Embedded(inner) => numbered(inner),
        });
        indexes.collect()
    }

    let definitions = Definitions::unpack(Dialect::V3).unwrap();
    let mut seen = HashSet::new();
    let mut schemas: Vec<_> = kinds().iter().map(|kind| kind.schema).collect();
    while let Some(schema) = schemas.pop() {
        let Some(found) = items(schema).as_struct().filter(|found| seen.insert(found.name)) else { continue };
        assert!(found.fields.is_sorted_by(|a, b| a.name < b.name), "{}", found.name);
        assert!(definitions.get(found.name).is_some(), "{}", found.name);
        let on_wire = numbered(found.wire);
        for (index, field) in found.fields.iter().enumerate() {
            let exempt =
                matches!(field.name.as_str(), "apiVersion" | "kind") || found.name.contains(".Table");
            assert!(exempt || on_wire.contains(&index), "{}.{}", found.name, field.name);
            schemas.push(&field.schema);
        }
    }
    assert!(seen.len() > 500);
}

fn items(schema: &Schema) -> &Schema {
    match schema {
        Schema::List(list) => items(&list.items),
        Schema::Map(map) => items(&map.values),
        _ => schema,
    }
}
