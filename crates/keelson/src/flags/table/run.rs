//! The flags of `keelson run`, which takes a server's too.

use std::path::PathBuf;

use crate::Fault;
use crate::flags::row::{Flag, flags};
use crate::flags::values::{number, path};

pub(super) const FLAGS: &[Flag] = flags! {
    "apply" "PATH", "A file of manifests, or a directory of them, to apply before the command runs. Repeatable.",
        |o, text| given(text).map(|path| o.run.with(|server| server.apply(path)))?;
    "snapshot" "FILE", "Begins with the objects of this snapshot or backup.",
        |o, text| given(text).map(|path| o.run.with(|server| server.snapshot_file(path)))?;
    "save-snapshot" "FILE", "If the command succeeds, saves the server's objects in this file.",
        |o, text| o.run.snapshot_to_save = Some(given(text)?);
    "fault" "FAULT",
        "conflict, throttle[=SECONDS], delay=DURATION or expire[=DURATION], and then for which requests, as in \
         conflict,resource=pods,times=2. The keys are verb, resource, subresource, namespace, name, user, user-agent, \
         every, rate and times. Repeatable.",
        |o, text| text.parse::<Fault>().map(|fault| o.run.with(|server| server.fault(fault))).map_err(|why| why.to_string())?;
    "fault-seed" "N" = "0", "Decides which requests a fault with a rate strikes.",
        |o, text| number(text).map(|seed| o.run.with(|server| server.fault_seed(seed)))?;
};

fn given(text: &str) -> Result<PathBuf, &'static str> {
    path(text).ok_or("give a path")
}
