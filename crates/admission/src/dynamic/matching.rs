//! Whether a webhook, policy or binding applies to a request, and in which version it sees it.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Attempt, Objects, Operation};
use keelson_types::admissionregistration::v1::{MatchResources, NamedRuleWithOperations, ValidatingWebhook};
use keelson_types::view::{ListOf, Node, Text, View};

use super::subject::{is_namespace, name_of, namespace_of, operation_name, stored_namespace};

const ANY: &str = "*";

pub(super) struct Criteria {
    /// Without them, every request is taken.
    rules: Option<Vec<Rule>>,
    exclusions: Vec<Rule>,
    takes_equivalents: bool,
    namespaces: LabelSelector,
    objects: LabelSelector,
}

struct Rule {
    operations: Choice,
    groups: Choice,
    versions: Choice,
    /// Resources and subresources.
    resources: Vec<(Str, Str)>,
    /// Whether it is for namespaced resources, unless it is for both.
    namespaced: Option<bool>,
    /// Empty for all.
    names: Vec<Str>,
}

enum Choice {
    Any,
    Among(Vec<Str>),
}

impl Criteria {
    pub(super) fn of_webhook(webhook: ValidatingWebhook<'_>) -> Self {
        Self {
            rules: Some(webhook.rules().iter().map(|rule| Rule::read(rule.cast())).collect()),
            exclusions: Vec::new(),
            takes_equivalents: webhook.match_policy() == "Equivalent",
            namespaces: selector(*webhook.namespace_selector()),
            objects: selector(*webhook.object_selector()),
        }
    }

    /// Also those of a binding, which may have no rules.
    pub(super) fn of_policy(given: MatchResources<'_>) -> Self {
        let rules = given.resource_rules();
        Self {
            rules: (!rules.is_empty()).then(|| rules.iter().map(Rule::read).collect()),
            exclusions: given.exclude_resource_rules().iter().map(Rule::read).collect(),
            takes_equivalents: given.match_policy() == "Equivalent",
            namespaces: selector(*given.namespace_selector()),
            objects: selector(*given.object_selector()),
        }
    }

    /// The version of the resource that the rules ask for. This looks at no object.
    pub(super) fn version(&self, objects: &Objects, attempt: &Attempt<'_>) -> Option<Arc<Resource>> {
        let version = match &self.rules {
            Some(rules) => self.first_version(rules, objects, attempt)?,
            None => attempt.request.resource.clone(),
        };
        self.first_version(&self.exclusions, objects, attempt).is_none().then_some(version)
    }

    /// The request's own version is preferred, whichever rule names it.
    fn first_version(
        &self,
        rules: &[Rule],
        objects: &Objects,
        attempt: &Attempt<'_>,
    ) -> Option<Arc<Resource>> {
        let (own, subresource) = (&attempt.request.resource, attempt.request.subresource);
        let mut candidates = rules.iter().filter(|rule| rule.covers(attempt)).peekable();
        candidates.peek()?;
        if candidates.clone().any(|rule| rule.names_version(own)) {
            return Some(own.clone());
        }
        if !self.takes_equivalents {
            return None;
        }
        let mut versions = objects.catalog().versions_of(own);
        versions.retain(|version| version.is_served || version.custom().is_some());
        versions.retain(|version| subresource.is_empty() || version.subresource(subresource).is_some());
        candidates.find_map(|rule| versions.iter().find(|version| rule.names_version(version)).cloned())
    }

    /// Whether the selectors take the request. It fails if they need a namespace that does not exist.
    pub(super) fn selects(
        &self,
        objects: &Objects,
        attempt: &Attempt<'_>,
        object: &Value,
    ) -> Result<bool, Status> {
        let has_labels = |selector: &LabelSelector, object: &Value| {
            object.get("metadata").is_some_and(|metadata| selector.matches_value(metadata.get("labels")))
        };
        let mut both = [Some(object), attempt.old].into_iter().flatten();
        if !self.objects.is_empty() && !both.any(|object| has_labels(&self.objects, object)) {
            return Ok(false);
        }
        if self.namespaces.is_empty() {
            return Ok(true);
        }
        if is_namespace(attempt)
            && attempt.request.subresource.is_empty()
            && attempt.operation != Operation::Delete
        {
            return Ok(has_labels(&self.namespaces, object));
        }
        match namespace_of(attempt) {
            "" => Ok(true),
            name => stored_namespace(objects, name).map(|it| self.namespaces.matches(|key| it.label(key))),
        }
    }
}

/// One that is absent selects everything. So does one that cannot be read, for that enforces the most.
pub(super) fn selector(field: Node<'_>) -> LabelSelector {
    field.value().and_then(|selector| LabelSelector::from_value(selector).ok()).unwrap_or_default()
}

impl Rule {
    fn read(rule: NamedRuleWithOperations<'_>) -> Self {
        let resources = rule.resources().strings().map(|text| text.split_once('/').unwrap_or((text, "")));
        Self {
            operations: Choice::read(rule.operations()),
            groups: Choice::read(rule.api_groups()),
            versions: Choice::read(rule.api_versions()),
            resources: resources.map(|(resource, part)| (resource.into(), part.into())).collect(),
            namespaced: rule
                .scope()
                .non_empty()
                .filter(|scope| *scope != ANY)
                .map(|scope| scope == "Namespaced"),
            names: rule.resource_names().strings().map(Str::from).collect(),
        }
    }

    /// All but the group and version, in which equivalent resources differ.
    fn covers(&self, attempt: &Attempt<'_>) -> bool {
        let request = attempt.request;
        let fits = |pattern: &Str, text: &str| pattern == text || pattern == ANY;
        self.resources.iter().any(|(resource, part)| {
            fits(resource, &request.resource.plural) && fits(part, request.subresource)
        }) && self.operations.has(operation_name(attempt.operation))
            && self.namespaced.is_none_or(|namespaced| namespaced == request.resource.namespaced)
            && (self.names.is_empty() || self.names.iter().any(|name| name == name_of(attempt)))
    }

    fn names_version(&self, version: &Resource) -> bool {
        self.groups.has(&version.group) && self.versions.has(&version.version)
    }
}

impl Choice {
    fn read<'a>(list: ListOf<'a, Text<'a>>) -> Self {
        if list.contains(ANY) { Self::Any } else { Self::Among(list.strings().map(Str::from).collect()) }
    }

    fn has(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Among(all) => all.iter().any(|one| one == text),
        }
    }
}
