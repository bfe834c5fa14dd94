//! The audit policy: the first rule that matches a request says how much of it is kept.

use std::path::Path;

use keelson_config::{ConfigError, Files, Setting};
use keelson_object::{Str, names};
use keelson_registry::UserInfo;

use crate::target::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    None,
    Metadata,
    Request,
    RequestResponse,
}

const LEVELS: [(&str, Level); 4] = [
    ("None", Level::None),
    ("Metadata", Level::Metadata),
    ("Request", Level::Request),
    ("RequestResponse", Level::RequestResponse),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    RequestReceived,
    /// Of a long-running request, and of one whose credentials are refused.
    ResponseStarted,
    ResponseComplete,
    Panic,
}

const STAGES: [(&str, Stage); 4] = [
    ("RequestReceived", Stage::RequestReceived),
    ("ResponseStarted", Stage::ResponseStarted),
    ("ResponseComplete", Stage::ResponseComplete),
    ("Panic", Stage::Panic),
];

impl Level {
    pub(super) fn name(self) -> &'static str {
        LEVELS[self as usize].0
    }
}

impl Stage {
    pub(super) fn name(self) -> &'static str {
        STAGES[self as usize].0
    }
}

pub(super) struct Policy(Vec<Rule>);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Treatment {
    pub(super) level: Level,
    pub(super) omits_managed_fields: bool,
    omitted_stages: [bool; STAGES.len()],
}

pub(super) struct Question<'a> {
    /// `None` if the credentials were refused.
    pub(super) user: Option<&'a UserInfo>,
    pub(super) verb: &'a str,
    pub(super) path: &'a str,
    pub(super) target: Option<&'a Target<'a>>,
    /// The target's, or the one that its field selector requires.
    pub(super) name: &'a str,
}

/// An empty list allows anything.
struct Rule {
    users: Vec<Str>,
    groups: Vec<Str>,
    verbs: Vec<Str>,
    namespaces: Vec<Str>,
    resources: Vec<Resources>,
    paths: Vec<Str>,
    treatment: Treatment,
}

struct Resources {
    group: Str,
    patterns: Vec<Str>,
    names: Vec<Str>,
}

impl Policy {
    pub(super) fn load(path: &Path) -> Result<Self, ConfigError> {
        Files::default().document("audit-policy-file", path, Self::read)
    }

    fn read(file: Setting<'_>) -> Result<Self, String> {
        let [rules, stages, managed_fields, _] = file.lenient().document(
            &[("audit.k8s.io/v1", "Policy")],
            ["rules", "omitStages", "omitManagedFields", "metadata"],
        )?;
        let base = Treatment::default().omitting(&stages, &managed_fields)?;
        let read: Vec<_> =
            rules.items()?.iter().map(|rule| Rule::read(rule, base)).collect::<Result<_, _>>()?;
        if read.is_empty() {
            return Err(rules.error("must have at least one rule"));
        }
        Ok(Self(read))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn treatment(&self, question: &Question<'_>) -> Treatment {
        self.0.iter().find(|rule| rule.matches(question)).map(|rule| rule.treatment).unwrap_or_default()
    }
}

impl Treatment {
    /// A rule adds to the policy's omitted stages, and overrides what it says of managed fields.
    fn omitting(mut self, stages: &Setting<'_>, managed_fields: &Setting<'_>) -> Result<Self, String> {
        for stage in stages.items()? {
            self.omitted_stages[stage.one_of(&STAGES)? as usize] = true;
        }
        self.omits_managed_fields =
            managed_fields.optional(Setting::flag)?.unwrap_or(self.omits_managed_fields);
        Ok(self)
    }

    pub(super) fn omits(&self, stage: Stage) -> bool {
        self.omitted_stages[stage as usize]
    }
}

impl Rule {
    fn read(rule: &Setting<'_>, base: Treatment) -> Result<Self, String> {
        let [level, users, groups, verbs, namespaces, resources, paths, stages, managed_fields] = rule
            .members([
                "level",
                "users",
                "userGroups",
                "verbs",
                "namespaces",
                "resources",
                "nonResourceURLs",
                "omitStages",
                "omitManagedFields",
            ])?;
        for path in paths.items()? {
            let text = path.text()?;
            if text != "*" && (!text.starts_with('/') || text.strip_suffix('*').unwrap_or(text).contains('*'))
            {
                return Err(path.error("must start with a slash, and may have a * only at its end"));
            }
        }
        let read = Self {
            treatment: Treatment {
                level: level.one_of(&LEVELS)?,
                ..base.omitting(&stages, &managed_fields)?
            },
            users: users.texts()?,
            groups: groups.texts()?,
            verbs: verbs.texts()?,
            namespaces: namespaces.texts()?,
            resources: resources.items()?.iter().map(Resources::read).collect::<Result<_, _>>()?,
            paths: paths.texts()?,
        };
        if read.is_for_resources() && !read.paths.is_empty() {
            return Err(paths.error("cannot be in one rule with resources or namespaces"));
        }
        Ok(read)
    }

    fn is_for_resources(&self) -> bool {
        !self.resources.is_empty() || !self.namespaces.is_empty()
    }

