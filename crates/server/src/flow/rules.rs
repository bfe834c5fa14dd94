//! Whether a request is one of those that a FlowSchema describes.

use http::Method;
use keelson_kinds::Verb;
use keelson_object::Str;
use keelson_registry::UserInfo;
use keelson_types::flowcontrol::v1 as api;

use crate::target::Target;

pub(super) struct Rule {
    subjects: Vec<Subject>,
    resources: Vec<Resources>,
    paths: Vec<Paths>,
}

enum Subject {
    User(Str),
    UserPrefix(Str),
    Group(Str),
}

struct Resources {
    verbs: Names,
    groups: Names,
    resources: Names,
    namespaces: Names,
    cluster_scope: bool,
}

struct Paths {
    verbs: Names,
    urls: Names,
}

/// `None` stands for `*`.
struct Names(Option<Vec<Str>>);

impl Rule {
    pub(super) fn new(rule: api::PolicyRulesWithSubjects<'_>) -> Self {
        let resources = rule.resource_rules().iter().map(|rule| Resources {
            verbs: rule.verbs().strings().collect(),
            groups: rule.api_groups().strings().collect(),
            resources: rule.resources().strings().collect(),
            namespaces: rule.namespaces().strings().collect(),
            cluster_scope: rule.cluster_scope().get(),
        });
        let paths = rule.non_resource_rules().iter().map(|rule| Paths {
            verbs: rule.verbs().strings().collect(),
            urls: rule.non_resource_urls().strings().collect(),
        });
        let subjects = rule.subjects().iter().map(Subject::new).collect();
        Self { subjects, resources: resources.collect(), paths: paths.collect() }
    }

    pub(super) fn matches(
        &self,
        user: &UserInfo,
        method: &Method,
        path: &str,
        target: Option<&Target<'_>>,
    ) -> bool {
        self.subjects.iter().any(|subject| subject.matches(user))
            && match target {
                Some(target) => self.resources.iter().any(|rule| rule.matches(target)),
                None => self.paths.iter().any(|rule| rule.matches(method, path)),
            }
    }
}

impl Subject {
    fn new(subject: api::Subject<'_>) -> Self {
        let account = subject.service_account();
        let accounts = || keelson_auth::account_username(account.namespace().get(), "");
        match (subject.kind().get(), subject.user().name().get(), subject.group().name().get()) {
            ("User", "*", _) | ("Group", _, "*") => Self::UserPrefix(Str::default()),
            ("User", name, _) => Self::User(name.into()),
            ("Group", _, name) => Self::Group(name.into()),
            _ if account.name() == "*" => Self::UserPrefix(accounts()),
            _ => Self::User([accounts().as_str(), account.name().get()].concat().into()),
        }
    }

    fn matches(&self, user: &UserInfo) -> bool {
        match self {
            Self::User(name) => user.name == *name,
            Self::UserPrefix(prefix) => user.name.starts_with(prefix.as_str()),
            Self::Group(name) => user.in_group(name),
        }
    }
}

impl Resources {
    fn matches(&self, target: &Target<'_>) -> bool {
        let is_resource =
            |name: &str| name.split_once('/').unwrap_or((name, "")) == (target.resource, target.subresource);
        self.verbs.any(|verb| Some(verb) == target.verb.map(Verb::as_str))
            && self.groups.any(|group| group == target.group)
            && self.resources.any(is_resource)
            && match target.namespace {
                "" => self.cluster_scope,
                namespace => self.namespaces.any(|name| name == namespace),
            }
    }
}

impl Paths {
    /// A URL covers all that is under it, with or without `/*`.
    fn matches(&self, method: &Method, path: &str) -> bool {
        let covers = |url: &str| {
            let parent = url.trim_end_matches('*').trim_end_matches('/');
            url == path || path.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'))
        };
        self.verbs.any(|verb| verb.eq_ignore_ascii_case(method.as_str())) && self.urls.any(covers)
    }
}

impl Names {
    fn any(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.0.as_ref().is_none_or(|names| names.iter().any(|name| is_it(name)))
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self(names.into_iter().map(|name| (name != "*").then(|| name.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;
    use keelson_types::view::View;

    use super::*;
    use crate::query::Query;

    #[test]
    fn subjects_resources_and_paths() {
        let rule = value!({
            "subjects": [
                {"kind": "ServiceAccount", "serviceAccount": {"namespace": "a", "name": "*"}},
                {"kind": "ServiceAccount", "serviceAccount": {"namespace": "b", "name": "one"}},
                {"kind": "User", "user": {"name": "ann"}},
            ],
            "resourceRules": [{"verbs": ["get", "list"], "apiGroups": [""], "resources": ["pods", "nodes/status"], "namespaces": ["*"]}],
            "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/livez", "/openapi/*"]}],
        });
        let rule = Rule::new(api::PolicyRulesWithSubjects::new(&rule));
        for (name, path, expected) in [
            ("ann", "/api/v1/namespaces/n/pods", true),
            ("ann", "/api/v1/pods", false),
            ("ann", "/api/v1/namespaces/n/pods/p/status", false),
            ("ann", "/api/v1/namespaces/n/nodes/p/status", true),
            ("ann", "/apis/x/v1/namespaces/n/pods", false),
            ("ann", "/livez/ping", true),
            ("ann", "/livezz", false),
            ("ann", "/openapi", false),
            ("ann", "/openapi/v2", true),
            ("anne", "/livez", false),
            ("system:serviceaccount:a:any", "/livez", true),
            ("system:serviceaccount:ab:any", "/livez", false),
            ("system:serviceaccount:b:one", "/livez", true),
            ("system:serviceaccount:b:one2", "/livez", false),
        ] {
            let user = UserInfo { name: name.into(), ..UserInfo::default() };
            let target = Target::parse(&Method::GET, path, &Query::default());
            assert_eq!(rule.matches(&user, &Method::GET, path, target.as_ref()), expected, "{name} {path}");
        }
    }
}
