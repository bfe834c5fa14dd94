//! The flags for keeping a history, and those of `keelson history`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, directory, duration, name, number, size, switch};
use crate::inspect::Output;

pub(super) const FLAGS: &[Flag] = flags! {
    "history" "DURATION", "Keep every change for this long, deleted objects too, for `keelson history`. 0 keeps none. \
        If unset, 24h under `up` and `run`, and otherwise 0.",
        |o, text| o.config.history.age = Some(duration(text)?);
    "history-size" "SIZE", "The most that the history's files may take, after which the oldest go. If unset, 256Mi, \
        or 64Mi for a server in memory.",
        |o, text| o.config.history.bytes = Some(size(text)?);
    "history-dir" "DIR", "Where the history is kept. If unset, in `history` under --data-dir or under the --dir of `up`, \
        or else in temporary files. Required on etcd, except with `up`.",
        |o, text| o.config.history.directory = directory(text)?;
};

pub(super) const COMMAND: &[Flag] = flags! {
    "namespace" "NAME", "The namespace to look in, in place of the context's.",
        |o, text| o.inspect.namespace = Some(text.into());
    "all-namespaces" "", "Show the changes in the whole cluster.",
        |o, text| o.inspect.all_namespaces = switch(text)?;
    "by" "USER", "Show only this user's changes.",
        |o, text| o.inspect.history.by = name(text)?;
    "no-status" "", "Leave out the writes to a status.",
        |o, text| o.inspect.history.hides_status = switch(text)?;
    "brief" "", "Give each change one line, and no diff.",
        |o, text| o.inspect.history.is_brief = switch(text)?;
    "limit" "N", "How many of the latest changes to show. If unset, 50, or none with --follow.",
        |o, text| o.inspect.history.limit = Some(number(text)?);
    "follow" "", "Go on to show each change as it comes.",
        |o, text| o.inspect.history.follows = switch(text)?;
    "revision" "N", "Print the object as it was at this revision, ready for `kubectl replace` or `apply`.",
        |o, text| o.inspect.history.revision = Some(number(text)?);
    "output" "FORMAT", "json or yaml, in place of text. With --follow, json gives a line for each change.",
        |o, text| o.inspect.output = choice(text, &[("json", Output::Json), ("yaml", Output::Yaml)])?;
};
