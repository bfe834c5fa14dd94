//! The CAs that the server publishes in ConfigMaps.

use std::path::PathBuf;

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
            client_ca: pem(files, "client-ca-file", &authentication.client_ca_files)?,
            front_proxy_ca: pem(files, "requestheader-client-ca-file", proxy.client_ca_file.as_slice())?,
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
    match (config.root_ca_file.as_slice(), config.authentication.client_ca_files.as_slice()) {
        ([], []) => Ok(keys::to_pem(&serving.get().cert)),
        ([], paths) => pem(&mut config.held_files.reader(), "client-ca-file", paths),
        (paths, _) => pem(&mut config.held_files.reader(), "root-ca-file", paths),
    }
}

/// Only the certificates: their file may hold a key as well.
fn pem(files: &mut Files, flag: &str, paths: &[PathBuf]) -> Result<String, ConfigError> {
    paths.iter().map(|path| Ok(keys::to_pem(&keys::read_chain(files, flag, path)?))).collect()
}
