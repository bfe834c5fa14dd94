//! `keelson backup`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use keelson_client::{Remote, read_body};
use keelson_object::{Value, json};
use keelson_store::{Attachment, Backup, Contents};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::{KEYS, report};
use crate::Error;

/// How long the server may be silent. It may have to finish a checkpoint, or another backup, first.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const MAX_REFUSAL_BYTES: usize = 64 << 10;

pub(super) fn run(
    file: &Path,
    dir: Option<&Path>,
    kubeconfig: Option<&Path>,
    data_dir: Option<&Path>,
) -> Result<(), Error> {
    if file.symlink_metadata().is_ok() {
        return Err(Error::new(format_args!("{file:?} exists already"), "choose another name, or remove it"));
    }
    let keys = dir.map(read_keys).transpose()?.unwrap_or_default();
    // Opened only once the file is, so that a wrong path does not trouble the server.
    let source = || match (data_dir, kubeconfig, dir) {
        (Some(data_dir), None, _) => Ok(Backup::of_directory(data_dir)?),
        (None, Some(kubeconfig), _) => Download::begin(kubeconfig).map(Backup::of_stream),
        (None, None, Some(dir)) => Download::begin(&dir.join("kubeconfig")).map(Backup::of_stream),
        _ => {
            let remedy = "give --kubeconfig for a running server, or --data-dir for a stopped one";
            Err(Error::new("a backup has one source", remedy))
        }
    };
    let Contents { objects, revision } = save(file, |out| Ok(source()?.write(&keys, out)?))?;
    let keys =
        if keys.is_empty() { String::new() } else { format!(" and {} keys and certificates", keys.len()) };
    report(format_args!("Saved {objects} objects as of revision {revision}{keys} in {file:?}."));
    Ok(())
}

fn read_keys(dir: &Path) -> Result<Vec<Attachment>, Error> {
    let folder = dir.join(KEYS);
    let unlisted = |error| {
        Error::new(
            format_args!("cannot read {folder:?}: {error}"),
            "give the --dir of `keelson up`, or --kubeconfig",
        )
    };
    let mut keys = Vec::new();
    for entry in fs::read_dir(&folder).map_err(unlisted)? {
        let entry = entry.map_err(unlisted)?;
        let path = entry.path();
        if path.is_file() {
            let contents =
                fs::read_to_string(&path).map_err(|error| Error::file("read", &path, &error))?.into();
            keys.push(Attachment { name: format!("{KEYS}/{}", entry.file_name().display()), contents });
        }
    }
    Ok(keys)
}

/// The file gets its name only once it is whole and durable, and only if no other has taken that meanwhile.
fn save<T>(path: &Path, fill: impl FnOnce(&mut File) -> Result<T, Error>) -> Result<T, Error> {
    let unwritten = |error| Error::file("write", path, &error);
    let (directory, name) = (path.with_file_name("."), path.with_added_extension("partial-"));
    // A random name: a killed backup leaves its draft, and in a container the next has the same process ID.
    let draft = tempfile::Builder::new().prefix(name.file_name().unwrap_or_default()).tempfile_in(&directory);
    let mut draft = draft.map_err(unwritten)?;
    let filled = fill(draft.as_file_mut())?;
    draft.as_file().sync_all().map_err(unwritten)?;
    draft.persist_noclobber(path).map_err(|refusal| unwritten(refusal.error))?;
    File::open(directory).and_then(|directory| directory.sync_all()).map_err(unwritten)?;
    Ok(filled)
}

/// The server's answer, as a stream that blocks.
struct Download {
    chunk: Bytes,
    body: Incoming,
    runtime: Runtime,
}

impl Download {
    fn begin(kubeconfig: &Path) -> Result<Self, Error> {
        let server = Remote::from_kubeconfig(&mut Default::default(), kubeconfig)
            .map_err(|why| Error::new(why, "give an administrator's kubeconfig"))?;
        let runtime = Runtime::new().map_err(Error::verbatim)?;
        let body = runtime.block_on(async { timeout(PATIENCE, request(&server)).await });
        let body = body.map_err(|_| Error::new("the server does not answer", "check its log"))??;
        Ok(Self { chunk: Bytes::new(), body, runtime })
    }
}

async fn request(server: &Remote) -> Result<Incoming, Error> {
    let answer = server.get(keelson_server::BACKUP_PATH).await.map_err(|error| {
        let remedy = "start it, or give its --data-dir, which for `keelson up` is DIR/data, beside --dir=DIR";
        Error::new(format_args!("cannot reach the server: {error}"), remedy)
    })?;
    let (head, body) = answer.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let status =
        json::parse(&read_body(body, MAX_REFUSAL_BYTES).await.unwrap_or_default()).unwrap_or(Value::Null);
    let message =
        status.get("message").and_then(Value::as_str).unwrap_or_default().replace(char::is_control, " ");
    let cause = format!("the server answered {}: {message}", head.status);
    Err(match head.status.as_u16() {
        401 | 403 => Error::new(cause, "give an administrator's kubeconfig"),
        404 => Error::new(cause, "check that it is a keelson"),
        _ => Error::verbatim(cause),
    })
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let next = self.runtime.block_on(async { timeout(PATIENCE, self.body.frame()).await })?;
            let Some(frame) = next else { return Ok(0) };
            let frame =
                frame.map_err(|error| io::Error::other(format!("{error}; the server's log says why")))?;
            self.chunk = frame.into_data().unwrap_or_default();
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn of_two_backups_to_one_name_the_first_to_finish_stays() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("copy");
        let slower = save(&path, |_| {
            assert!(!path.exists());
            save(&path, |file| file.write_all(b"faster").map_err(Error::verbatim))
        });
        assert!(slower.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"faster");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
