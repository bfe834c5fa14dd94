//! The flags of `keelson top`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, number, switch};
use crate::inspect::Output;

pub(super) const FLAGS: &[Flag] = flags! {
    "sort" "MEASURE", "Order the clients by requests, bytes or refusals. If unset, by requests.",
        |o, text| o.inspect.top.sort = choice(text, &["requests", "bytes", "refusals"].map(|name| (name, name)))?;
    "limit" "N", "The rows of each table, up to 256. If unset, 10 clients and 5 of the rest.",
        |o, text| o.inspect.top.limit = Some(number(text)?);
    "once" "", "Print once, also on a terminal.",
        |o, text| o.inspect.top.once = switch(text)?;
    "output" "FORMAT", "With json, print the server's answer once.",
        |o, text| o.inspect.output = choice(text, &[("json", Output::Json)])?;
};
