//! Which providers each resource has.

use std::sync::Arc;

use crate::kms::Kms;
use crate::provider::{Method, Provider};

pub(crate) const ANY: &str = "*";

/// A resource as the configuration names it: `secrets`, `deployments.apps`, `*.` or `*.*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceName<'a> {
    pub plural: &'a str,
    /// Empty for the core group.
    pub group: &'a str,
}

impl<'a> ResourceName<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let (plural, group) = text.split_once('.').unwrap_or((text, ""));
        Self { plural, group }
    }

    pub(crate) fn covers(self, other: ResourceName<'_>) -> bool {
        [ANY, other.plural].contains(&self.plural) && [ANY, other.group].contains(&self.group)
    }
}

impl std::fmt::Display for ResourceName<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.plural, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

/// In the file's order. No rule follows a wildcard that covers it, so the first to fit is the closest.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) by_resource: Vec<Rule>,
    pub(crate) key_services: Vec<Arc<Kms>>,
}

pub(crate) struct Rule {
    pub(crate) resource: String,
    /// The first one writes, and any reads.
    pub(crate) providers: Vec<Arc<Provider>>,
}

impl Rules {
    pub(crate) fn find(&self, resource: ResourceName<'_>) -> Option<&Rule> {
        self.by_resource.iter().find(|rule| ResourceName::parse(&rule.resource).covers(resource))
    }

    /// A resource that is named again gains the later providers, for reading.
    pub(crate) fn add(&mut self, resource: &str, providers: &[Arc<Provider>]) -> Result<(), String> {
        let name = ResourceName::parse(resource);
        let mut earlier = self.by_resource.iter().map(|rule| (rule, ResourceName::parse(&rule.resource)));
        if let Some((rule, _)) = earlier.find(|(_, earlier)| earlier.plural == ANY && earlier.covers(name)) {
            return Err(format!("is hidden by the earlier {:?}: put it before that", rule.resource));
        }
        match self.by_resource.iter_mut().find(|rule| ResourceName::parse(&rule.resource) == name) {
            Some(rule) => rule.providers.extend_from_slice(providers),
            None => self.by_resource.push(Rule { resource: resource.into(), providers: providers.into() }),
        }
        Ok(())
    }

    pub(crate) fn add_key_service(&mut self, provider: &Provider) -> Result<(), &'static str> {
        let Method::Kms(kms) = &provider.method else { return Ok(()) };
        if self.key_services.iter().any(|other| other.name() == kms.name()) {
            return Err("is that of another KMS provider");
        }
        self.key_services.push(kms.clone());
        Ok(())
    }
}
