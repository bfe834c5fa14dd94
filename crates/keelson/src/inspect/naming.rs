//! Finds the resource that `deploy/web` or `deployments.apps web` means, as kubectl does.

use keelson_object::Value;

use super::Stop;
use super::cluster::Cluster;
use super::fields::{items, text, texts};
use crate::Error;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,\
                          application/json";

#[derive(Clone, Debug)]
pub(super) struct Resource {
    /// Empty for the core group.
    pub(super) group: String,
    pub(super) version: String,
    pub(super) plural: String,
    pub(super) is_namespaced: bool,
    pub(super) subresources: Vec<String>,
    singular: String,
    kind: String,
    short_names: Vec<String>,
}

/// The type and the name in `TYPE`, `TYPE/NAME` or `TYPE NAME`.
pub(super) fn split(operands: &[String]) -> Result<(&str, Option<&str>), Error> {
    let (kind, name) = match operands {
        [both] if let Some((kind, name)) = both.split_once('/') => (kind, Some(name)),
        [kind] => (kind.as_str(), None),
        [kind, name] => (kind.as_str(), Some(name.as_str())),
        _ => ("", None),
    };
    if [Some(kind), name].into_iter().flatten().any(|part| part.is_empty() || part.contains('/')) {
        let cause = format_args!("{:?} does not name a resource", operands.join(" "));
        return Err(Error::new(cause, "give TYPE, TYPE/NAME or TYPE NAME, as in deployment/web"));
    }
    Ok((kind, name))
}

/// By its plural, singular, kind or short name, in any case, with or without `.GROUP` or `.VERSION.GROUP`.
pub(super) async fn resource(cluster: &Cluster, text: &str) -> Result<Resource, Stop> {
    let unknown = || {
        let cause = format_args!("the server has no resource type {text:?}");
        Error::new(cause, "`kubectl api-resources` lists them").into()
    };
    served(cluster, text).await?.ok_or_else(unknown)
}

/// As [`resource`], for a caller that can go on without one.
pub(super) async fn served(cluster: &Cluster, text: &str) -> Result<Option<Resource>, Stop> {
    let found = discover(cluster).await.map(|resources| choose(&resources, text).cloned());
    if !matches!(found, Ok(Some(_))) {
        // That the server is of another make is the better explanation.
        cluster.check().await?;
    }
    found
}

/// In the server's order of preference.
async fn discover(cluster: &Cluster) -> Result<Vec<Resource>, Stop> {
    let mut resources = Vec::new();
    for path in ["/api", "/apis"] {
        let document = cluster.get_accepting(path, AGGREGATED).await?;
        if text(&document, "kind") != "APIGroupDiscoveryList" {
            let remedy = "turn on its feature gate AggregatedDiscoveryEndpoint";
            return Err(Error::new("the server has no aggregated discovery", remedy).into());
        }
        resources.extend(listed(&document));
    }
    Ok(resources)
}

fn listed(document: &Value) -> impl Iterator<Item = Resource> {
    items(document, "items").iter().flat_map(|group| {
        items(group, "versions").iter().flat_map(move |version| {
            items(version, "resources").iter().map(move |resource| Resource {
                group: text(group, "metadata.name").into(),
                version: text(version, "version").into(),
                plural: text(resource, "resource").into(),
                is_namespaced: text(resource, "scope") == "Namespaced",
                subresources: items(resource, "subresources")
                    .iter()
                    .map(|it| text(it, "subresource").into())
                    .collect(),
                singular: text(resource, "singularResource").into(),
                kind: text(resource, "responseKind.kind").to_lowercase(),
                short_names: texts(resource, "shortNames").into_iter().map(Into::into).collect(),
            })
        })
    })
}

fn choose<'a>(resources: &'a [Resource], text: &str) -> Option<&'a Resource> {
    let text = text.to_lowercase();
    let (name, suffix) = text.split_once('.').unwrap_or((&text, ""));
    let (version, group) = suffix.split_once('.').unwrap_or_default();
    let places: [&dyn Fn(&Resource) -> bool; 4] = [
        &|it| it.version == version && it.group == group,
        &|it| suffix.is_empty() || it.group == suffix,
        // The start of a group will do, as in `storageclass.storage`.
        &|it| it.version == version && !group.is_empty() && it.group.starts_with(group),
        &|it| it.group.starts_with(suffix),
    ];
    let spellings: [&dyn Fn(&Resource) -> bool; 3] = [
        &|it| it.plural == name || it.singular == name,
        &|it| it.short_names.iter().any(|short| short == name),
        &|it| it.kind == name,
    ];
    let first = |is_there: &dyn Fn(&Resource) -> bool| {
        spellings.iter().find_map(|is_called| resources.iter().find(|it| is_there(it) && is_called(it)))
    };
    places.into_iter().find_map(first).filter(|_| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use keelson_object::yaml;

    use super::*;

    const DISCOVERY: &str = "items:
- versions:
  - version: v1
    resources:
    - {resource: events, singularResource: event, shortNames: [ev]}
    - {resource: services, singularResource: service, shortNames: [svc, tool]}
- metadata: {name: events.k8s.io}
  versions: [{version: v1, resources: [{resource: events, singularResource: event, shortNames: [ev]}]}]
- metadata: {name: shop.example}
  versions:
  - {version: v2, resources: [{resource: tools, singularResource: tool, responseKind: {kind: PowerTool}}]}
  - {version: v1, resources: [{resource: tools}, {resource: services, singularResource: service}]}";

    #[test]
    fn types_are_spelt_as_for_kubectl() {
        let resources: Vec<_> = listed(&yaml::parse(DISCOVERY.as_bytes()).unwrap()).collect();
        for (spellings, expected) in [
            ("events event ev Event EVENTS events. events.v1.", Some("events.v1.")),
            ("events.events.k8s.io ev.events Event.v1.events.k8s.io", Some("events.v1.events.k8s.io")),
            ("svc services", Some("services.v1.")),
            ("services.shop.example service.shop service.v1.shop", Some("services.v1.shop.example")),
            ("tools tool PowerTool powertool.v2.shop.example", Some("tools.v2.shop.example")),
            ("tools.v1.shop.example", Some("tools.v1.shop.example")),
            ("tools.v3.shop.example tools.example svc.shop events.v1 .shop eve", None),
        ] {
            for text in spellings.split(' ') {
                let found =
                    choose(&resources, text).map(|it| format!("{}.{}.{}", it.plural, it.version, it.group));
                assert_eq!(found.as_deref(), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_name_follows_a_slash_or_a_space() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        assert_eq!(split(&words("deploy")).unwrap(), ("deploy", None));
        for line in ["deploy/web", "deploy web"] {
            assert_eq!(split(&words(line)).unwrap(), ("deploy", Some("web")));
        }
        for line in ["", "deploy/", "/web", "deploy/web/x", "deploy/web other", "deploy a b"] {
            assert!(split(&words(line)).is_err(), "{line}");
        }
    }
}
