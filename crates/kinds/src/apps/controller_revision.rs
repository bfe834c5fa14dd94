//! ControllerRevisions: the snapshots to which StatefulSets and DaemonSets can roll back.

use keelson_object::Value;
use keelson_types::apps::v1::{ControllerRevision, ControllerRevisionMut};

use crate::Context;
use crate::kind::Kind;
use crate::table::{NONE, Printed, columns};
use crate::validation::{Errors, non_negative};

pub(crate) struct ControllerRevisions;

impl Kind for ControllerRevisions {
    type Object = ControllerRevisionMut;

    const PRINTED: &[&str] = &["metadata.ownerReferences", "revision"];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Controller", "The object that this is a revision of.", controller),
        typed("Revision", "string", "Its place in that object's history.", |revision| revision
            .revision()
            .get()
            .into()),
        AGE,
    ];

    fn validate(
        revision: ControllerRevision<'_>,
        old: Option<ControllerRevision<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        errors.check(revision.revision(), non_negative);
        let data = revision.data();
        match (old, data.value()) {
            (Some(old), _) => _ = errors.immutable(data, old.data()),
            (None, Some(Value::Map(_))) => {}
            (None, Some(Value::Raw(json))) if json.as_str().trim_start().starts_with('{') => {}
            (None, _) => errors.required(data, "must be a JSON object"),
        }
    }
}

/// Such as `daemonset.apps/proxy`.
fn controller(revision: ControllerRevision<'_>) -> String {
    let Some(owner) = revision.metadata().owner_references().iter().find(|owner| owner.controller().get())
    else {
        return NONE.to_owned();
    };
    let kind = match owner.api_version().get().split_once('/') {
        Some((group, _)) if !group.is_empty() => format!("{}.{group}", owner.kind()),
        _ => owner.kind().to_string(),
    };
    format!("{}/{}", kind.to_lowercase(), owner.name())
}
