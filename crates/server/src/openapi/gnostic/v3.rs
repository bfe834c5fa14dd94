//! The field numbers of the `openapi.v3` messages, for the members that we write.

use keelson_object::Value;

use super::Shape::{self, Blank, Choice, Double, Each, Named, Object, Plain, Within, Yaml};

pub(super) static DOCUMENT: Shape = Object(
    &[
        ("openapi", 1, &Plain),
        ("info", 2, &Object(&[("title", 1, &Plain), ("version", 6, &Plain)], 7)),
        ("paths", 4, &Named(1, &PATH_ITEM)),
        ("components", 5, &COMPONENTS),
    ],
    9,
);

static COMPONENTS: Shape = Object(
    &[("schemas", 1, &Named(1, &SCHEMA)), ("securitySchemes", 7, &Named(1, &Within(1, &API_KEY)))],
    10,
);

static API_KEY: Shape =
    Object(&[("type", 1, &Plain), ("description", 2, &Plain), ("name", 3, &Plain), ("in", 4, &Plain)], 9);

static PATH_ITEM: Shape = Object(
    &[
        ("get", 4, &OPERATION),
        ("put", 5, &OPERATION),
        ("post", 6, &OPERATION),
        ("delete", 7, &OPERATION),
        ("options", 8, &OPERATION),
        ("head", 9, &OPERATION),
        ("patch", 10, &OPERATION),
        ("parameters", 13, &Each(&Within(1, &PARAMETER))),
    ],
    14,
);

static OPERATION: Shape = Object(
    &[
        ("tags", 1, &Each(&Plain)),
        ("description", 3, &Plain),
        ("operationId", 5, &Plain),
        ("parameters", 6, &Each(&Within(1, &PARAMETER))),
        ("requestBody", 7, &Within(1, &Object(&[("content", 2, &CONTENT), ("required", 3, &Plain)], 4))),
        ("responses", 8, &Named(2, &Within(1, &RESPONSE))),
    ],
    13,
);

static PARAMETER: Shape = Object(
    &[
        ("name", 1, &Plain),
        ("in", 2, &Plain),
        ("description", 3, &Plain),
        ("required", 4, &Plain),
        ("schema", 10, &SCHEMA),
    ],
    14,
);

static RESPONSE: Shape = Object(&[("description", 1, &Plain), ("content", 3, &CONTENT)], 5);

static CONTENT: Shape = Named(1, &Object(&[("schema", 1, &SCHEMA)], 5));

static SCHEMA: Shape = Choice(|schema| {
    static INLINE: Shape = Within(1, &KEYWORDS);
    if schema.get("$ref").is_some() { &Within(2, &Object(&[("$ref", 1, &Plain)], 0)) } else { &INLINE }
});

static KEYWORDS: Shape = Object(
    &[
        ("nullable", 1, &Plain),
        ("title", 9, &Plain),
        ("multipleOf", 10, &Double),
        ("maximum", 11, &Double),
        ("exclusiveMaximum", 12, &Plain),
        ("minimum", 13, &Double),
        ("exclusiveMinimum", 14, &Plain),
        ("maxLength", 15, &Plain),
        ("minLength", 16, &Plain),
        ("pattern", 17, &Plain),
        ("maxItems", 18, &Plain),
        ("minItems", 19, &Plain),
        ("uniqueItems", 20, &Plain),
        ("maxProperties", 21, &Plain),
        ("minProperties", 22, &Plain),
        ("required", 23, &Each(&Plain)),
        ("enum", 24, &Each(&Yaml)),
        ("type", 25, &Plain),
        ("allOf", 26, &Each(&SCHEMA)),
        ("oneOf", 27, &Each(&SCHEMA)),
        ("anyOf", 28, &Each(&SCHEMA)),
        ("not", 29, &KEYWORDS),
        ("items", 30, &Within(1, &SCHEMA)),
        ("properties", 31, &Named(1, &SCHEMA)),
        ("additionalProperties", 32, &ADDITIONAL),
        ("default", 33, &DEFAULT),
        ("description", 34, &Plain),
        ("format", 35, &Plain),
    ],
    36,
);

/// The message holds only scalars.
static DEFAULT: Shape = Choice(|default| match default {
    Value::Int(_) | Value::Float(_) => &Within(1, &Double),
    Value::Bool(_) => &Within(2, &Plain),
    Value::Str(_) => &Within(3, &Plain),
    _ => &Blank,
});

static ADDITIONAL: Shape = Choice(|value| {
    static OF_SCHEMA: Shape = Within(1, &SCHEMA);
    if value.as_bool().is_some() { &Within(2, &Plain) } else { &OF_SCHEMA }
});
