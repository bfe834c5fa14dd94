//! Warnings about pairs: ports, and files in a volume, that get in each other's way.

use std::fmt;

use keelson_types::core::v1::{
    ContainerPort, DownwardAPIVolumeFile, KeyToPath, PodSpec, Volume, VolumeProjection,
};
use keelson_types::view::ListOf;
use smallvec::SmallVec;

use super::all_containers;
use crate::validation::Warnings;

/// How many others one port is compared with, as the number of pairs grows with the square.
const MAX_RIVALS: usize = 16;

/// The most overlaps that are reported for one volume.
const MAX_OVERLAPS: usize = 32;

pub(super) fn warn_ports(spec: PodSpec<'_>, warnings: &mut Warnings) {
    let mut ports: SmallVec<[_; 8]> =
        all_containers(spec).flat_map(|container| container.ports().iter()).collect();
    for port in ports.iter().filter(|port| port.host_ip().is_set() && !port.host_port().is_set()) {
        let (name, number, protocol, host) =
            (port.name(), port.container_port().get(), port.protocol(), port.host_ip());
        let fields =
            format_args!("Name:{name} HostPort:0 ContainerPort:{number} Protocol:{protocol} HostIP:{host}");
        warnings.at(*port, format_args!("hostIP set without hostPort: {{{fields}}}"));
    }

    let mut named: SmallVec<[_; 8]> = ports.iter().copied().filter(|port| port.name().is_set()).collect();
    named.sort_by_key(|port| port.name().get());
    for (first, later) in named.chunk_by(|a, b| a.name().same_as(&b.name())).filter_map(<[_]>::split_first) {
        for port in later {
            let (name, first) = (port.name().get(), first.path());
            let effect = format_args!("services and probes that select ports by name will use {first}");
            warnings.at(*port, format_args!("duplicate port name {name:?} with {first}, {effect}"));
        }
    }

    ports.sort_by_key(socket);
    for rivals in ports.chunk_by(|a, b| socket(a) == socket(b)) {
        for (position, port) in rivals.iter().enumerate() {
            for earlier in rivals.iter().take(position.min(MAX_RIVALS)) {
                if let Some(clash) = clash(*port, *earlier) {
                    warnings.at(*port, format_args!("{clash} port definition with {}", earlier.path()));
                }
            }
        }
    }
}

fn socket<'a>(port: &ContainerPort<'a>) -> (i64, &'a str) {
    (port.container_port().get(), port.protocol().get())
}

/// How two definitions of one container port relate.
fn clash(a: ContainerPort<'_>, b: ContainerPort<'_>) -> Option<&'static str> {
    let same_host_port = a.host_port().same_as(&b.host_port());
    if same_host_port && a.host_ip().same_as(&b.host_ip()) {
        Some("duplicate")
    } else if !a.host_port().is_set() || !b.host_port().is_set() {
        Some("overlapping")
    } else {
        (same_host_port && a.host_ip().is_set() != b.host_ip().is_set()).then_some("dangerously ambiguous")
    }
}

/// Where files come from: a kind, and the object's name if it has one.
#[derive(Clone, Copy)]
struct Origin<'a>(&'static str, Option<&'a str>);

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.map_or(Ok(()), |name| write!(f, " {name:?}"))
    }
}

#[derive(Clone, Copy)]
struct File<'a> {
    path: &'a str,
    origin: Origin<'a>,
    position: usize,
}

#[derive(Default)]
struct Files<'a>(SmallVec<[File<'a>; 8]>);

impl<'a> Files<'a> {
    fn add(&mut self, path: &'a str, origin: Origin<'a>) {
        self.0.push(File { path: path.trim_end_matches('/'), origin, position: self.0.len() });
    }

    fn add_keys(&mut self, items: ListOf<'a, KeyToPath<'a>>, origin: Origin<'a>) {
        items.iter().for_each(|item| self.add(item.path().get(), origin));
    }

    fn add_fields(&mut self, items: ListOf<'a, DownwardAPIVolumeFile<'a>>) {
        items.iter().for_each(|item| self.add(item.path().get(), Origin("DownwardAPI", None)));
    }

    fn add_projection(&mut self, source: VolumeProjection<'a>) {
        let (config, secret) = (source.config_map(), source.secret());
        self.add_keys(config.items(), Origin("ConfigMap", config.name().option()));
        self.add_keys(secret.items(), Origin("Secret", secret.name().option()));
        self.add_fields(source.downward_api().items());
        if let Some(path) = source.service_account_token().path().non_empty() {
            self.add(path, Origin("ServiceAccountToken", None));
        }
    }

    /// Pairs of which one is the other, or a directory above it. The one listed later comes first.
    fn overlaps(&mut self) -> impl Iterator<Item = [&File<'a>; 2]> {
        // In this order, what lies under a path directly follows it.
        self.0.sort_by(|a, b| a.path.split('/').cmp(b.path.split('/')));
        let files = &self.0;
        files.iter().enumerate().flat_map(move |(index, outer)| {
            let is_under = |inner: &&File<'_>| {
                inner
                    .path
                    .strip_prefix(outer.path)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let under = files.iter().skip(index + 1).take_while(is_under);
            under.map(
                move |inner| if inner.position > outer.position { [inner, outer] } else { [outer, inner] },
            )
        })
    }
}

pub(super) fn warn_files(volume: Volume<'_>, warnings: &mut Warnings) {
    let name = volume.name().get();
    let mut files = Files::default();
    files.add_keys(volume.config_map().items(), Origin("ConfigMap", volume.config_map().name().option()));
    files.add_keys(volume.secret().items(), Origin("Secret", volume.secret().secret_name().option()));
    files.add_fields(volume.downward_api().items());
    for source in volume.projected().sources().iter() {
        if source.members().next().is_none() {
            warnings.add(format!("volume {name:?} (Projected) has no sources provided"));
        }
        files.add_projection(source);
    }
    for [File { path, origin, .. }, other] in files.overlaps().take(MAX_OVERLAPS) {
        let (other_path, other_origin) = (other.path, other.origin);
        warnings.add(match volume.projected().is_set() {
            true => format!(
                "volume {name:?} (Projected): overlapping paths: {path:?} ({origin}) with {other_path:?} ({other_origin})"
            ),
            false => format!("volume {name:?} ({origin}): overlapping paths: {path:?} with {other_path:?}"),
        });
    }
}
