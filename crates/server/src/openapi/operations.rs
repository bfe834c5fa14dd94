//! The operations that are served, described apart from any version of OpenAPI.

use keelson_kinds::{Resource, Role, Subresource, Verb};
use keelson_object::{Schema, Str};
use keelson_types::core::v1::POD_LOG_OPTIONS;
use keelson_types::meta::v1 as meta;
use keelson_types::schema_of;

use super::custom;
use super::parameters::{self, PRETTY, Parameter};
use crate::discovery::groups::{Group, Version, split_api_version};

#[derive(Clone, Default, Hash)]
pub(super) struct Operation {
    pub(super) path: String,
    pub(super) method: &'static str,
    /// Generated clients name their methods after it.
    pub(super) id: String,
    pub(super) tag: String,
    pub(super) description: String,
    pub(super) subject: Option<Subject>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) consumes: &'static [&'static str],
    pub(super) produces: &'static [&'static str],
    pub(super) body: Option<Body>,
    /// The status codes of success.
    pub(super) codes: &'static [u16],
    /// The name of the answer's definition. `None` for plain text.
    pub(super) answer: Option<Str>,
}

/// What an operation does, and to which kind. Clients find a kind's operations by this.
#[derive(Clone, Hash)]
pub(super) struct Subject {
    pub(super) action: &'static str,
    pub(super) api_version: Str,
    pub(super) kind: Str,
}

#[derive(Clone, Hash)]
pub(super) struct Body {
    pub(super) definition: Str,
    pub(super) required: bool,
}

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const ANY: &[&str] = &["*/*"];
const OBJECTS: &[&str] = &[JSON, YAML, PROTOBUF];
const LOGS: &[&str] = &["text/plain", JSON, YAML, PROTOBUF];
const STREAMS: &[&str] = &[
    JSON,
    YAML,
    PROTOBUF,
    "application/json;stream=watch",
    "application/vnd.kubernetes.protobuf;stream=watch",
];
const PATCHES: &[&str] = &[
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
    "application/apply-patch+yaml",
];
const CUSTOM_PATCHES: &[&str] =
    &["application/json-patch+json", "application/merge-patch+json", "application/apply-patch+yaml"];

/// The operations at the paths that belong to no group.
pub(super) fn fixed() -> Vec<Operation> {
    let bare = |path, tag: &str, id: &str, what, produces| Operation {
        consumes: &[],
        produces,
        answer: None,
        ..document(path, tag, id, what, &meta::STATUS)
    };
    let issuer = "/.well-known/openid-configuration";
    vec![
        document("/apis", "apis", "getAPIVersions", "the API groups", &meta::API_GROUP_LIST),
        bare(
            issuer,
            "WellKnown",
            "getServiceAccountIssuerOpenIDConfiguration",
            "the token issuer's metadata",
            &[JSON],
        ),
        bare(
            "/openid/v1/jwks",
            "openid",
            "getServiceAccountIssuerOpenIDKeyset",
            "the keys that verify tokens",
            &["application/jwk-set+json"],
        ),
        Operation {
            consumes: &[JSON],
            answer: Some(Str::new_static("io.k8s.apimachinery.pkg.version.Info")),
            ..bare("/version", "version", "getCodeVersion", "the server's version", &[JSON])
        },
    ]
}

pub(super) fn of_group(group: &Group) -> Operation {
    let tag = group_tag(&group.name);
    let (suffix, answer) = if group.name.is_empty() {
        ("APIVersions", &meta::API_VERSIONS)
    } else {
        ("APIGroup", &meta::API_GROUP)
    };
    document(
        &group.path(),
        &tag,
        &format!("get{}{suffix}", capitalized(&tag)),
        "the group's versions",
        answer,
    )
}

pub(super) fn of_version(version: &Version) -> Vec<Operation> {
    let group = split_api_version(&version.api_version).0;
    let group_tag = group_tag(group);
    let root = Root {
        path: format!("/{}/{}", if group.is_empty() { "api" } else { "apis" }, version.api_version),
        tag: format!("{group_tag}_{}", version.name),
        id: capitalized(&group_tag) + &capitalized(&version.name),
    };
    let id = format!("get{}APIResources", root.id);
    let discovery = document(&root.path, &root.tag, &id, "the resources", &meta::API_RESOURCE_LIST);
    let mut operations = if version.is_custom() { Vec::new() } else { vec![discovery] };
    for resource in &version.resources {
        let main = Endpoint { root: &root, resource, subresource: None, in_namespace: resource.namespaced };
        operations.extend(resource.verbs.iter().flat_map(|verb| main.operations(*verb)));
        for subresource in &resource.subresources {
            let endpoint = Endpoint { subresource: Some(subresource), ..main };
            operations.extend(subresource.verbs.iter().flat_map(|verb| endpoint.operations(*verb)));
        }
    }
    operations
}

