//! The flags for the program and its commands.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "dir" "DIR", "Where `up` keeps its data, keys and kubeconfig: .keelson unless this says otherwise.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
    "version" "", "Print the version.",
        |o, text| o.version = switch(text)?;
    "help" "", "Print this help, also as -h.",
        |o, text| o.help = switch(text)?;
};
