//! The flags of `keelson ui`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, port, switch};
use crate::inspect::Output;

pub(super) const FLAGS: &[Flag] = flags! {
    "namespace" "NAME", "Begin with the changes in this namespace. If unset, with those in all that you may see.",
        |o, text| o.inspect.namespace = Some(text.into());
    "port" "PORT", "The port of 127.0.0.1 to listen on. If unset, a free one.",
        |o, text| o.inspect.ui.port = port(text)?;
    "no-browser" "", "Only print the address.",
        |o, text| o.inspect.ui.only_prints = switch(text)?;
    "output" "FORMAT", "With json, print the address as a JSON object.",
        |o, text| o.inspect.output = choice(text, &[("json", Output::Json)])?;
};