/// A GET that describes the server, and no object.
fn document(path: &str, tag: &str, id: &str, what: &str, answer: &Schema) -> Operation {
    Operation {
        path: format!("{path}/"),
        method: "get",
        id: id.to_owned(),
        tag: tag.to_owned(),
        description: format!("Get {what}."),
        consumes: OBJECTS,
        produces: OBJECTS,
        codes: &[200],
        answer: Some(definition(answer)),
        ..Operation::default()
    }
}

/// What the operations of one group and version share.
struct Root {
    path: String,
    tag: String,
    id: String,
}

/// A resource or a subresource.
#[derive(Clone, Copy)]
struct Endpoint<'a> {
    root: &'a Root,
    resource: &'a Resource,
    subresource: Option<&'a Subresource>,
    in_namespace: bool,
}

/// What a path names.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Object,
    Collection,
}

impl Endpoint<'_> {
    fn operations(self, verb: Verb) -> Vec<Operation> {
        if verb == Verb::Watch && self.resource.custom().is_some() {
            return Vec::new();
        }
        let mut operations = match self.subresource {
            Some(connection) if connection.role == Role::Connection => self.connections(connection, verb),
            _ => vec![self.usual(verb)],
        };
        if matches!(verb, Verb::List | Verb::Watch) && self.in_namespace {
            let mut everywhere = Self { in_namespace: false, ..self }.usual(verb);
            everywhere.id += "ForAllNamespaces";
            operations.push(everywhere);
        }
        if verb == Verb::Watch {
            operations.push(self.watch("watch", Extent::Object));
        }
        if self.resource.custom().is_some() {
            operations.iter_mut().for_each(|operation| self.customize(verb, operation));
        }
        operations
    }

    /// Where stock describes a custom resource's operation otherwise than a built-in one's.
    fn customize(self, verb: Verb, operation: &mut Operation) {
        let Resource { api_version, kind, .. } = self.resource;
        if let Some(subject) = &mut operation.subject {
            (subject.api_version, subject.kind) = (api_version.clone(), kind.clone());
        }
        (operation.consumes, operation.produces) = (&[JSON, YAML], &[JSON, YAML]);
        let options = |options| parameters::in_query(options).chain([PRETTY]).collect();
        match verb {
            Verb::Get => operation.parameters = options(&meta::GET_OPTIONS),
            Verb::DeleteCollection => {
                (operation.parameters, operation.body) = (options(&meta::LIST_OPTIONS), None)
            }
            Verb::Patch => (operation.consumes, operation.codes) = (CUSTOM_PATCHES, &[200]),
            Verb::List => {
                operation.answer =
                    self.resource.custom().map(|it| custom::name(self.resource, &it.list_kind));
            }
            _ => {}
        }
    }

    fn usual(self, verb: Verb) -> Operation {
        let is_custom = self.resource.custom().is_some();
        let object = match self.subresource {
            Some(subresource) if subresource.role != Role::Part => definition(&subresource.schema),
            _ if is_custom => custom::name(self.resource, &self.resource.kind),
            _ => definition(&self.resource.schema),
        };
        let base = |method, action, name, extent, options: &[&'static Schema]| Operation {
            answer: Some(object.clone()),
            ..self.operation(method, action, name, extent, options)
        };
        let sent = Some(Body { definition: object.clone(), required: true });
        let delete_options = Some(Body { definition: definition(&meta::DELETE_OPTIONS), required: false });
        match verb {
            Verb::Get => base("get", "get", "read", Extent::Object, &[]),
            Verb::Watch => self.watch("watchlist", Extent::Collection),
            Verb::List => Operation {
                produces: STREAMS,
                answer: Some(format!("{object}List").into()),
                ..base("get", "list", "list", Extent::Collection, &[&meta::LIST_OPTIONS])
            },
            Verb::Create => Operation {
                body: sent,
                codes: &[200, 201, 202],
                ..base("post", "post", "create", Extent::Collection, &[&meta::CREATE_OPTIONS])
            },
            Verb::Update => Operation {
                body: sent,
                codes: &[200, 201],
                ..base("put", "put", "replace", Extent::Object, &[&meta::UPDATE_OPTIONS])
            },
            Verb::Patch => Operation {
                consumes: PATCHES,
                body: Some(Body { definition: definition(&meta::PATCH), required: true }),
                codes: &[200, 201],
                ..base("patch", "patch", "patch", Extent::Object, &[&meta::PATCH_OPTIONS])
            },
            Verb::Delete => {
                // A Namespace is returned too, but clients were generated from documents that say otherwise.
                let is_namespace = self.resource.group.is_empty() && self.resource.plural == "namespaces";
                let returns_object =
                    !is_custom && self.resource.rules.behaviour().returns_deleted_object && !is_namespace;
                Operation {
                    body: delete_options,
                    codes: &[200, 202],
                    answer: Some(if returns_object { object.clone() } else { definition(&meta::STATUS) }),
                    ..base("delete", "delete", "delete", Extent::Object, &[&meta::DELETE_OPTIONS])
                }
            }
            Verb::DeleteCollection => {
                let options = [&meta::DELETE_OPTIONS, &meta::LIST_OPTIONS];
                let mut operation =
                    base("delete", "deletecollection", "delete", Extent::Collection, &options);
                operation
                    .parameters
                    .retain(|parameter| !matches!(parameter.name, "watch" | "allowWatchBookmarks"));
                let id = self.id("delete", "Collection");
                Operation { id, body: delete_options, answer: Some(definition(&meta::STATUS)), ..operation }
            }
        }
    }

    /// The older way to watch, under `/watch/`.
    fn watch(self, action: &'static str, extent: Extent) -> Operation {
        Operation {
            path: self.path("/watch", extent),
            id: self.id("watch", "") + if extent == Extent::Collection { "List" } else { "" },
            description: format!("Watch {}. Deprecated: list with the watch parameter.", self.noun(extent)),
            produces: STREAMS,
            answer: Some(definition(&meta::WATCH_EVENT)),
            ..self.operation("get", action, "watch", extent, &[&meta::LIST_OPTIONS])
        }
    }

    fn connections(self, connection: &Subresource, verb: Verb) -> Vec<Operation> {
        if connection.name == "log" {
            let read = self.operation("get", "get", "read", Extent::Object, &[&POD_LOG_OPTIONS]);
            return vec![Operation { produces: LOGS, ..read }];
        }
        let is_proxy = connection.name == "proxy";
        let methods: &[_] = match verb {
            Verb::Get if is_proxy => &["get", "head", "options"],
            Verb::Get => &["get"],
            Verb::Create => &["post"],
            Verb::Update => &["put"],
            Verb::Patch => &["patch"],
            Verb::Delete => &["delete"],
            Verb::DeleteCollection | Verb::List | Verb::Watch => &[],
        };
        let options = schema_of(&connection.api_version, &connection.kind);
        let mut operations = Vec::new();
        for method in methods {
            let mut operation = Operation {
                id: self.id("connect", &capitalized(method)),
                description: format!("Connect to {}.", self.noun(Extent::Object)),
                produces: ANY,
                ..self.operation(method, "connect", "connect", Extent::Object, options.as_slice())
            };
            operation.parameters.retain(|parameter| *parameter != PRETTY);
            if is_proxy {
                let (path, id) =
                    (format!("{}/{{path}}", operation.path), format!("{}WithPath", operation.id));
                operations.push(Operation { path, id, ..operation.clone() });
            }
            operations.push(operation);
        }
        operations
    }

    /// An operation that takes no body, and answers 200 with text.
    fn operation(
        self,
        method: &'static str,
        action: &'static str,
        name: &str,
        extent: Extent,
        options: &[&'static Schema],
    ) -> Operation {
        let (api_version, kind) = match self.subresource {
            Some(subresource) => (&subresource.api_version, &subresource.kind),
            None => (&self.resource.api_version, &self.resource.kind),
        };
        Operation {
            path: self.path("", extent),
            method,
            id: self.id(name, ""),
            tag: self.root.tag.clone(),
            description: format!("{} {}.", capitalized(name), self.noun(extent)),
            subject: Some(Subject { action, api_version: api_version.clone(), kind: kind.clone() }),
            parameters: options
                .iter()
                .flat_map(|options| parameters::in_query(options))
                .chain([PRETTY])
                .collect(),
            consumes: ANY,
            produces: OBJECTS,
            body: None,
            codes: &[200],
            answer: None,
        }
    }

    fn path(self, prefix: &str, extent: Extent) -> String {
        let namespace = if self.in_namespace { "/namespaces/{namespace}" } else { "" };
        let collection = format!("{}{prefix}{namespace}/{}", self.root.path, self.resource.plural);
        match (self.subresource, extent) {
            (Some(subresource), _) => format!("{collection}/{{name}}/{}", subresource.name),
            (None, Extent::Object) => collection + "/{name}",
            (None, Extent::Collection) => collection,
        }
    }

    fn id(self, name: &str, variant: &str) -> String {
        let scope = if self.in_namespace { "Namespaced" } else { "" };
        let subresource =
            self.subresource.map_or_else(String::new, |subresource| capitalized(subresource.name));
        format!("{name}{}{variant}{scope}{}{subresource}", self.root.id, self.resource.kind)
    }

    fn noun(self, extent: Extent) -> String {
        let kind = &self.resource.kind;
        match (self.subresource, extent) {
            (Some(subresource), _) => format!("the {} subresource of one {kind}", subresource.name),
            (None, Extent::Object) => format!("one {kind}"),
            (None, Extent::Collection) => format!("{kind} objects"),
        }
    }
}

fn definition(schema: &Schema) -> Str {
    Str::new_static(schema.as_struct().map_or("", |fields| fields.name))
}

/// `rbac.authorization.k8s.io` is `rbacAuthorization`.
fn group_tag(group: &str) -> String {
    let name = if group.is_empty() { "core" } else { group.trim_end_matches(".k8s.io") };
    let mut words = name.split(['.', '-']);
    words.next().map(str::to_owned).into_iter().chain(words.map(capitalized)).collect()
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
