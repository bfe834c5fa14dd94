//! ABAC: a file with one policy on each line, in JSON.

use std::path::Path;

use keelson_config::{ConfigError, Files, Setting};
use keelson_object::{Str, json};
use keelson_registry::UserInfo;

use super::rbac::{Resolution, Rule};
use super::{Access, Target};
use crate::identity::AUTHENTICATED;

pub(super) const FLAG: &str = "authorization-policy-file";
const API: &str = "abac.authorization.kubernetes.io";
const READING: [&str; 3] = ["get", "list", "watch"];

pub(super) struct Abac(Vec<Policy>);

struct Policy {
    user: Str,
    group: Str,
    is_read_only: bool,
    api_group: Str,
    resource: Str,
    namespace: Str,
    path: Str,
}

impl Abac {
    pub(super) fn load(files: &mut Files, path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&files.read(FLAG, path)?).map_err(|why| ConfigError::in_file(FLAG, path, why))
    }

    fn parse(file: &[u8]) -> Result<Self, String> {
        let lines = (1..).zip(file.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
        let policies =
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#")).map(|(number, line)| {
                let policy = json::parse(line).map_err(|error| error.to_string());
                let policy = policy.and_then(|policy| Policy::read(number, &Setting::root(FLAG, &policy)));
                policy.map_err(|why| format!("line {number}: {why}"))
            });
        policies.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn allows(&self, access: &Access<'_>) -> bool {
        self.0.iter().any(|policy| policy.is_about(access.user) && policy.allows(access))
    }

    pub(super) fn resolve(&self, user: &UserInfo, namespace: &str, all: &mut Resolution) {
        let held =
            self.0.iter().filter(|policy| policy.is_about(user) && covers(&policy.namespace, namespace));
        let unless_empty =
            |text: &Str| Some(text.clone()).into_iter().filter(|text| !text.is_empty()).collect();
        let rule = |policy: &Policy| Rule {
            verbs: if policy.is_read_only { READING.map(Str::from).into() } else { ["*".into()].into() },
            groups: [policy.api_group.clone()].into(),
            resources: unless_empty(&policy.resource),
            paths: unless_empty(&policy.path),
            ..Rule::default()
        };
        all.roles.push(held.map(rule).collect());
    }
}

impl Policy {
    fn read(number: usize, line: &Setting<'_>) -> Result<Self, String> {
        const FIELDS: [&str; 7] =
            ["user", "group", "readonly", "apiGroup", "resource", "namespace", "nonResourcePath"];
        let version = line.member("apiVersion").text()?;
        let is_current = version == format!("{API}/v1beta1") && line.member("kind").text()? == "Policy";
        let is_old = version.is_empty() || version == format!("{API}/v0");
        // Read in the old format, a policy whose header is wrong would allow everyone everything.
        if !is_current && (!is_old || line.member("spec").is_set() || !line.is_set()) {
            return Err(line.error(format_args!("must have apiVersion {API}/v1beta1 and kind Policy")));
        }
        let spec = if is_current { line.member("spec") } else { line.clone() };
        for (name, field) in spec.entries()? {
            if !FIELDS.contains(&name) && !["apiVersion", "kind"].contains(&name) {
                tracing::warn!("--{FLAG}: line {number}: {:?} is an unknown field", field.path().as_str());
            }
        }
        let text = |name| spec.member(name).text().map(Str::from);
        let mut policy = Self {
            user: text("user")?,
            group: text("group")?,
            is_read_only: spec.member("readonly").flag()?,
            api_group: text("apiGroup")?,
            resource: text("resource")?,
            namespace: text("namespace")?,
            path: text("nonResourcePath")?,
        };
        if !is_current {
            policy.widen_old_format();
        }
        if policy.user == "*" || policy.group == "*" {
            (policy.user, policy.group) = ("".into(), AUTHENTICATED.into());
        }
        Ok(policy)
    }

    /// In the format without a version, what is not said is not restricted.
    fn widen_old_format(&mut self) {
        self.path = if self.namespace.is_empty() && self.resource.is_empty() { "*" } else { "" }.into();
        self.api_group = "*".into();
        let subject = self.user.is_empty().then_some(&mut self.group);
        for field in [&mut self.namespace, &mut self.resource].into_iter().chain(subject) {
            if field.is_empty() {
                *field = "*".into();
            }
        }
    }

    fn is_about(&self, user: &UserInfo) -> bool {
        match (self.user.as_str(), self.group.as_str()) {
            ("", "") => false,
            (name, group) => {
                (name.is_empty() || name == user.name) && (group.is_empty() || user.in_group(group))
            }
        }
    }

    fn allows(&self, access: &Access<'_>) -> bool {
        (!self.is_read_only || READING.contains(&access.verb))
            && match access.target {
                Target::Path(path) if self.path.ends_with('*') => {
                    path.starts_with(self.path.trim_end_matches('*'))
                }
                Target::Path(path) => path == self.path,
                Target::Resource(target) => {
                    covers(&self.namespace, target.namespace)
                        && covers(&self.resource, target.resource)
                        && covers(&self.api_group, target.group)
                }
            }
    }
}

fn covers(pattern: &str, text: &str) -> bool {
    pattern == "*" || pattern == text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ResourceAccess;

    const HEADER: &str = r#""apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy""#;

    #[test]
    fn a_policy_allows_what_it_names() {
        let current = |spec: &str| format!("{{{HEADER}, \"spec\": {{{spec}}}}}");
        let reader = current(r#""user": "ann", "namespace": "a", "resource": "pods", "readonly": true"#);
        let paths = current(r#""user": "*", "nonResourcePath": "/logs/*""#);
        let old = r#"{"user": "ann", "resource": "pods"}"#.to_owned();
        for (policy, question, expected) in [
            (&reader, "ann list a pods", true),
            (&reader, "ann delete a pods", false),
            (&reader, "ann list b pods", false),
            (&reader, "bob list a pods", false),
            (&reader, "ann get / ", false),
            (&paths, "bob post /logs/a ", true),
            (&paths, "bob get /logs ", false),
            (&paths, "anonymous get /logs/a ", false),
            (&current(r#""nonResourcePath": "*""#), "ann get / ", false),
            (&current(r#""user": "ann", "group": "ops", "nonResourcePath": "*""#), "ann get / ", false),
            (&old, "ann delete b pods", true),
            (&old, "bob delete b pods", false),
            (&old, "ann get / ", false),
            (&r#"{"readonly": true}"#.into(), "bob get / ", true),
        ] {
            let abac = Abac::parse(format!("# A comment\r\n\r\n {policy}\r\n").as_bytes()).unwrap();
            let [name, verb, namespace, resource] = question.split(' ').collect::<Vec<_>>()[..] else {
                panic!()
            };
            let groups = Vec::from_iter((name != "anonymous").then(|| AUTHENTICATED.into()));
            let user = UserInfo { name: name.into(), groups, ..UserInfo::default() };
            let target = match resource {
                "" => Target::Path(namespace),
                _ => Target::Resource(ResourceAccess { namespace, resource, ..ResourceAccess::default() }),
            };
            assert_eq!(abac.allows(&Access { user: &user, verb, target }), expected, "{policy} {question}");
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        for line in [r#"{"spec": {"user": "ann"}}"#, r#"{"user": 1}"#, "{", "null", "[]"] {
            let error = Abac::parse(format!("\n{line}").as_bytes()).err().unwrap();
            assert!(error.starts_with("line 2: "), "{error}");
        }
    }
}
