//! `/logs/`: the files of this machine's log directory.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures_util::stream;
use http::header::{LOCATION, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use keelson_object::{Reason, Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::spawn_blocking;

use crate::exchange::{no_such_path, unrouted};
use crate::response::{self, Response};

pub(crate) const PATH: &str = "/logs";
const CHUNK_BYTES: u64 = 64 << 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// `None` if the path is not under [`PATH`]. Links are followed, as containers' logs are links.
pub(crate) async fn respond(directory: &Path, path: &str) -> Option<Result<Response, Status>> {
    let tail = path.strip_prefix(PATH).filter(|tail| tail.is_empty() || tail.starts_with('/'))?;
    if tail.split('/').any(|segment| segment == "..") {
        return Some(Err(Status::bad_request("a path may not contain '..'")));
    }
    let name = path.rsplit('/').next().unwrap_or_default().to_owned();
    let target = directory.join(tail.trim_start_matches('/'));
    Some(blocking(move || open(target, &name)).await)
}

/// `name` is the last segment of the request's path.
fn open(target: PathBuf, name: &str) -> io::Result<Response> {
    let metadata = fs::metadata(&target)?;
    if metadata.is_dir() && name.is_empty() {
        return Ok(response::bytes(StatusCode::OK, "text/html; charset=utf-8", listing(&target)?));
    }
    if metadata.is_dir() {
        // Without the slash, the listing's links would lead to the wrong place.
        let location = format!("{}/", utf8_percent_encode(name, ESCAPED));
        let mut response = response::empty(StatusCode::MOVED_PERMANENTLY);
        response.headers_mut().insert(LOCATION, location.try_into().map_err(io::Error::other)?);
        return Ok(response);
    }
    // Opening a pipe would wait for a writer.
    if !metadata.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    // A log may grow as fast as it is read.
    let file = File::open(target)?.take(metadata.len());
    let chunks = stream::try_unfold(file, |mut file| {
        blocking(move || {
            let mut chunk = Vec::new();
            let length = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((length > 0).then(|| (Bytes::from(chunk), file)))
        })
    });
    let mut response = response::chunks("text/plain; charset=utf-8", chunks);
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn listing(directory: &Path) -> io::Result<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        let text = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        lines.push(format!("<a href=\"{}{slash}\">{text}{slash}</a>\n", utf8_percent_encode(&name, ESCAPED)));
    }
    lines.sort();
    Ok(format!("<!doctype html>\n<pre>\n{}</pre>\n", lines.concat()))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Status> {
    spawn_blocking(work).await.map_err(Status::internal)?.map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => unrouted(Reason::Forbidden, "the server may not read this file"),
        io::ErrorKind::NotFound
        | io::ErrorKind::NotADirectory
        | io::ErrorKind::InvalidFilename
        | io::ErrorKind::InvalidInput => no_such_path(),
        _ => Status::internal(error),
    })
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn files_are_listed_and_read_but_none_from_outside() {
        let parent = tempfile::tempdir().unwrap();
        let (directory, long) = (parent.path().join("log"), "line\n".repeat(30_000));
        fs::create_dir_all(directory.join("pods")).unwrap();
        fs::write(directory.join("<b>.log"), &long).unwrap();
        fs::write(parent.path().join("secret"), "").unwrap();

        let outside = format!("/logs/{}/secret", parent.path().display());
        for (path, code, part) in [
            ("/logs/", 200, "<a href=\"%3Cb%3E.log\">&lt;b&gt;.log</a>\n<a href=\"pods/\">pods/</a>"),
            ("/logs/<b>.log", 200, &*long),
            ("/logs/pods", 301, ""),
            ("/logs/../secret", 400, ""),
            (&outside, 404, ""),
            ("/logs/\0", 404, ""),
        ] {
            match respond(&directory, path).await.unwrap() {
                Err(status) => assert_eq!(status.code, code, "{path}"),
                Ok(response) => {
                    assert_eq!(response.status(), code, "{path}");
                    let body = response.into_body().collect().await.unwrap().to_bytes();
                    assert!(str::from_utf8(&body).unwrap().contains(part), "{path}");
                }
            }
        }
        assert!(respond(&directory, "/logsx").await.is_none());
    }
}
