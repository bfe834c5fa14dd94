//! Traces a right of an aggregated ClusterRole to the roles that it comes from.

use std::collections::BTreeSet;

use keelson_auth::{Access, role_allows};
use keelson_object::Str;
use keelson_object::selector::LabelSelector;
use keelson_registry::{Filter, Objects};
use keelson_types::rbac::v1::ClusterRole;
use keelson_types::view::View;

/// In the order of their names. Empty if `name` is no aggregate.
pub(super) fn sources(objects: &Objects, name: &str, access: &Access<'_>) -> BTreeSet<Str> {
    let (mut sources, mut seen) = (BTreeSet::new(), BTreeSet::from([Str::from(name)]));
    let Some(roles) = objects.catalog().resource("rbac.authorization.k8s.io", "clusterroles") else {
        return sources;
    };
    let mut unread = Vec::from_iter(objects.get(roles, "", name));
    while let Some(stored) = unread.pop() {
        let role = stored.to_value();
        let rule = ClusterRole::new(&role).aggregation_rule();
        if !rule.is_set() && stored.name() != name && role_allows(&role, access) {
            sources.insert(stored.name().into());
        }
        let selectors = rule.cluster_role_selectors().items().iter();
        for labels in selectors.filter_map(|selector| LabelSelector::from_value(selector).ok()) {
            let selected = objects.list(roles, Filter { labels, ..Filter::default() });
            unread.extend(selected.filter(|role| seen.insert(role.name().into())));
        }
    }
    sources
}
