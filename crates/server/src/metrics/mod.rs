//! `/metrics` and `/metrics/slis`.

mod cluster;
mod process;
mod requests;

use std::path::PathBuf;
use std::sync::Arc;

use http::StatusCode;
use keelson_kinds::Gate;
use keelson_metrics::{Exposure, Metrics};

pub(crate) use self::requests::{RequestMeters, Running};
use crate::Api;
use crate::response::{self, Response};

pub(crate) const PATHS: [&str; 2] = ["/metrics", "/metrics/slis"];

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// What `/metrics` shows.
#[derive(Clone, Debug, Default)]
pub struct Scraping {
    pub exposure: Arc<Exposure>,
    /// That of the embedded store, whose size is shown.
    pub data_directory: Option<PathBuf>,
}

/// `None` for any other path.
pub(crate) async fn respond(api: &Api, path: &str) -> Option<Response> {
    let metrics: &Metrics = match path {
        "/metrics" => {
            let objects = api.registry.objects();
            api.flow.refresh();
            cluster::refresh(objects, api.scraping.data_directory.as_deref());
            process::refresh(objects.metrics(), objects.gates().release());
            objects.metrics()
        }
        "/metrics/slis" if api.gates().is_on(Gate::ComponentSLIs) => {
            process::show_start(api.health.metrics());
            api.health.metrics()
        }
        _ => return None,
    };
    let mut text = String::new();
    for metric in metrics.text(api.scraping.exposure.clone()) {
        text += &metric;
        tokio::task::yield_now().await;
    }
    Some(response::bytes(StatusCode::OK, TEXT, text))
}
