//! Files and directories that only their owner may read.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::Error;

pub(crate) fn create_private_dir(path: &Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Error::file("create", path, &error))
}

/// The file that a shell's `>` makes is, by default, for all to read. A pipe or a terminal is left alone.
pub(crate) fn make_stdout_private() -> io::Result<()> {
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if output.metadata()?.is_file() { output.set_permissions(Permissions::from_mode(0o600)) } else { Ok(()) }
}

/// Without any byte-order mark. `None` if there is no such file.
pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::file("read", path, &error)),
    }
}

/// For a file that the next start would make again. Readers see it whole, but a crash may empty it.
pub(crate) fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|present| present == text.as_bytes()) {
        return Ok(());
    }
    replace(path, text, |_| Ok(())).map_err(|error| Error::file("write", path, &error))
}

/// As [`write_private`], for a file that must outlast a crash.
pub(crate) fn write_durable(path: &Path, text: &str) -> Result<(), Error> {
    let directory = path.with_file_name(".");
    let written = replace(path, text, File::sync_all).and_then(|()| File::open(directory)?.sync_all());
    written.map_err(|error| Error::file("write", path, &error))
}

fn replace(path: &Path, text: &str, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    // A draft that is left over may have another mode, or be a link.
    _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    sync(&file)?;
    fs::rename(&draft, path)
}
