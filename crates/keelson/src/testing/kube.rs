//! Clients of the `kube` crate.

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::{Error, TestServer};

impl TestServer {
    /// An administrator's client, which needs no socket and no TLS. Call it within a Tokio runtime.
    pub fn client(&self) -> kube::Client {
        kube::Client::new(self.service(), "default")
    }

    /// For `kube::Client::try_from`, which connects through the socket with the TLS that you have chosen.
    pub async fn kube_config(&self) -> Result<kube::Config, Error> {
        let kubeconfig = Kubeconfig::from_yaml(self.kubeconfig()?).map_err(Error::verbatim)?;
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(Error::verbatim)?;
        // kube takes it from `HTTPS_PROXY`, even for loopback.
        config.proxy_url = None;
        Ok(config)
    }
}
