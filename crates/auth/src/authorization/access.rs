//! The question put to an authorizer, and the refusal that answers it.

use std::fmt::Write;

use keelson_object::{Qualified, Status};
use keelson_registry::UserInfo;

#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub user: &'a UserInfo,
    /// An API verb such as `list` for a resource, and the HTTP method in lower case for a path.
    pub verb: &'a str,
    pub target: Target<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Resource(ResourceAccess<'a>),
    Path(&'a str),
}

/// What does not apply is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResourceAccess<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    /// For a Namespace object, its own name.
    pub namespace: &'a str,
    /// For a list or watch, the `metadata.name` that its field selector requires.
    pub name: &'a str,
    /// The `fieldSelector` parameter of a list, watch or deletecollection, not parsed.
    pub field_selector: &'a str,
    /// Likewise its `labelSelector`.
    pub label_selector: &'a str,
}

impl<'a> ResourceAccess<'a> {
    /// One object, in any version. A Namespace counts as being inside itself.
    pub fn of_object(group: &'a str, resource: &'a str, namespace: &'a str, name: &'a str) -> Self {
        let namespace = if group.is_empty() && resource == "namespaces" { name } else { namespace };
        Self { group, version: "*", resource, namespace, name, ..Self::default() }
    }

    /// The name of a new object is in the body, which no authorizer sees.
    pub fn as_sent_with(self, verb: &str) -> Self {
        let is_nameless = matches!(verb, "create" | "deletecollection") && self.subresource.is_empty();
        match (is_nameless, self.group, self.resource) {
            (false, ..) => self,
            (true, "", "namespaces") => Self { namespace: "", name: "", ..self },
            (true, ..) => Self { name: "", ..self },
        }
    }

    /// As a rule names it: `pods`, or `pods/log`.
    pub fn with_subresource(&self) -> String {
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        [self.resource, slash, self.subresource].concat()
    }
}

impl<'a> Access<'a> {
    pub fn resource(user: &'a UserInfo, verb: &'a str, resource: ResourceAccess<'a>) -> Self {
        Self { user, verb, target: Target::Resource(resource) }
    }

    /// The namespace whose RoleBindings count.
    pub fn namespace(&self) -> &'a str {
        match self.target {
            Target::Resource(resource) => resource.namespace,
            Target::Path(_) => "",
        }
    }

    pub(super) fn forbidden(&self, reason: &str) -> Status {
        let mut text = format!("User {:?} cannot {} ", self.user.name, self.verb);
        let about = match self.target {
            Target::Path(path) => {
                _ = write!(text, "path {path:?}");
                ResourceAccess::default()
            }
            Target::Resource(target) => {
                let resource = target.with_subresource();
                _ = write!(text, "resource {resource:?} in API group {:?} ", target.group);
                _ = match target.namespace {
                    "" => write!(text, "at the cluster scope"),
                    namespace => write!(text, "in the namespace {namespace:?}"),
                };
                target
            }
        };
        // The text repeats the URL, and a browser may show it.
        let mut text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        if !reason.is_empty() {
            text.extend([": ", reason]);
        }
        Status::forbidden(Qualified::new(about.group, about.resource), about.name, text)
    }
}
