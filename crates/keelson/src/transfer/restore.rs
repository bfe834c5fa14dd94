//! `keelson restore`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use keelson_store::{Attachment, Restoration, disk};

use super::{KEYS, report};
use crate::{Error, files};

/// The objects go to `data_dir`, or else to the one in `dir`. Keys go only to `dir`.
pub(super) fn run(file: &Path, dir: Option<&Path>, data_dir: Option<&Path>) -> Result<(), Error> {
    let input = File::open(file).map_err(|error| Error::file("read", file, &error))?;
    let mut backup =
        Restoration::verify(input).map_err(|error| Error::verbatim(format_args!("{file:?}: {error}")))?;
    let objects = backup.contents.objects;
    let Some(data_dir) = data_dir.map(PathBuf::from).or(dir.map(|dir| dir.join("data"))) else {
        return Err(Error::new(
            "there is nowhere to restore to",
            "give --dir for `keelson up`, or --data-dir",
        ));
    };
    let attachments = std::mem::take(&mut backup.attachments);
    let keys = dir.map(|dir| missing_keys(dir, &attachments)).transpose()?.unwrap_or_default();
    let folder = dir.filter(|_| !attachments.is_empty()).map(|dir| dir.join(KEYS));
    let revision =
        backup.restore(&data_dir, || folder.map_or(Ok(()), |folder| write_keys(&folder, &keys)))?;
    report(format_args!("Restored {objects} objects to {data_dir:?}, which is now at revision {revision}."));
    match (dir, attachments.is_empty()) {
        (Some(_), true) => report("The backup has no keys. `keelson up` makes those that are missing."),
        (Some(dir), false) => report(format_args!("Its keys and certificates are in {:?}.", dir.join(KEYS))),
        (None, false) => report("Its keys and certificates were left out. --dir restores them too."),
        (None, true) => {}
    }
    Ok(())
}

/// Were the folder lost with the power while the objects stayed, `up` would make new keys for them.
fn write_keys(folder: &Path, keys: &[(PathBuf, &str)]) -> Result<(), Error> {
    files::create_private_dir(folder)?;
    keys.iter().try_for_each(|(path, contents)| files::write_durable(path, contents))?;
    // A restore that was killed may have left keys whose names are not yet durable.
    let synced = File::open(folder).and_then(|names| names.sync_all()).and_then(|()| disk::sync_path(folder));
    synced.map_err(|error| Error::file("write", folder, &error))
}

/// Those that `dir` lacks. It is an error if it has one with other contents.
fn missing_keys<'a>(dir: &Path, attachments: &'a [Attachment]) -> Result<Vec<(PathBuf, &'a str)>, Error> {
    let mut missing = Vec::new();
    for Attachment { name, contents } in attachments {
        let file_name = Path::new(name).file_name().filter(|it| *name == format!("{KEYS}/{}", it.display()));
        let stray =
            || Error::new(format_args!("the backup has the unknown file {name:?}"), "use another copy");
        let path = dir.join(KEYS).join(file_name.ok_or_else(stray)?);
        if path.symlink_metadata().is_err() {
            missing.push((path, str::from_utf8(contents).map_err(|_| stray())?));
        } else if fs::read(&path).map_err(|error| Error::file("read", &path, &error))? != *contents {
            let cause = format_args!("{path:?} is not the backup's, and is never overwritten");
            return Err(Error::new(
                cause,
                "choose another --dir, or give only --data-dir to keep these keys",
            ));
        }
    }
    Ok(missing)
}
