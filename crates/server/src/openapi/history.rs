//! The built-in definitions as an older release, or one without `OpenAPIEnums`, publishes them.

use keelson_kinds::{Gate, Gates, Release};
use keelson_object::{Status, Value, json};
use keelson_types::openapi::Definitions;
use keelson_types::{kinds, structs_within};

pub(super) fn revise(definitions: &mut Definitions, gates: &Gates) -> Result<(), Status> {
    let (release, has_enums) = (gates.release(), gates.is_on(Gate::OpenAPIEnums));
    if release == Release::NEWEST && has_enums {
        return Ok(());
    }
    for whole in structs_within(kinds().iter().map(|kind| kind.schema)) {
        let is_later =
            |name: &str| whole.field(name).is_some_and(|it| !it.releases.contains(release.minor()));
        let differs = !has_enums || whole.fields.iter().any(|field| is_later(&field.name));
        let Some(text) = definitions.get_mut(whole.name).filter(|_| differs) else { continue };
        let mut definition = json::parse(text.as_bytes())?;
        if let Some(properties) = definition.ensure_map().get_mut("properties").and_then(Value::as_map_mut) {
            properties.retain(|name, _| !is_later(name));
            properties.iter_mut().filter(|_| !has_enums).for_each(|(_, property)| drop_enum(property));
        }
        *text = json::to_string(&definition);
    }
    Ok(())
}

fn drop_enum(schema: &mut Value) {
    let keywords = schema.ensure_map();
    keywords.remove("enum");
    for inner in ["items", "additionalProperties"] {
        keywords.get_mut(inner).into_iter().for_each(drop_enum);
    }
}
