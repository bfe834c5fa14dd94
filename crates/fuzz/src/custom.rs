//! Custom resources. An input is a definition, an object of its first version, and that object's updates.

use keelson_kinds::{Policy, custom_version, structural_errors};
use keelson_object::{Value, json};
use keelson_registry::metadata_mut;

use crate::kinds::{self, DEFINITIONS, Writer};
use crate::mutation::Form;
use crate::patches::normalized;
use crate::{Target, ownership, text};

pub(crate) static TARGET: Target = Target { name: "custom", check, seeds, form: Form::Steps };

/// The definitions that the recorded cases try, and their objects, each after the latest definition.
fn seeds() -> Vec<Vec<u8>> {
    let (mut seeds, mut definition) = (Vec::new(), Vec::new());
    for write in keelson_replay::writes().unwrap() {
        match kinds::labelled(&write.target, &write.objects) {
            Some(mut versions) if write.target == DEFINITIONS => {
                definition = versions.split_off(versions.len() - 1);
                seeds
                    .push([&definition[..], &[keelson_object::value!({"metadata": {"name": "a"}})]].concat());
            }
            None if write.target.contains(".example.") => {
                seeds.push([&definition[..], &write.objects].concat())
            }
            _ => {}
        }
    }
    seeds.into_iter().map(|steps| json::to_vec(&steps.into())).collect()
}

fn check(input: &[u8]) {
    let Ok(Value::List(steps)) = json::parse(input) else { return };
    let is_definition = |step: &&Value| step.get("kind") == Some(&"CustomResourceDefinition".into());
    let Some(first) = steps.first().filter(is_definition) else { return };
    let Some(definition) = kinds::write_all(std::slice::from_ref(first)) else { return };
    assert_eq!(structural_errors(&definition), []);

    let spec = |path: &str| definition.get("spec").unwrap().at(path.split('.')).unwrap();
    let name = spec("versions").as_list().unwrap()[0].get("name").unwrap().as_str().unwrap();
    let (version, api_version) =
        (custom_version(&definition, name), format!("{}/{name}", spec("group").as_str().unwrap()));
    let (rules, schema) = (&*version.rules, &*version.schema);
    let writer = Writer { rules, schema, policy: &Policy::default(), api_version: &api_version };
    let compares_with_old = definition.to_string().contains("oldSelf");
    let mut live: Option<Value> = None;
    for step in steps.iter().skip(1).filter(|step| step.as_map().is_some()) {
        let mut object = step.clone();
        object.ensure_map().insert("apiVersion", &api_version);
        object.ensure_map().insert("kind", spec("names.kind"));
        metadata_mut(&mut object).namespace().set(if *spec("scope") == "Cluster".into() { "" } else { "ns" });
        let sent = json::to_vec(&object);
        let Some(object) = normalized(&json::parse(&sent).unwrap(), schema) else { continue };
        assert_eq!(json::decode(&sent, schema).unwrap().value, object);
        text::check_normal(&object, schema);
        let is_status =
            live.is_some() && step.get("subresource").is_some() && !rules.unowned_fields("").is_empty();
        let object = kinds::defaulted(rules, schema, object);
        let Some(written) = writer.write(object, live.as_ref(), if is_status { "status" } else { "" }) else {
            continue;
        };
        if !compares_with_old && live.is_none() {
            assert_eq!(writer.faults(&written), [], "{written} cannot be written back");
        }
        if live.is_none() {
            ownership::check(&written, &steps[1..], schema);
        }
        live = Some(written);
    }
}
