//! The flags of `keelson run`, which takes a server's too.

use std::path::PathBuf;

use crate::flags::row::{Flag, flags};
use crate::flags::values::path;

pub(super) const FLAGS: &[Flag] = flags! {
    "apply" "PATH", "A file of manifests, or a directory of them, to apply before the command runs. Repeatable.",
        |o, text| given(text).map(|path| o.run.with(|server| server.apply(path)))?;
    "snapshot" "FILE", "Begins with the objects of this snapshot or backup.",
        |o, text| given(text).map(|path| o.run.with(|server| server.snapshot_file(path)))?;
    "save-snapshot" "FILE", "If the command succeeds, saves the server's objects in this file.",
        |o, text| o.run.snapshot_to_save = Some(given(text)?);
};

fn given(text: &str) -> Result<PathBuf, &'static str> {
    path(text).ok_or("give a path")
}