    fn matches(&self, &Question { user, verb, path, target, name }: &Question<'_>) -> bool {
        let covers_path = |pattern: &Str| {
            pattern.strip_suffix('*').map_or(pattern == path, |start| path.starts_with(start))
        };
        allows(&self.verbs, |listed| listed == verb)
            && allows(&self.users, |listed| user.is_some_and(|user| user.name == *listed))
            && allows(&self.groups, |listed| user.is_some_and(|user| user.in_group(listed)))
            && match target {
                None => !self.is_for_resources() && allows(&self.paths, covers_path),
                Some(target) => {
                    self.paths.is_empty()
                        && allows(&self.namespaces, |listed| listed == target.namespace)
                        && allows(&self.resources, |listed| listed.cover(target, name))
                }
            }
    }
}

impl Resources {
    fn read(entry: &Setting<'_>) -> Result<Self, String> {
        let [group, patterns, listed] = entry.members(["group", "resources", "resourceNames"])?;
        let read = Self { group: group.text()?.into(), patterns: patterns.texts()?, names: listed.texts()? };
        if !read.group.is_empty() && names::dns1123_subdomain(&read.group).is_err() {
            return Err(group.error("must be the name of an API group, or empty for the core group"));
        }
        if read.patterns.is_empty() && !read.names.is_empty() {
            return Err(listed.error("needs at least one of resources"));
        }
        Ok(read)
    }

    /// `pods/*` covers Pods themselves too.
    fn cover(&self, target: &Target<'_>, name: &str) -> bool {
        let &Target { group, resource, subresource, .. } = target;
        let covers = |pattern: &Str| match pattern.split_once('/') {
            None => pattern == "*" || (pattern == resource && subresource.is_empty()),
            Some((main, "*")) => main == resource,
            Some((main, part)) => {
                (main == "*" || main == resource) && part == subresource && !part.is_empty()
            }
        };
        self.group == group && allows(&self.names, |listed| listed == name) && allows(&self.patterns, covers)
    }
}

fn allows<T>(list: &[T], fits: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(fits)
}

#[cfg(test)]
mod tests {
    use http::Method;
    use keelson_object::yaml;

    use super::*;
    use crate::query::Query;

    fn policy(rest: &str) -> Result<Policy, String> {
        let text = format!("{{apiVersion: audit.k8s.io/v1, kind: Policy, {rest}}}");
        Policy::read(Setting::root("audit-policy-file", &yaml::parse(text.as_bytes()).unwrap()))
    }

    fn treatment(policy: &Policy, path: &str) -> Treatment {
        let user = UserInfo { name: "ann".into(), groups: vec!["staff".into()], ..UserInfo::default() };
        let target = Target::parse(&Method::GET, path, &Query::default());
        let name = target.as_ref().map_or("", |target| target.name);
        policy.treatment(&Question { user: Some(&user), verb: "get", path, target: target.as_ref(), name })
    }

    #[test]
    fn what_a_rule_matches() {
        const PATHS: [&str; 5] = [
            "/api/v1/namespaces/n/pods/p",
            "/api/v1/namespaces/n/pods/q/log",
            "/api/v1/nodes/p",
            "/apis/apps/v1/namespaces/m/deployments/d",
            "/healthz/ping",
        ];
        for (rule, expected) in [
            ("users: [ann], userGroups: [other, staff], verbs: [get]", "xxxxx"),
            ("users: [bob]", "....."),
            ("userGroups: [ann]", "....."),
            ("verbs: [list]", "....."),
            ("namespaces: [n, m]", "xx.x."),
            ("namespaces: ['']", "..x.."),
            ("resources: [{group: apps}]", "...x."),
            ("resources: [{resources: [pods]}]", "x...."),
            ("resources: [{resources: [pods/log]}]", ".x..."),
            ("resources: [{resources: ['*/log']}]", ".x..."),
            ("resources: [{resources: ['pods/*']}]", "xx..."),
            ("resources: [{resources: ['*'], resourceNames: [p]}]", "x.x.."),
            ("nonResourceURLs: ['*']", "....x"),
            ("nonResourceURLs: ['/healthz*']", "....x"),
            ("nonResourceURLs: [/healthz]", "....."),
        ] {
            let rule = rule.replace("[n,", "['n',");
            let policy = policy(&format!("rules: [{{level: Metadata, {rule}}}]")).unwrap();
            let mark = |path| if treatment(&policy, path).level == Level::None { '.' } else { 'x' };
            assert_eq!(String::from_iter(PATHS.map(mark)), expected, "{rule}");
        }
    }

    #[test]
    fn the_first_rule_counts_and_adds_to_what_the_policy_omits() {
        let rules = "[{level: Request, omitStages: [Panic], omitManagedFields: false}, {level: None}]";
        let policy =
            policy(&format!("omitStages: [RequestReceived], omitManagedFields: true, rules: {rules}"));
        let found = treatment(&policy.unwrap(), "/");
        assert_eq!((found.level, found.omits_managed_fields), (Level::Request, false));
        assert_eq!(found.omitted_stages, [true, false, false, true]);
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (rules, start) in [
            ("", "rules must have"),
            ("{}", "rules[0].level must be one of None, Metadata"),
            ("{level: None, omitStages: [Done]}", "rules[0].omitStages[0] must be one of"),
            ("{level: None, nonResourceURLs: ['/a*b']}", "rules[0].nonResourceURLs[0] must start"),
            ("{level: None, nonResourceURLs: [/a], namespaces: [b]}", "rules[0].nonResourceURLs cannot"),
            ("{level: None, resources: [{group: '*'}]}", "rules[0].resources[0].group must"),
            ("{level: None, resources: [{resourceNames: [a]}]}", "rules[0].resources[0].resourceNames needs"),
        ] {
            let error = policy(&format!("rules: [{rules}]")).err().unwrap();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
