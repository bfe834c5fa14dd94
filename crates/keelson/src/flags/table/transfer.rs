//! The flags of `keelson backup`, `restore` and `migrate`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, path};

pub(super) const BACKUP: &[Flag] = flags! {
    "dir" "DIR", "The directory of `up`, whose keys are saved too. It is .keelson if no flag is given.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
    "kubeconfig" "FILE", "An administrator's kubeconfig for a running server. If unset, the one in --dir.",
        |o, text| o.transfer.kubeconfig = Some(path(text).ok_or("give a file")?);
    "data-dir" "DIR", "The data directory of a server that is stopped, to read in place of asking one.",
        |o, text| o.transfer.data_dir = Some(directory(text)?.ok_or("give a directory")?);
};

pub(super) const RESTORE: &[Flag] = flags! {
    "dir" "DIR", "A directory for `up`, which gets the objects and the keys. It is .keelson if no flag is given.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
    "data-dir" "DIR", "A data directory that is missing or empty, which gets the objects.",
        |o, text| o.transfer.data_dir = Some(directory(text)?.ok_or("give a directory")?);
};
