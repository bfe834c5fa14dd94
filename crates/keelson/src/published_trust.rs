//! The CAs that the server publishes in ConfigMaps.

use std::path::Path;

use keelson_client::Identity;
use keelson_config::{ConfigError, Files, Live, Reloader};
use keelson_controllers::Trust;

use crate::{Config, keys};

/// What other servers need, to authenticate their clients as this one does.
pub(crate) fn for_extensions(config: &Config, reloader: &Reloader) -> Result<Live<Trust>, ConfigError> {
    let authentication = config.authentication.clone();
    reloader.load(move |files| {
        let proxy = authentication.front_proxy.clone();
        Ok(Trust {
            client_ca: pem(files, "client-ca-file", authentication.client_ca_file.as_deref())?,
            front_proxy_ca: pem(files, "requestheader-client-ca-file", proxy.client_ca_file.as_deref())?,
            allowed_names: proxy.allowed_names,
            username_headers: proxy.username_headers,
            uid_headers: proxy.uid_headers,
            group_headers: proxy.group_headers,
            extra_header_prefixes: proxy.extra_header_prefixes,
        })
    })
}

/// What Pods verify this server with.
pub(crate) fn for_pods(config: &Config, serving: &Identity) -> Result<String, ConfigError> {
    match (config.root_ca_file.as_deref(), config.authentication.client_ca_file.as_deref()) {
        (None, None) => Ok(keys::to_pem(&serving.get().cert)),
        (None, file) => pem(&mut Files::default(), "client-ca-file", file),
        (file, _) => pem(&mut Files::default(), "root-ca-file", file),
    }
}

/// Empty if the flag is not given.
fn pem(files: &mut Files, flag: &str, file: Option<&Path>) -> Result<String, ConfigError> {
    let chain = file.map(|file| keys::read_chain(files, flag, file)).transpose()?;
    Ok(keys::to_pem(&chain.unwrap_or_default()))
}
