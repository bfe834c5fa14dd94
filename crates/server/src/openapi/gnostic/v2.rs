//! The field numbers of the `openapi.v2` messages, for the members that we write.

use keelson_object::Value;

use super::Shape::{self, Choice, Double, Each, Named, Object, Plain, Within, Yaml};

pub(super) static DOCUMENT: Shape = Object(
    &[
        ("swagger", 1, &Plain),
        ("info", 2, &Object(&[("title", 1, &Plain), ("version", 2, &Plain)], 7)),
        ("paths", PATHS_FIELD, &PATHS),
        ("definitions", DEFINITIONS_FIELD, &DEFINITIONS),
        ("parameters", 10, &Named(1, &PARAMETER)),
        ("security", 12, &Each(&Named(1, &Within(1, &Each(&Plain))))),
        ("securityDefinitions", 13, &Named(1, &Within(2, &API_KEY))),
    ],
    16,
);

pub(super) const PATHS_FIELD: u32 = 8;
pub(super) static PATHS: Shape = Named(2, &PATH_ITEM);
pub(super) const DEFINITIONS_FIELD: u32 = 9;
pub(super) static DEFINITIONS: Shape = Named(1, &SCHEMA);

static API_KEY: Shape =
    Object(&[("type", 1, &Plain), ("name", 2, &Plain), ("in", 3, &Plain), ("description", 4, &Plain)], 5);

static PATH_ITEM: Shape = Object(
    &[
        ("get", 2, &OPERATION),
        ("put", 3, &OPERATION),
        ("post", 4, &OPERATION),
        ("delete", 5, &OPERATION),
        ("options", 6, &OPERATION),
        ("head", 7, &OPERATION),
        ("patch", 8, &OPERATION),
        ("parameters", 9, &PARAMETERS),
    ],
    10,
);

static OPERATION: Shape = Object(
    &[
        ("tags", 1, &Each(&Plain)),
        ("description", 3, &Plain),
        ("operationId", 5, &Plain),
        ("produces", 6, &Each(&Plain)),
        ("consumes", 7, &Each(&Plain)),
        ("parameters", 8, &PARAMETERS),
        ("responses", 9, &Named(1, &Within(1, &RESPONSE))),
        ("schemes", 10, &Each(&Plain)),
    ],
    13,
);

static RESPONSE: Shape = Object(&[("description", 1, &Plain), ("schema", 2, &Within(1, &SCHEMA))], 5);

static PARAMETERS: Shape = Each(&Choice(|item| {
    static INLINE: Shape = Within(1, &PARAMETER);
    if item.get("$ref").is_some() { &Within(2, &Object(&[("$ref", 1, &Plain)], 0)) } else { &INLINE }
}));

static PARAMETER: Shape = Choice(|parameter| match parameter.get("in").and_then(Value::as_str) {
    Some("body") => &BODY_PARAMETER,
    Some("path") => &PATH_PARAMETER,
    _ => &QUERY_PARAMETER,
});

static BODY_PARAMETER: Shape = Within(
    1,
    &Object(&[("name", 2, &Plain), ("in", 3, &Plain), ("required", 4, &Plain), ("schema", 5, &SCHEMA)], 6),
);

static QUERY_PARAMETER: Shape = Within(2, &Within(3, &QUERY));
static QUERY: Shape = Object(
    &[
        ("in", 2, &Plain),
        ("description", 3, &Plain),
        ("name", 4, &Plain),
        ("type", 6, &Plain),
        ("uniqueItems", 20, &Plain),
    ],
    23,
);

static PATH_PARAMETER: Shape = Within(2, &Within(4, &PATH));
static PATH: Shape = Object(
    &[
        ("required", 1, &Plain),
        ("in", 2, &Plain),
        ("description", 3, &Plain),
        ("name", 4, &Plain),
        ("type", 5, &Plain),
        ("uniqueItems", 19, &Plain),
    ],
    22,
);

static SCHEMA: Shape = Object(
    &[
        ("$ref", 1, &Plain),
        ("format", 2, &Plain),
        ("title", 3, &Plain),
        ("description", 4, &Plain),
        ("multipleOf", 6, &Double),
        ("maximum", 7, &Double),
        ("exclusiveMaximum", 8, &Plain),
        ("minimum", 9, &Double),
        ("exclusiveMinimum", 10, &Plain),
        ("maxLength", 11, &Plain),
        ("minLength", 12, &Plain),
        ("pattern", 13, &Plain),
        ("maxItems", 14, &Plain),
        ("minItems", 15, &Plain),
        ("uniqueItems", 16, &Plain),
        ("maxProperties", 17, &Plain),
        ("minProperties", 18, &Plain),
        ("required", 19, &Each(&Plain)),
        ("enum", 20, &Each(&Yaml)),
        ("additionalProperties", 21, &ADDITIONAL),
        ("type", 22, &Within(1, &Plain)),
        ("items", 23, &Within(1, &SCHEMA)),
        ("properties", 25, &Named(1, &SCHEMA)),
    ],
    31,
);

static ADDITIONAL: Shape = Choice(|value| {
    static OF_SCHEMA: Shape = Within(1, &SCHEMA);
    if value.as_bool().is_some() { &Within(2, &Plain) } else { &OF_SCHEMA }
});
