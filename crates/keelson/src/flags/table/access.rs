//! The flags of `keelson why` and `keelson who-can`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, name, switch};
use crate::inspect::Output;

pub(super) const WHY: &[Flag] = flags! {
    "as" "USER", "The user in question. If neither this nor a group is given, you.",
        |o, text| o.inspect.access.user = name(text)?;
    "as-group" "NAME", "A group that the user is in. It may be repeated.",
        |o, text| o.inspect.access.groups.push(name(text)?);
    "namespace" "NAME", "The namespace of the request. If unset, the context's.",
        |o, text| o.inspect.namespace = Some(name(text)?);
    "all-namespaces" "", "Ask about one request across all namespaces.",
        |o, text| o.inspect.all_namespaces = switch(text)?;
    "subresource" "NAME", "The part of the resource, such as log or scale.",
        |o, text| o.inspect.access.subresource = text.into();
    "output" "FORMAT", "With json, print the server's answer. With yaml, only the role and the binding that would \
        allow the request.",
        |o, text| o.inspect.output = choice(text, &[("json", Output::Json), ("yaml", Output::Yaml)])?;
};

pub(super) const WHO_CAN: &[Flag] = flags! {
    "namespace" "NAME", "The namespace of the request. If unset, the context's.",
        |o, text| o.inspect.namespace = Some(name(text)?);
    "all-namespaces" "", "List the grants in every namespace.",
        |o, text| o.inspect.all_namespaces = switch(text)?;
    "subresource" "NAME", "The part of the resource, such as log or scale.",
        |o, text| o.inspect.access.subresource = text.into();
    "output" "FORMAT", "With json, print the server's answer.",
        |o, text| o.inspect.output = choice(text, &[("json", Output::Json)])?;
};
