//! The loops that a controller manager would otherwise run, and the choice among them.
//!
//! Each stays quiet about what a real controller manager writes differently, so the two never fight.

mod aggregation;
mod furnishing;
mod garbage;
mod namespace_deletion;
mod remote_content;
mod volume_protection;

use keelson_object::Status;
use keelson_registry::Registry;

use crate::queue::Loop;
use crate::{Config, pretend};

#[derive(Debug)]
pub(crate) struct Descriptor {
    /// kube-controller-manager's name for it, and its older one.
    pub(crate) names: [&'static str; 2],
    pub(crate) prepare: fn(&Registry, &Config) -> Result<Loop, Status>,
}

static CONTROLLERS: [Descriptor; 7] = [
    Descriptor {
        names: ["clusterrole-aggregation-controller", "clusterrole-aggregation"],
        prepare: |registry, _| aggregation::prepare(registry),
    },
    Descriptor {
        names: ["garbage-collector-controller", "garbagecollector"],
        prepare: |registry, _| garbage::prepare(registry),
    },
    Descriptor {
        names: ["namespace-controller", "namespace"],
        prepare: |registry, _| namespace_deletion::prepare(registry),
    },
    Descriptor {
        names: ["persistentvolume-protection-controller", "pv-protection"],
        prepare: |registry, _| volume_protection::volumes(registry),
    },
    Descriptor {
        names: ["persistentvolumeclaim-protection-controller", "pvc-protection"],
        prepare: |registry, _| volume_protection::claims(registry),
    },
    Descriptor {
        names: ["root-ca-certificate-publisher-controller", "root-ca-cert-publisher"],
        prepare: |registry, config| furnishing::root_certificate(registry, &config.root_ca),
    },
    Descriptor {
        names: ["serviceaccount-controller", "serviceaccount"],
        prepare: |registry, _| furnishing::default_account(registry),
    },
];

/// The names that `--controllers` takes.
pub fn names() -> impl Iterator<Item = &'static str> {
    choices(true).map(|controller| controller.names[0])
}

fn choices(has_nodes: bool) -> impl Iterator<Item = &'static Descriptor> {
    CONTROLLERS.iter().chain(pretend::CONTROLLERS.iter().filter(move |_| has_nodes))
}

/// Which housekeeping loops run. By default, none.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<&'static Descriptor>);

impl Selection {
    /// `name` turns a loop on and `-name` off, whichever comes first. `*` turns on all that are not named.
    pub fn parse(items: &[String], has_nodes: bool) -> Result<Self, String> {
        let named = items.iter().filter(|item| *item != "*");
        let named: Vec<_> =
            named.map(|item| item.strip_prefix('-').map_or((&**item, true), |name| (name, false))).collect();
        let is_known = |name, has_nodes| choices(has_nodes).any(|controller| controller.names.contains(name));
        if let Some((unknown, _)) = named.iter().find(|(name, _)| !is_known(name, true)) {
            return Err(format!(
                "there is no controller {unknown:?}; choose from {}",
                names().collect::<Vec<_>>().join(", ")
            ));
        }
        if let Some((name, _)) = named.iter().find(|(name, is_on)| *is_on && !is_known(name, has_nodes)) {
            return Err(format!("the controller {name:?} runs only with pretend nodes; give --nodes"));
        }
        let has_star = named.len() < items.len();
        let is_on = |controller: &&Descriptor| {
            named.iter().find(|(name, _)| controller.names.contains(name)).map_or(has_star, |(_, on)| *on)
        };
        Ok(Self(choices(has_nodes).filter(is_on).collect()))
    }

    pub(crate) fn prepare(&self, registry: &Registry, config: &Config) -> Result<Vec<Loop>, Status> {
        self.0.iter().map(|controller| (controller.prepare)(registry, config)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection() {
        let count = |text: &str| {
            let items: Vec<_> = text.split_terminator(',').map(String::from).collect();
            Selection::parse(&items, false).ok().map(|selection| selection.0.len())
        };
        for (text, wanted) in [
            ("", Some(0)),
            ("*", Some(7)),
            ("*,-namespace,-garbage-collector-controller", Some(5)),
            ("namespace,-namespace-controller,pv-protection", Some(2)),
            ("-namespace", Some(0)),
            ("*,deployment", None),
            ("*,-deployment", Some(7)),
            ("*,cronjob", None),
            ("-*", None),
        ] {
            assert_eq!(count(text), wanted, "{text}");
        }
    }
}
