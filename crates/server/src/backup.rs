//! `GET /keelson/backup`: a stream of the whole store.

use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use keelson_auth::{Access, ResourceAccess};
use keelson_object::Status;
use keelson_registry::{Backup, UserInfo};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::Api;
use crate::exchange::wrong_method;
use crate::response::{self, Response};

pub const BACKUP_PATH: &str = "/keelson/backup";

/// The store cannot trim its log during a backup, so a client that stops reading is cut off.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn respond(api: &Api, user: &UserInfo, method: &Method) -> Result<Response, Status> {
    // Monitoring roles often allow every path, and this one has every Secret.
    let everything = ResourceAccess { group: "*", resource: "*", ..ResourceAccess::default() };
    api.authorizer.authorize(&Access::resource(user, "*", everything)).await?;
    if method != Method::GET {
        return Err(wrong_method());
    }
    let backup = Backup::of_store(api.registry.objects().store()).ok_or_else(|| {
        Status::bad_request("this server keeps its objects in etcd; use `etcdctl snapshot save`")
    })?;
    let (chunks, mut receiver) = mpsc::channel(2);
    let mut pipe = Pipe { chunks, stopping: api.stopping.clone(), runtime: Handle::current() };
    let user = user.name.clone();
    let writing = tokio::task::spawn_blocking(move || {
        let written = backup.write(&[], &mut pipe);
        match &written {
            Ok(sent) => {
                tracing::info!(?user, objects = sent.objects, revision = sent.revision.0, "sent a backup")
            }
            Err(error) => tracing::warn!(?user, "a backup failed: {error}"),
        }
        written.err().map(Status::internal)
    });
    let failure = stream::once(writing)
        .filter_map(async |ended| ended.unwrap_or_else(|panic| Some(Status::internal(panic))).map(Err));
    let body = stream::poll_fn(move |cx| receiver.poll_recv(cx)).map(Ok).chain(failure);
    Ok(response::chunks("application/octet-stream", body))
}

struct Pipe {
    chunks: mpsc::Sender<Bytes>,
    stopping: CancellationToken,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sending = self.chunks.send_timeout(Bytes::copy_from_slice(bytes), PATIENCE);
        match self.runtime.block_on(self.stopping.run_until_cancelled(sending)) {
            Some(Ok(())) => Ok(bytes.len()),
            Some(Err(_)) => Err(io::Error::other("the client has stopped reading")),
            None => Err(io::Error::other("the server is shutting down")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
