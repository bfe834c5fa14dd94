//! The way that a connection takes to its server: straight, or through a proxy such as konnectivity.

mod connect;
mod forward;
mod konnectivity;

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use http::uri::PathAndQuery;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use tokio::net::UnixStream;
use tower_service::Service;

use self::forward::Forward;
use crate::dial::{Dialer, Socket};
use crate::grpc::Channel;
use crate::{Error, Identity, Origin, Tls, Trust};

/// A client's own limit covers the proxy's part too.
const PROXY_TIMEOUT: Duration = Duration::from_secs(30);

/// The default is straight. A proxy that fails is never bypassed.
#[derive(Clone, Debug, Default)]
pub struct Egress(Option<Arc<Proxy>>);

/// The way to each of the three networks that an API server calls into.
#[derive(Clone, Debug, Default)]
pub struct Networks {
    /// Kubelets, Pods and Services.
    pub cluster: Egress,
    /// Webhooks that are named by a URL, and the collectors of audit events and traces.
    pub control_plane: Egress,
    pub etcd: Egress,
}

#[derive(Debug)]
pub(crate) enum Proxy {
    ConnectByTcp(Origin, Arc<Tls>),
    ConnectByUnix(String),
    Konnectivity(String),
    Forward(Box<Forward>),
}

impl Egress {
    /// An HTTP proxy. `trust` and `identity` count if its scheme is `Https`.
    pub fn connect_by_tcp(proxy: Origin, trust: Trust, identity: Option<Identity>) -> Result<Self, Error> {
        Ok(Self::through(Proxy::ConnectByTcp(proxy, Arc::new(Tls::new(trust, identity, b"http/1.1")?))))
    }

    /// An HTTP proxy on a Unix socket.
    pub fn connect_by_unix(path: &str) -> Self {
        Self::through(Proxy::ConnectByUnix(path.into()))
    }

    /// Konnectivity's gRPC service on a Unix socket.
    pub fn konnectivity(path: &str) -> Self {
        Self::through(Proxy::Konnectivity(path.into()))
    }

    /// The values of `HTTPS_PROXY` and `NO_PROXY`. Plain HTTP and loopback addresses are dialled straight.
    pub fn https_proxy(url: &str, exceptions: &str) -> Result<Self, Error> {
        Ok(Self::through(Proxy::Forward(Forward::new(url, Some(exceptions))?.into())))
    }

    /// A kubeconfig's `proxy-url`, which carries every call.
    pub(crate) fn proxy_url(url: &str) -> Result<Self, Error> {
        Ok(Self::through(Proxy::Forward(Forward::new(url, None)?.into())))
    }

    /// `other`, if this way is straight.
    pub fn or(self, other: &Self) -> Self {
        Self(self.0.or_else(|| other.0.clone()))
    }

    fn through(proxy: Proxy) -> Self {
        Self(Some(Arc::new(proxy)))
    }

    pub(crate) fn proxy_for(&self, to: &Uri) -> Option<&Proxy> {
        self.0.as_deref().filter(|proxy| match proxy {
            Proxy::Forward(forward) => forward.carries(to),
            _ => true,
        })
    }
}

impl Proxy {
    /// A connection to the host and port of `to`. It is the proxy that looks a name up.
    pub(crate) async fn tunnel(&self, to: &Uri) -> Result<Box<dyn Socket>, Error> {
        let address = format!("{}:{}", to.host().unwrap_or_default(), to.port_u16().unwrap_or_default());
        self.open(&address).await.map_err(|why| {
            let proxy = match self {
                Self::ConnectByTcp(origin, _) => &origin.to_string(),
                Self::Forward(forward) => &forward.origin.to_string(),
                Self::ConnectByUnix(path) | Self::Konnectivity(path) => path,
            };
            Error::Transport(format!("through the egress proxy {proxy}: {}", Error::root_cause(&*why)))
        })
    }

    async fn open(&self, address: &str) -> Result<Box<dyn Socket>, crate::dial::Failure> {
        let (origin, tls, credential) = match self {
            // A connection of its own, or a few stalled tunnels would use up the window of all.
            Self::Konnectivity(path) => return konnectivity::tunnel(Channel::unix(path), address).await,
            Self::ConnectByUnix(path) => {
                let socket = UnixStream::connect(crate::dial::unix_address(path)).await?;
                return connect::tunnel(Box::new(socket), address, None).await;
            }
            Self::ConnectByTcp(origin, tls) => (origin, tls, None),
            Self::Forward(forward) if forward.is_socks => {
                let proxy = forward.origin.uri(PathAndQuery::from_static("/"))?;
                let mut socks = SocksV5::new(proxy, Dialer::new(forward.tls.clone(), PROXY_TIMEOUT));
                if let Some((user, password)) = forward.url.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                return match socks.call(address.parse()?).await {
                    Ok(tunnel) => Ok(tunnel.into_inner()),
                    Err(why) => Err(why.to_string().into()),
                };
            }
            Self::Forward(forward) => (&forward.origin, &forward.tls, forward.url.basic_auth().cloned()),
        };
        let dialling =
            Dialer::new(tls.clone(), PROXY_TIMEOUT).call(origin.uri(PathAndQuery::from_static("/"))?);
        connect::tunnel(dialling.await?.into_inner(), address, credential).await
    }
}
