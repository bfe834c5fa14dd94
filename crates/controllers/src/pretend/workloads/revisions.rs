//! A workload's history of templates, kept in ReplicaSets or in ControllerRevisions.

use aws_lc_rs::digest::{SHA256, digest};
use keelson_object::{Map, Status, Value, json, value};
use keelson_registry::{metadata, metadata_mut};
use keelson_types::apps::v1::{ControllerRevision, ControllerRevisionMut, StatefulSet};
use keelson_types::view::{Editor, View};

use super::{create, delete_all, dependents, length, template};
use crate::pretend::agent::{Agent, Kind};
use crate::pretend::ownership::controlled_by;

pub(super) const REVISIONS: Kind = Kind("apps", "controllerrevisions");
/// On a Pod, the revision that it was made from.
pub(super) const POD_LABEL: &str = "controller-revision-hash";

/// Ten characters that spell no word.
pub(in crate::pretend) fn hash(text: &str) -> String {
    let digest = digest(&SHA256, text.as_bytes());
    digest.as_ref()[..10].iter().map(|byte| char::from(b"456789bcdfghjkmn"[usize::from(byte % 16)])).collect()
}

/// The names that a record of the owner's template may have, each with its hash. A later one is for when
/// the earlier are taken.
pub(super) fn names(owner: &Value) -> impl Iterator<Item = (String, String)> {
    let text = json::to_string(&value!([owner.get("kind"), template(owner).value()]));
    (0..8).map(move |attempt| {
        let hash = hash(&format!("{attempt}{text}"));
        (format!("{:.242}-{hash}", metadata(owner).name().get()), hash)
    })
}

/// A new record's metadata, with its hash under `label`.
pub(super) fn new_record(agent: &Agent, owner: &Value, kind: Kind, label: &str) -> Result<Value, Status> {
    let (namespace, records) = (metadata(owner).namespace().get(), agent.lookup(kind));
    let free = names(owner).find(|(name, _)| records.get(namespace, name).is_none());
    let (name, hash) = free.ok_or_else(|| Status::internal("each name for this revision is taken"))?;
    let mut record = value!({"metadata": {
        "namespace": namespace, "name": name, "ownerReferences": [controlled_by(owner)],
        "labels": template(owner).metadata().labels().value(), "annotations": inherited(owner).collect::<Map>(),
    }});
    metadata_mut(&mut record).labels().insert(label, hash);
    Ok(record)
}

/// The annotations that a record takes over, such as the change cause that `kubectl rollout history` shows.
pub(super) fn inherited(owner: &Value) -> impl Iterator<Item = (&str, &str)> {
    metadata(owner).annotations().strings().filter(|(key, _)| {
        *key != "kubectl.kubernetes.io/last-applied-configuration"
            && !key.starts_with("deployment.kubernetes.io/")
    })
}

/// The ControllerRevisions of a StatefulSet or a DaemonSet.
pub(super) struct History {
    /// That of its template now.
    pub(super) latest: Value,
    /// The oldest first.
    pub(super) earlier: Vec<Value>,
}

impl History {
    /// Records the template, or makes its earlier record the latest again.
    pub(super) async fn of(agent: &Agent, owner: &Value, label: &str) -> Result<Self, Status> {
        let mut earlier = dependents(agent, owner, REVISIONS).await?;
        earlier.sort_by_key(number);
        let ours = template(owner).value();
        let found = earlier.iter().rposition(|revision| Some(&recorded(revision)) == ours);
        let found = found.map(|index| earlier.remove(index));
        let next = earlier.last().map_or(0, number).saturating_add(1);
        let latest = match found {
            Some(found) => {
                let next = next.max(number(&found));
                agent.revise(&found, |it| ControllerRevisionMut::new(it).revision().set(next)).await?
            }
            None => {
                // `kubectl rollout undo` sends this as a patch.
                let mut patch = Value::from(ours);
                patch.ensure_map().insert("$patch", "replace");
                let mut revision = new_record(agent, owner, REVISIONS, label)?;
                ControllerRevisionMut::new(&mut revision).data().set(value!({"spec": {"template": patch}}));
                ControllerRevisionMut::new(&mut revision).revision().set(next);
                create(agent, owner, REVISIONS, revision).await?
            }
        };
        Ok(Self { latest, earlier })
    }

    /// Deletes the unused ones that are beyond the owner's `revisionHistoryLimit`.
    pub(super) async fn trim(
        &self,
        agent: &Agent,
        owner: &Value,
        is_used: impl Fn(&Value) -> bool,
    ) -> Result<(), Status> {
        let unused = self.earlier.iter().filter(|revision| !is_used(revision)).collect();
        trim(agent, owner, unused).await
    }
}

/// `unused` has the oldest first.
pub(super) async fn trim(agent: &Agent, owner: &Value, mut unused: Vec<&Value>) -> Result<(), Status> {
    let limit = StatefulSet::new(owner).spec().revision_history_limit().get();
    unused.truncate(unused.len().saturating_sub(length(limit)));
    delete_all(agent, &unused).await
}

/// The template in a ControllerRevision.
pub(super) fn recorded(revision: &Value) -> Value {
    let data = ControllerRevision::new(revision).data().value().map(Value::unpacked).unwrap_or_default();
    let mut template = Value::from(data.at(["spec", "template"]));
    template.ensure_map().remove("$patch");
    template
}

fn number(revision: &Value) -> i64 {
    ControllerRevision::new(revision).revision().get()
}
