//! The flags of `keelson backup`, `restore` and `migrate`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, path};
use crate::transfer::Target;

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

pub(super) const MIGRATE: &[Flag] = flags! {
    "to" "STORE", "Where the objects go: embedded, which is --data-dir, or etcd. They come from the other one.",
        |o, text| o.transfer.target = Some(target(text)?);
};

/// Those of a server that say where objects are stored, and how.
pub(super) const SHARED_WITH_MIGRATE: &[&str] = &[
    "data-dir",
    "etcd-servers",
    "etcd-servers-overrides",
    "etcd-prefix",
    "etcd-cafile",
    "etcd-certfile",
    "etcd-keyfile",
    "storage-media-type",
    "encryption-provider-config",
    "emulated-version",
];

fn target(text: &str) -> Result<Target, &'static str> {
    match text {
        "embedded" => Ok(Target::Embedded),
        "etcd" => Ok(Target::Etcd),
        _ => Err("give embedded or etcd"),
    }
}
