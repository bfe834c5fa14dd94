//! The stand-in for kube-apiserver: a plain server, whose store is where the stand-in for etcd says.

use std::env::{self, VarError};
use std::net::Ipv4Addr;

use keelson_controllers::Selection;

use super::{SETTINGS, etcd, variable};
use crate::config::Storage;
use crate::flags::{self, Options};
use crate::{Config, Error};

/// The test's own flags come after those from the environment, and so have the last word.
pub(crate) fn parse(arguments: &[String]) -> Result<Options, Error> {
    let mut flags = Vec::new();
    for setting in SETTINGS {
        let name = variable(setting);
        match env::var(&name) {
            Err(VarError::NotUnicode(_)) => return Err(Error::verbatim(format_args!("{name} is not UTF-8"))),
            Ok(value) if !value.is_empty() => {
                let flag = format!("--{setting}={value}");
                flags::parse([&flag])
                    .and_then(|options| check(&options))
                    .map_err(|error| Error::verbatim(format_args!("{name}: {error}")))?;
                flags.push(flag);
            }
            _ => {}
        }
    }
    for argument in arguments {
        match argument.strip_prefix("--insecure-port=") {
            // What a test gets if it builds on envtest's old list of default flags.
            Some("0") => {}
            Some(_) => {
                let cause = "--insecure-port asks for plain HTTP, which ended with Kubernetes 1.20";
                return Err(Error::new(
                    cause,
                    "use controller-runtime 0.9 or later, without InsecureServing",
                ));
            }
            None => flags.push(argument.clone()),
        }
    }
    flags::parse(flags)
}

/// What a server would otherwise find wrong with the settings only as it starts.
pub(super) fn check(options: &Options) -> Result<(), Error> {
    let controllers = Selection::parse(options.config.controllers.as_deref().unwrap_or_default(), true);
    controllers.map(drop).map_err(|why| Error::verbatim(why).of_flag("controllers"))
}

/// Finds the store, and keeps the server off the network unless the test says otherwise.
pub(crate) async fn complete(mut config: Config) -> Result<Config, Error> {
    if let Some(store) = etcd::store_of(&config.etcd.servers).await? {
        config.etcd.servers.clear();
        config.storage.get_or_insert(Storage::Directory(store));
    }
    config.bind_address.get_or_insert(Ipv4Addr::LOCALHOST.into());
    config.is_for_developer = true;
    if config.nodes > 0 {
        // Without the loops, no workload would get Pods.
        config.controllers.get_or_insert_with(|| vec!["*".into()]);
    }
    Ok(config)
}
