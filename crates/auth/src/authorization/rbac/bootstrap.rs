//! Expands `bootstrap.policy`, whose first lines explain its form, into RBAC objects.

use keelson_kinds::{Gate, Gates};
use keelson_object::{Map, Str, Value, value};

use super::GROUP;

const POLICY: &str = include_str!("bootstrap.policy");
const API_VERSION: Str = Str::new_static("rbac.authorization.k8s.io/v1");

/// The default ClusterRoles, Roles and their bindings, each role before its binding.
pub fn bootstrap_policy(gates: &Gates) -> Vec<Value> {
    roles(gates).into_iter().flat_map(|role| [Some(role.to_value()), role.binding()]).flatten().collect()
}

/// One default ClusterRole.
pub(crate) fn default_role(name: &str, gates: &Gates) -> Option<Value> {
    roles(gates).iter().find(|role| role.name == name).map(Role::to_value)
}

#[derive(Default)]
struct Role {
    name: Str,
    namespace: Option<&'static str>,
    rules: Vec<Value>,
    aggregated: bool,
    part_of: Option<&'static str>,
    /// The binding's name and subjects.
    binding: Option<(Str, Vec<Value>)>,
}

fn roles(gates: &Gates) -> Vec<Role> {
    let mut roles: Vec<Role> = Vec::new();
    let mut has_role = true;
    for line in POLICY.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (line, conditions) = line.split_once('|').unwrap_or((line, ""));
        let counts = conditions.split_ascii_whitespace().all(|condition| holds(condition, gates));
        if !line.starts_with(' ') {
            has_role = counts;
        }
        if !(counts && has_role) {
            continue;
        }
        let words: Vec<_> = line.split_ascii_whitespace().collect();
        match (words.as_slice(), roles.last_mut()) {
            (["role", name, rest @ ..], _) => {
                roles.push(Role {
                    name: Str::new_static(name),
                    namespace: rest.first().copied(),
                    ..Role::default()
                });
            }
            (["controller", account], _) => {
                let name = Str::from(format!("system:controller:{account}"));
                let binding = Some((name.clone(), vec![subject(("account", account))]));
                roles.push(Role { name, binding, ..Role::default() });
            }
            (["may", verbs, targets @ ..], Some(role)) => role.rules.push(rule(verbs, targets)),
            (["emits-events"], Some(role)) => {
                role.rules.push(rule("create,patch,update", &["core,events.k8s.io", "events"]));
            }
            (["aggregated"], Some(role)) => role.aggregated = true,
            (["part-of", whole], Some(role)) => role.part_of = Some(whole),
            (["bound", to @ ..], Some(role)) => role.binding = Some((role.name.clone(), subjects(to))),
            (["bound-as", name, to @ ..], Some(role)) => {
                role.binding = Some((Str::new_static(name), subjects(to)))
            }
            _ => debug_assert!(false, "bootstrap.policy: {line}"),
        }
    }
    roles
}

fn holds(condition: &str, gates: &Gates) -> bool {
    let minor = gates.release().minor();
    let verdict = match condition.split_once('=') {
        Some(("since", first)) => first.parse().ok().map(|first: u8| minor >= first),
        Some(("until", last)) => last.parse().ok().map(|last: u8| minor <= last),
        _ => Gate::named(condition).map(|gate| gates.is_on(gate)),
    };
    debug_assert!(verdict.is_some(), "bootstrap.policy: {condition}");
    verdict == Some(true)
}

pub(super) fn rule(verbs: &'static str, targets: &[&'static str]) -> Value {
    let expand = |verb| match verb {
        "read" => "get,list,watch",
        "write" => "create,delete,deletecollection,patch,update",
        verb => verb,
    };
    let mut verbs: Vec<_> =
        verbs.split(',').flat_map(|verb| expand(verb).split(',')).map(Str::new_static).collect();
    verbs.sort_unstable();
    let fields: &[_] =
        if targets.len() == 1 { &["nonResourceURLs"] } else { &["apiGroups", "resources", "resourceNames"] };
    let item = |item| Str::new_static(if item == "core" { "" } else { item });
    let lists = fields.iter().zip(targets).map(|(&field, list)| (field, list.split(',').map(item).collect()));
    lists.chain([("verbs", Value::from(verbs))]).collect::<Map>().into()
}

fn subjects(words: &[&'static str]) -> Vec<Value> {
    words.iter().filter_map(|word| word.split_once('=')).map(subject).collect()
}

fn subject((kind, name): (&str, &str)) -> Value {
    match kind {
        "account" => value!({"kind": "ServiceAccount", "namespace": "kube-system", "name": name}),
        "group" => value!({"kind": "Group", "apiGroup": GROUP, "name": name}),
        _ => value!({"kind": "User", "apiGroup": GROUP, "name": name}),
    }
}

impl Role {
    fn kind(&self) -> &'static str {
        if self.namespace.is_some() { "Role" } else { "ClusterRole" }
    }

    fn to_value(&self) -> Value {
        let label = |whole: &str| format!("{GROUP}/aggregate-to-{whole}");
        let mut role = self.object(self.kind(), &self.name, self.part_of.map(label));
        role.insert("rules", (!self.rules.is_empty()).then(|| self.rules.clone()));
        if self.aggregated {
            let selector = value!({"matchLabels": {(label(&self.name)): "true"}});
            role.insert("aggregationRule", value!({"clusterRoleSelectors": [selector]}));
        }
        role.into()
    }

    fn binding(&self) -> Option<Value> {
        let (name, subjects) = self.binding.as_ref()?;
        let mut binding = self.object(&format!("{}Binding", self.kind()), name, None);
        binding.insert("roleRef", value!({"apiGroup": GROUP, "kind": self.kind(), "name": &self.name}));
        binding.assign("subjects", (!subjects.is_empty()).then(|| subjects.clone().into()));
        Some(binding.into())
    }

    fn object(&self, kind: &str, name: &Str, label: Option<String>) -> Map {
        let mut labels = Map::from_iter([(Str::new_static("kubernetes.io/bootstrapping"), "rbac-defaults")]);
        if let Some(label) = label {
            labels.insert(label, "true");
        }
        let annotations = value!({(Str::new_static("rbac.authorization.kubernetes.io/autoupdate")): "true"});
        let mut metadata = value!({"name": name, "labels": labels, "annotations": annotations});
        metadata.ensure_map().assign("namespace", self.namespace.map(Value::from));
        Map::from_iter([("apiVersion", API_VERSION.into()), ("kind", kind.into()), ("metadata", metadata)])
    }
}
