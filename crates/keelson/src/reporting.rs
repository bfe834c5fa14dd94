//! Starts audit and tracing, and flushes them at the end.

use std::net::SocketAddr;
use std::sync::Arc;

use keelson_config::Reloader;
use keelson_kinds::Gate;
use keelson_registry::Objects;
use keelson_server::{Auditor, Tracer};

use crate::{Config, Error};

#[derive(Clone)]
pub(crate) struct Reporting {
    pub(crate) auditor: Option<Arc<Auditor>>,
    pub(crate) tracer: Option<Arc<Tracer>>,
}

impl Reporting {
    /// `advertised` tells this server's traces from those of the others.
    pub(crate) fn start(
        config: &Config,
        objects: &Objects,
        reloader: &Reloader,
        advertised: SocketAddr,
    ) -> Result<Self, Error> {
        let egress = &config.connections.egress.control_plane;
        if config.tracing_file.is_some() && !config.gates.is_on(Gate::APIServerTracing) {
            return Err(Error::new(
                "--tracing-config-file needs the feature gate APIServerTracing",
                "turn it on",
            ));
        }
        let tracer =
            config.tracing_file.as_deref().map(|file| Tracer::start(file, advertised.to_string(), egress));
        Ok(Self {
            tracer: tracer.transpose()?,
            auditor: Auditor::start(&config.audit, egress, reloader, objects.metrics())?,
        })
    }

    /// For when the last request is answered.
    pub(crate) async fn flush(&self) {
        if let Some(auditor) = &self.auditor {
            auditor.flush().await;
        }
        if let Some(tracer) = &self.tracer {
            tracer.flush().await;
        }
    }
}
