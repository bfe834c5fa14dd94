//! What the server's configuration reserves for namespaces that have a quota for it.

use keelson_config::Setting;
use keelson_object::{Str, Value};
use keelson_types::core::v1::ResourceQuota;
use keelson_types::view::View;

use super::meter::{Meter, Usage};
use super::scope::Scope;
use crate::plugin::{Verdict, fail, require};

const TYPES: [(&str, &str); 3] = [
    ("apiserver.config.k8s.io/v1", "ResourceQuotaConfiguration"),
    ("resourcequota.admission.k8s.io/v1beta1", "Configuration"),
    ("resourcequota.admission.k8s.io/v1alpha1", "Configuration"),
];

pub(super) struct Limited {
    group: Str,
    plural: Str,
    /// Parts of the names of what an object may use only under a quota.
    name_parts: Vec<Str>,
    /// They apply to any object that a scope can include, whichever resource is named beside them.
    scopes: Vec<Value>,
}

impl Limited {
    pub(super) fn read_all(settings: &Setting<'_>) -> Result<Vec<Self>, String> {
        let [limited] = settings.document(&TYPES, ["limitedResources"])?;
        limited.items()?.iter().map(Self::read).collect()
    }

    fn read(setting: &Setting<'_>) -> Result<Self, String> {
        let [group, plural, parts, scopes] =
            setting.members(["apiGroup", "resource", "matchContains", "matchScopes"])?;
        if plural.text()?.is_empty() {
            return Err(plural.error("is required"));
        }
        let read_scope = |scope: &Setting<'_>| {
            let [name, operator, values] = scope.members(["scopeName", "operator", "values"])?;
            name.text().and(operator.text()).and(values.texts()).map(|_| scope.value().clone())
        };
        Ok(Self {
            group: group.text()?.into(),
            plural: plural.text()?.into(),
            name_parts: parts.texts()?,
            scopes: scopes.items()?.iter().map(read_scope).collect::<Result<_, _>>()?,
        })
    }

    /// `quotas` are all of the namespace's, and `matching` those that the object counts against.
    pub(super) fn check(
        &self,
        meter: Meter<'_>,
        object: &Value,
        usage: &Usage,
        quotas: &[ResourceQuota<'_>],
        matching: &[ResourceQuota<'_>],
    ) -> Verdict {
        if self.group == meter.group && self.plural == meter.plural {
            let limited =
                usage.0.keys().filter(|name| self.name_parts.iter().any(|part| name.contains(part.as_str())));
            let uncovered =
                limited.filter(|name| !matching.iter().any(|quota| quota.status().hard().contains_key(name)));
            let uncovered: Vec<&str> = uncovered.map(AsRef::as_ref).collect();
            require!(uncovered.is_empty(), "insufficient quota to consume: {}", uncovered.join(","));
        }

        let includes = |scope: &Scope<'_>| scope.includes(meter.kind, object);
        for Scope { name, .. } in
            self.scopes.iter().map(|scope| Scope::new(View::new(scope))).filter(includes)
        {
            let mut granted = quotas.iter().flat_map(|quota| Scope::all_of(quota.spec()));
            if !granted.any(|scope| scope.name == name && includes(&scope)) {
                return Err(fail(format_args!("insufficient quota to match these scopes: {name}")));
            }
        }
        Ok(())
    }
}
