//! The metrics that are read off what is stored and served.

use std::fs;
use std::path::Path;

use keelson_metrics::Metrics;
use keelson_registry::{Filter, Objects};
use keelson_types::apiregistration::v1::APIService;
use keelson_types::view::View;

pub(super) fn refresh(objects: &Objects, data_directory: Option<&Path>) {
    show_objects(objects);
    show_api_services(objects);
    let gates = objects.gates();
    let states = gates.known().map(|(name, stage, is_on)| ([name, stage], if is_on { 1.0 } else { 0.0 }));
    objects
        .metrics()
        .gauge("kubernetes_feature_enabled", "1 if the feature gate is on.", ["name", "stage"])
        .replace(states);
    if let Some(directory) = data_directory {
        show_size(objects.metrics(), directory);
    }
}

fn show_objects(objects: &Objects) {
    let (metrics, resources) = (objects.metrics(), objects.catalog().all_stored());
    let extents: Vec<_> =
        resources.iter().filter_map(|resource| Some((resource, objects.extent(resource)?))).collect();
    let counts =
        extents.iter().map(|(resource, (count, _))| ([resource.qualified().to_string()], *count as f64));
    metrics.gauge("apiserver_storage_objects", "Objects that are stored.", ["resource"]).replace(counts);

    let counts = extents.iter().map(|(it, (count, _))| ([&it.group, &it.plural], *count as f64));
    metrics
        .gauge("apiserver_resource_objects", "Objects that are stored.", ["group", "resource"])
        .replace(counts);
    let sizes = extents.iter().map(|(it, (_, bytes))| ([&it.group, &it.plural], *bytes as f64));
    metrics
        .gauge(
            "apiserver_resource_size_estimate_bytes",
            "The size of the stored objects.",
            ["group", "resource"],
        )
        .replace(sizes);
}

fn show_api_services(objects: &Objects) {
    let Some(resource) = objects.catalog().resource("apiregistration.k8s.io", "apiservices") else { return };
    let states = objects.list(resource, Filter::default()).map(|stored| {
        let object = stored.to_value();
        let mut conditions = APIService::new(&object).status().conditions().iter();
        let is_available = conditions.any(|it| it.r#type() == "Available" && it.status() == "True");
        ([stored.name().to_owned()], if is_available { 0.0 } else { 1.0 })
    });
    objects
        .metrics()
        .gauge("aggregator_unavailable_apiservice", "1 if the APIService is not available.", ["name"])
        .replace(states);
}

fn show_size(metrics: &Metrics, directory: &Path) {
    let Ok(files) = fs::read_dir(directory) else { return };
    let bytes: u64 = files.filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.len()).sum();
    let size = metrics.gauge(
        "apiserver_storage_size_bytes",
        "The size of the store's files.",
        ["storage_cluster_id"],
    );
    // Stock's name for its first store.
    size.with(["etcd-0"]).set(bytes as f64);
}
