//! What `why` and `who-can` share: the request in question, and the words for roles and bindings.

use keelson_auth::ResourceAccess;
use keelson_object::{Qualified, Value};

use super::cluster::Cluster;
use super::fields::{flag, text, texts};
use super::terminal::{self, Line, Style};
use super::{Asked, Stop, naming};
use crate::Error;

const RESOURCE_VERBS: &str = "* get list watch create update patch delete deletecollection bind escalate impersonate use approve sign attest";
const PATH_VERBS: &str = "* get head post put patch delete options";
/// Rules name these, and no server lists them. They are in no namespace.
const UNLISTED: [(&str, &str); 5] = [
    ("users", ""),
    ("groups", ""),
    ("uids", "authentication.k8s.io"),
    ("userextras", "authentication.k8s.io"),
    ("signers", "certificates.k8s.io"),
];
const UNLISTED_PARTS: [&str; 4] = ["", "*", "finalizers", "history"];

#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub(crate) subresource: String,
    /// Whom `why` is about.
    pub(crate) user: String,
    pub(crate) groups: Vec<String>,
}

/// As the authorizer would see it. What does not apply is empty.
#[derive(Default)]
pub(super) struct Request {
    verb: String,
    path: String,
    group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
    /// `--all-namespaces` was given, for a resource that is in namespaces.
    pub(super) spans_namespaces: bool,
}

impl Request {
    pub(super) async fn read(cluster: &Cluster, asked: &Asked) -> Result<Self, Stop> {
        let (verb, subresource) =
            (asked.operands.first().cloned().unwrap_or_default(), &asked.access.subresource);
        let (request, usual_verbs) = match asked.operands.get(1..).unwrap_or_default() {
            [] => {
                return Err(
                    Error::new("a verb and a resource are needed", "give them as in `get pods`").into()
                );
            }
            [path] if path.starts_with('/') && !subresource.is_empty() => {
                return Err(Error::new("a path has no subresource", "leave out --subresource").into());
            }
            [path] if path.starts_with('/') => {
                (Self { verb, path: path.clone(), ..Self::default() }, PATH_VERBS)
            }
            operands => (Self::of_resource(cluster, asked, verb, operands).await?, RESOURCE_VERBS),
        };
        if !usual_verbs.split(' ').any(|usual| usual == request.verb) {
            terminal::note(format_args!("Warning: {:?} is not one of the usual verbs.", request.verb));
        }
        Ok(request)
    }

    async fn of_resource(
        cluster: &Cluster,
        asked: &Asked,
        verb: String,
        operands: &[String],
    ) -> Result<Self, Stop> {
        let (kind, name) = naming::split(operands)?;
        let (plural, group) = kind.split_once('.').unwrap_or((kind, ""));
        let unlisted = UNLISTED.iter().find(|(name, own)| *name == plural && ["", own].contains(&group));
        let (name, subresource) = (name.unwrap_or_default(), asked.access.subresource.as_str());
        let (resource, group, is_namespaced) = match (naming::served(cluster, kind).await?, unlisted) {
            // As a rule spells it. Taken for a name, it would get a role for something else.
            (Some(served), _)
                if operands.len() == 1
                    && (name == "history" || served.subresources.iter().any(|it| it == name)) =>
            {
                let remedy =
                    format_args!("give `{kind} --subresource {name}`, or `{kind} {name}` for an object");
                return Err(Error::new(format_args!("{name} is a subresource"), remedy).into());
            }
            (Some(served), _) => {
                let mut known = served.subresources.iter().map(String::as_str).chain(UNLISTED_PARTS);
                if !known.any(|part| part == subresource) {
                    terminal::note(format_args!(
                        "Warning: the server lists no subresource {subresource:?} of {kind}."
                    ));
                }
                (served.plural, served.group, served.is_namespaced)
            }
            (None, Some((_, group))) => (plural.into(), (*group).into(), false),
            (None, None) => {
                if plural != "*" {
                    terminal::note(format_args!("Warning: the server has no resource type {kind:?}."));
                }
                (plural.into(), group.into(), true)
            }
        };
        // A ClusterRole is bound in the namespace of the RoleBinding.
        let is_namespaced = is_namespaced || (verb == "bind" && asked.namespace.is_some());
        let namespace = if is_namespaced && !asked.all_namespaces { cluster.namespace() } else { "" };
        let object = ResourceAccess::of_object(&group, &resource, namespace, name);
        let sent = ResourceAccess { subresource, ..object }.as_sent_with(&verb);
        if sent.name != name {
            terminal::note(format_args!("{name:?} is left out: no authorizer sees a name in a {verb}."));
        }
        Ok(Self {
            namespace: sent.namespace.into(),
            name: sent.name.into(),
            subresource: subresource.into(),
            spans_namespaces: is_namespaced && asked.all_namespaces,
            path: String::new(),
            verb,
            group,
            resource,
        })
    }

    pub(super) fn query(&self) -> Vec<(&str, &str)> {
        let Self { verb, path, group, resource, subresource, namespace, name, .. } = self;
        let keys = ["verb", "path", "group", "resource", "subresource", "namespace", "name"];
        let values = [verb, path, group, resource, subresource, namespace, name];
        keys.into_iter().zip(values.map(String::as_str)).collect()
    }
}

/// Such as `get pods/log "web" in the namespace shop`.
impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}{}", self.verb, self.path, Qualified::new(&self.group, &self.resource))?;
        if !self.subresource.is_empty() {
            write!(f, "/{}", self.subresource)?;
        }
        if !self.name.is_empty() {
            write!(f, " {:?}", self.name)?;
        }
        match self.namespace.as_str() {
            "" if self.spans_namespaces => write!(f, " in all namespaces"),
            "" => Ok(()),
            namespace => write!(f, " in the namespace {namespace}"),
        }
    }
}

/// A grant's `subject`, `binding` or `role`, such as `RoleBinding shop/readers`.
pub(super) fn named(grant: &Value, part: &str) -> String {
    let [kind, namespace, name] =
        ["kind", "namespace", "name"].map(|field| text(grant, &format!("{part}.{field}")));
    if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") }
}

/// What an answer may lack.
pub(super) fn caveats(answer: &Value) -> Vec<Line> {
    let unasked = texts(answer, "unasked");
    let caveat = |name: &&str| match *name {
        "Node" => "The Node authorizer may also allow it to a kubelet.".into(),
        "AlwaysAllow" => "The authorizer AlwaysAllow allows it to everyone.".into(),
        _ if name.starts_with("Webhook") => {
            format!("The authorizer {name} was not asked. It may allow or deny it.")
        }
        _ => format!("The authorizer {name} was not asked. It may allow more."),
    };
    let mut caveats: Vec<String> = unasked.iter().map(caveat).collect();
    if !flag(answer, "complete") {
        caveats.push("Only the roles and bindings that you may read are shown.".into());
    }
    if flag(answer, "truncated") {
        caveats.push("There are more grants than are shown.".into());
    }
    caveats.into_iter().map(|caveat| Line::new(Style::Dim, caveat)).collect()
}
