//! The stand-in for etcd, which says that it is healthy and where its data directory is.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use keelson_client::{Client, Options, Origin, Scheme, Trust};
use tokio::net::TcpListener;

use crate::etcd::Server;
use crate::log::Log;
use crate::{Error, files};

/// envtest passes `--unsafe-no-fsync` only if this names it.
pub(crate) const HELP: &str = "\
keelson's stand-in for etcd under envtest. It holds a directory for the stand-in for kube-apiserver.

  --data-dir DIR
  --listen-client-urls URL
";

const STORE_PATH: &str = "/keelson/store";
/// What envtest passes of its own accord, for a cluster of one.
const FOR_PEERS: [&str; 2] = ["advertise-client-urls", "listen-peer-urls"];
const PATIENCE: Duration = Duration::from_secs(10);

/// SIGTERM just kills it, since it has nothing to save.
pub(crate) fn run(arguments: &[String]) -> Result<(), Error> {
    Log::default().install()?;
    let stand_in = StandIn::parse(arguments)?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::cannot_run)?;
    runtime.block_on(super::while_test_runs(stand_in.serve()))
}

struct StandIn {
    store: PathBuf,
    host: String,
    port: u16,
}

impl StandIn {
    /// Reads etcd's flags. A test's own are for tuning etcd, so they are only logged.
    fn parse(arguments: &[String]) -> Result<Self, Error> {
        let (mut directory, mut urls) = (None, None);
        let mut arguments = arguments.iter().filter(|argument| !argument.is_empty()).peekable();
        while let Some(argument) = arguments.next() {
            let flag = argument.trim_start_matches('-');
            let (name, value) = flag.split_once('=').unwrap_or_else(|| {
                (flag, arguments.next_if(|next| !next.starts_with('-')).map_or("", String::as_str))
            });
            match name {
                "data-dir" => directory = Some(value).filter(|value| !value.is_empty()),
                "listen-client-urls" => urls = Some(value),
                _ if FOR_PEERS.contains(&name) => {}
                _ => tracing::info!(flag = name, "this flag of etcd has no effect on keelson"),
            }
        }
        let for_real_etcd = "for more, let TEST_ASSET_ETCD name a real etcd";
        let Some(Ok(Server::Tcp { scheme: Some(Scheme::Http), host, port })) = urls.map(Server::parse) else {
            return Err(Error::new("--listen-client-urls must be one http URL", for_real_etcd));
        };
        let directory =
            Path::new(directory.ok_or_else(|| Error::new("--data-dir is missing", "give a directory"))?);
        if directory.join("member").exists() {
            let cause =
                format_args!("{directory:?} holds the data of a real etcd, which keelson cannot read");
            return Err(Error::new(cause, "let TEST_ASSET_ETCD name a real etcd"));
        }
        let store = std::path::absolute(directory.join("keelson"));
        Ok(Self { store: store.map_err(|error| Error::file("find", directory, &error))?, host, port })
    }

    /// Returns only if it fails.
    async fn serve(self) -> Result<(), Error> {
        let Self { store, host, port } = self;
        files::create_private_dir(&store)?;
        let cannot_listen = |error| Error::verbatim(format_args!("cannot listen on {host}:{port}: {error}"));
        let listener = TcpListener::bind((host.as_str(), port)).await.map_err(cannot_listen)?;
        let store = Bytes::copy_from_slice(store.as_os_str().as_bytes());
        loop {
            let stream = match listener.accept().await {
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
                accepted => accepted.map_err(cannot_listen)?.0,
            };
            let store = store.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &store)))
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }
}

fn answer(path: &str, store: &Bytes) -> Response<Full<Bytes>> {
    let (code, body) = match path {
        "/health" => (StatusCode::OK, r#"{"health":"true"}"#.into()),
        STORE_PATH => (StatusCode::OK, store.clone()),
        _ => (StatusCode::NOT_FOUND, "This is keelson's stand-in, which has no etcd API.\n".into()),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = code;
    response
}

/// Where the stand-in at `servers` wants the objects kept. `None` if a real etcd is there.
pub(super) async fn store_of(servers: &[Server]) -> Result<Option<PathBuf>, Error> {
    let [Server::Tcp { scheme: Some(Scheme::Http), host, port }] = servers else { return Ok(None) };
    let ask = async {
        let client =
            Client::new(Options { trust: Trust::Anyone, identity: None, connect_timeout: PATIENCE })?;
        let mut request = Request::new(Bytes::new());
        *request.uri_mut() = http::Uri::from_static(STORE_PATH);
        client.fetch(&Origin::new(Scheme::Http, host, *port)?, request, PATIENCE, 1 << 16).await
    };
    let answer = ask.await.map_err(|error| Error::new(error, "start etcd first").of_flag("etcd-servers"))?;
    Ok(answer.status().is_success().then(|| OsStr::from_bytes(answer.body()).into()))
}
