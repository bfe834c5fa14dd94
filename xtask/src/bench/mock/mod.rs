//! Servers on loopback that an API server calls, each over TLS and on a thread of its own.

pub(super) mod issuer;
pub(super) mod kubelet;
pub(super) mod webhook;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{Certificate, CertifiedKey};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::cluster::Client;

pub(super) type Body = UnsyncBoxBody<Bytes, Infallible>;

/// It stops when it is dropped.
pub(super) struct Mock {
    pub(super) address: SocketAddr,
    pub(super) certificate: Certificate,
    _stop: oneshot::Sender<()>,
}

impl Mock {
    /// `protocol` is `h2` or `http/1.1`.
    pub(super) fn start<H, F>(protocol: &'static [u8], handler: H) -> Result<Self>
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        let CertifiedKey { cert, signing_key } =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let mut config =
            ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![cert.der().clone()], signing_key.into())?;
        config.alpn_protocols = vec![protocol.to_vec()];
        let tls = TlsAcceptor::from(Arc::new(config));
        let converse = move |stream: TcpStream| {
            let (tls, service) = (tls.clone(), service_fn(handler.clone()));
            async move {
                stream.set_nodelay(true)?;
                let stream = TokioIo::new(tls.accept(stream).await?);
                match protocol {
                    b"h2" => {
                        http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?
                    }
                    _ => http1::Builder::new().serve_connection(stream, service).with_upgrades().await?,
                }
                anyhow::Ok(())
            }
        };

        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, (stop, stopped)) = (listener.local_addr()?, oneshot::channel());
        let serve = async move {
            let listener = TcpListener::from_std(listener)?;
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(converse(stream));
                }
            });
            anyhow::Ok(stopped.await?)
        };
        std::thread::spawn(move || super::load::runtime()?.block_on(serve));
        Ok(Self { address, certificate: cert, _stop: stop })
    }

    pub(super) fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub(super) async fn connect(&self) -> Result<Client> {
        Client::connect(self.address, self.certificate.der().clone(), "none").await
    }
}

pub(super) fn answer(content_type: &str, body: impl Into<Bytes>) -> Result<Response<Body>> {
    Ok(Response::builder().header(CONTENT_TYPE, content_type).body(Full::new(body.into()).boxed_unsync())?)
}

pub(super) fn streamed(chunks: impl Stream<Item = Bytes> + Send + 'static) -> Response<Body> {
    Response::new(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync())
}
