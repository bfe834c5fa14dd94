//! Chooses the ways out, from `--egress-selector-config-file` and `HTTPS_PROXY`.

use std::path::PathBuf;

use keelson_client::{Egress, Networks, Origin, Trust};
use keelson_config::{Files, Reloader, Setting};
use keelson_kinds::Gate;

use crate::config::KeyFiles;
use crate::{Config, Error, keys};

const FLAG: &str = "egress-selector-config-file";
const KIND: &str = "EgressSelectorConfiguration";
const TYPES: [(&str, &str); 2] = [("apiserver.k8s.io/v1beta1", KIND), ("apiserver.k8s.io/v1alpha1", KIND)];

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Direct,
    Connect,
    Grpc,
}

/// The proxy that the process's environment names, if any.
pub(crate) fn https_proxy_of_environment() -> Result<Option<Egress>, keelson_client::Error> {
    let first_of = |names: [&str; 2]| names.iter().flat_map(std::env::var).find(|text| !text.is_empty());
    let exceptions = first_of(["NO_PROXY", "no_proxy"]).unwrap_or_default();
    first_of(["HTTPS_PROXY", "https_proxy"]).map(|url| Egress::https_proxy(&url, &exceptions)).transpose()
}

/// The same for a server.
pub(crate) fn of_environment() -> Egress {
    let Some(proxy) = https_proxy_of_environment().transpose() else { return Egress::default() };
    // The variable is meant for all programs, some of which can do more, so it does not stop the start.
    proxy
        .inspect(|_| tracing::info!("issuers, and webhooks that have a URL, are reached through HTTPS_PROXY"))
        .inspect_err(|error| tracing::warn!(%error, "HTTPS_PROXY is not used"))
        .unwrap_or_default()
}

/// Tells each part that makes calls which way they go.
pub(crate) fn select(config: &mut Config, reloader: &Reloader) -> Result<(), Error> {
    let mut networks = match &config.egress_file {
        Some(file) => Files::default().document(FLAG, file, |file| read(&file, reloader))?,
        None => Networks::default(),
    };
    networks.control_plane = networks.control_plane.or(&config.https_proxy);
    config.authentication.issuer_egress = config.https_proxy.clone();
    config.authentication.egress = networks.control_plane.clone();
    config.authorization.egress = networks.control_plane.clone();
    let is_for_issuers = config.egress_file.is_some()
        && config.gates.is_on(Gate::StructuredAuthenticationConfigurationEgressSelector);
    config.authentication.issuer_networks = is_for_issuers.then(|| networks.clone());
    config.connections.egress = networks;
    Ok(())
}

fn read(file: &Setting<'_>, reloader: &Reloader) -> Result<Networks, String> {
    let [selections] = file.document(&TYPES, ["egressSelections"])?;
    let (mut cluster, mut control_plane, mut etcd) = (None, None, None);
    for selection in selections.items()? {
        let [name, connection] = selection.members(["name", "connection"])?;
        let network = match name.text()?.to_ascii_lowercase().as_str() {
            "cluster" => &mut cluster,
            "controlplane" | "master" => &mut control_plane,
            "etcd" => &mut etcd,
            _ => return Err(name.error("must be one of cluster, controlplane, etcd")),
        };
        if network.replace(egress(&connection, reloader)?).is_some() {
            return Err(name.error("names a network for the second time"));
        }
    }
    let [cluster, control_plane, etcd] = [cluster, control_plane, etcd].map(Option::unwrap_or_default);
    Ok(Networks { cluster, control_plane, etcd })
}

fn egress(connection: &Setting<'_>, reloader: &Reloader) -> Result<Egress, String> {
    let [protocol, transport] = connection.members(["proxyProtocol", "transport"])?;
    let protocol = protocol.one_of(&[
        ("Direct", Protocol::Direct),
        ("HTTPConnect", Protocol::Connect),
        ("GRPC", Protocol::Grpc),
    ])?;
    let [tcp, unix] = transport.members(["tcp", "uds"])?;
    let [socket] = unix.members(["udsName"])?;
    match (protocol, tcp.is_set(), unix.is_set()) {
        (Protocol::Direct, ..) if transport.is_set() => Err(transport.error("must be left out for Direct")),
        (Protocol::Direct, ..) => Ok(Egress::default()),
        (Protocol::Grpc, _, true) => Ok(Egress::konnectivity(socket.required()?)),
        (Protocol::Grpc, _, false) => Err(unix.error("is required for GRPC")),
        (Protocol::Connect, false, true) => Ok(Egress::connect_by_unix(socket.required()?)),
        (Protocol::Connect, true, false) => by_tcp(&tcp, reloader),
        (Protocol::Connect, ..) => Err(transport.error("must have exactly one of tcp and uds")),
    }
}

fn by_tcp(tcp: &Setting<'_>, reloader: &Reloader) -> Result<Egress, String> {
    let [url, tls] = tcp.members(["url", "tlsConfig"])?;
    let origin = url.required()?.parse().ok().and_then(|url| Origin::of_url(&url).ok());
    let origin = origin.ok_or_else(|| url.error("must be an https or http URL"))?;
    let (mut trust, mut identity) = (Trust::Anyone, None);
    if url.text()?.to_ascii_lowercase().starts_with("https:") {
        let [authorities, certificate, key] = tls.members(["caBundle", "clientCert", "clientKey"])?;
        let unusable = |error: Error| tls.error(format_args!("is unusable: {error}"));
        let path = |file: &Setting<'_>| file.required().map(PathBuf::from).map(Some);
        let pair = KeyFiles { certificate: path(&certificate)?, key: path(&key)? };
        identity = keys::identity(reloader, &pair, [FLAG; 2]).map_err(unusable)?;
        trust = match authorities.text()? {
            "" => Trust::System,
            file => keys::trust(reloader, FLAG, file.as_ref()).map_err(unusable)?,
        };
    } else if tls.is_set() {
        return Err(tls.error("must be left out for an http URL"));
    }
    Egress::connect_by_tcp(origin, trust, identity)
        .map_err(|error| tls.error(format_args!("is unusable: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_names_its_field() {
        let cluster = |connection| format!("{{name: Cluster, connection: {{proxyProtocol: {connection}}}}}");
        for (selections, expected) in [
            ("{name: nodes}".into(), "[0].name must be one of"),
            (
                [cluster("Direct"), cluster("Direct")].join(","),
                "[1].name names a network for the second time",
            ),
            (cluster("SOCKS"), "connection.proxyProtocol must be one of Direct, HTTPConnect, GRPC"),
            (cluster("Direct, transport: {}"), "connection.transport must be left out"),
            (cluster("GRPC, transport: {tcp: {url: 'http://a'}}"), "transport.uds is required for GRPC"),
            (cluster("GRPC, transport: {uds: {}}"), "uds.udsName is required"),
            (cluster("HTTPConnect"), "transport must have exactly one"),
            (cluster("HTTPConnect, transport: {tcp: {url: 'a:1'}}"), "tcp.url must be"),
            (
                cluster("HTTPConnect, transport: {tcp: {url: 'https://a'}}"),
                "tlsConfig.clientCert is required",
            ),
            (
                cluster("HTTPConnect, transport: {tcp: {url: 'http://a', tlsConfig: {}}}"),
                "tlsConfig must be left out",
            ),
        ] {
            let text =
                format!("{{apiVersion: {}, kind: {KIND}, egressSelections: [{selections}]}}", TYPES[0].0);
            let file = keelson_object::yaml::parse(text.as_bytes()).unwrap();
            let error = read(&Setting::root(FLAG, &file), &Reloader::default()).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
