//! The status that a definition has earned: the names that it gets, and whether it is served.

use std::collections::HashSet;
use std::sync::Arc;

use keelson_kinds::{Approval, api_approval, has_certificate, is_protected_group, structural_errors};
use keelson_object::{Status, Value};
use keelson_store::Error;
use keelson_types::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionMut};
use keelson_types::view::{Editor, View};

use super::conditions::{self, ESTABLISHED};
use super::{Definition, outline};
use crate::objects::store_failure;
use crate::{Registry, Stored};

const NAMES_ACCEPTED: &str = "NamesAccepted";
const NON_STRUCTURAL: &str = "NonStructuralSchema";
const APPROVED: &str = "KubernetesAPIApprovalPolicyConformant";

/// Each name, and the reason given if it is taken. Of several, the last is reported.
const NAMES: [(&str, Pool, &str); 5] = [
    ("plural", Pool::Resources, "PluralConflict"),
    ("singular", Pool::Resources, "SingularConflict"),
    ("shortNames", Pool::Resources, "ShortNamesConflict"),
    ("kind", Pool::Kinds, "KindConflict"),
    ("listKind", Pool::Kinds, "ListKindConflict"),
];

/// Within a group, the names of one pool must all differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    Resources,
    Kinds,
}

impl Registry {
    /// Brings a definition's status up to date. If that establishes it, it is served when this returns.
    /// It tells whether the definition has all of its names, or is gone.
    pub async fn settle_definition(&self, name: &str) -> Result<bool, Status> {
        let catalog = self.objects().catalog();
        // One at a time, or two could both be given a name that is free.
        let _turn = catalog.naming.lock().await;
        while let Some(stored) = self.stored_definition(name)? {
            let mut settled = outline::of(&stored);
            let before = settled.clone();
            let view = CustomResourceDefinition::new(&before);
            if view.spec().names().value() != view.status().accepted_names().value() {
                accept_names(&mut settled, &catalog.rivals_of(name));
            }
            establish(&mut settled);
            judge_approval(&mut settled);
            // Only a definition from before `apiextensions.k8s.io/v1` can lack a structural schema.
            if view.spec().preserve_unknown_fields().get() || conditions::holds(view, NON_STRUCTURAL) {
                judge_structure(&mut settled, &stored.to_value());
            }
            let now = CustomResourceDefinition::new(&settled);
            let has_names = now.spec().names().value() == now.status().accepted_names().value();
            if settled == before {
                return Ok(has_names);
            }
            let mut whole = stored.to_value();
            whole.ensure_map().assign("status", settled.get("status").cloned());
            match self.objects().store().commit(self.revision_of(&stored, whole)?).await {
                Err(Error::Conflict { .. }) => {}
                outcome => return outcome.map(|_| has_names).map_err(store_failure),
            }
        }
        Ok(true)
    }

    /// Follows a client's write of a definition. The write stands even if this fails, and a loop tries again.
    pub(crate) async fn settle_written_definition(&self, name: &str) {
        // In a task of its own, so that a client that hangs up does not give up the turn in mid-commit.
        let (registry, name) = (self.clone(), name.to_owned());
        _ = tokio::spawn(async move { registry.settle_definition(&name).await }).await;
    }

    pub(super) fn stored_definition(&self, name: &str) -> Result<Option<Stored>, Status> {
        Ok(self.objects().get(self.objects().catalog().definitions()?, "", name))
    }
}

fn accept_names(definition: &mut Value, rivals: &[Arc<Definition>]) {
    fn spellings<'a>(names: &'a Value, field: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let value = names.get(field).unwrap_or(&Value::Null);
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_str)
    }
    let mut taken = HashSet::new();
    for (field, pool, _) in NAMES {
        let names = rivals.iter().flat_map(|rival| spellings(&rival.accepted_names, field));
        taken.extend(names.map(|name| (pool, name)));
    }

    let view = CustomResourceDefinition::new(definition);
    let [asked, held] = [view.spec().names(), view.status().accepted_names()]
        .map(|names| names.value().cloned().unwrap_or_default());
    let (mut accepted, mut conflict) = (asked.clone(), None);
    for (field, pool, reason) in NAMES {
        let own: HashSet<_> = spellings(&held, field).collect();
        let is_refused = |name: &&str| !own.contains(name) && taken.contains(&(pool, *name));
        let refused: Vec<_> = spellings(&asked, field).filter(is_refused).collect();
        if !refused.is_empty() {
            let messages: Vec<_> = refused.iter().map(|name| format!("{name:?} is already in use")).collect();
            // As stock spells it, or each server would rewrite the other's condition without end.
            let message = messages.join(", ");
            conflict = Some((reason, if messages.len() > 1 { format!("[{message}]") } else { message }));
            accepted.ensure_map().assign(field, held.get(field).cloned());
        }
    }
    CustomResourceDefinitionMut::new(definition).status().ensure().accepted_names().set(accepted);
    match conflict {
        Some((reason, message)) => conditions::set(definition, NAMES_ACCEPTED, false, reason, &message),
        None => conditions::set(definition, NAMES_ACCEPTED, true, "NoConflicts", "no conflicts found"),
    }
}

/// Once established, a definition stays so, under the names that it has.
fn establish(definition: &mut Value) {
    let view = CustomResourceDefinition::new(definition);
    if conditions::holds(view, ESTABLISHED) {
        return;
    }
    let bundle = view.spec().conversion().webhook().client_config().ca_bundle().decode();
    if view.spec().names().value() != view.status().accepted_names().value() {
        return conditions::set(definition, ESTABLISHED, false, "NotAccepted", "not all names are accepted");
    }
    conditions::set(definition, NAMES_ACCEPTED, true, "NoConflicts", "no conflicts found");
    if bundle.is_empty() || has_certificate(&bundle) {
        let message = "the initial names have been accepted";
        conditions::set(definition, ESTABLISHED, true, "InitialNamesAccepted", message);
    } else {
        let message = "the conversion webhook's caBundle holds no certificate";
        conditions::set(definition, ESTABLISHED, false, "InvalidCABundle", message);
    }
}

fn judge_approval(definition: &mut Value) {
    const ANNOTATION: &str = "api-approved.kubernetes.io";
    let view = CustomResourceDefinition::new(definition);
    if !is_protected_group(view.spec().group().get()) {
        return;
    }
    let text = view.metadata().annotations().get(ANNOTATION).unwrap_or_default();
    let (holds, reason, message) = match api_approval(definition) {
        Approval::Approved => (true, "ApprovedAnnotation", format!("approved in {text}")),
        Approval::Bypassed => (false, "UnapprovedAnnotation", format!("not approved: {text:?}")),
        Approval::Missing => {
            (false, "MissingAnnotation", format!("this group needs the annotation {ANNOTATION}"))
        }
        Approval::Invalid => {
            (false, "InvalidAnnotation", format!("{ANNOTATION} must be a URL, or begin with \"unapproved\""))
        }
    };
    conditions::set(definition, APPROVED, holds, reason, &message);
}

fn judge_structure(definition: &mut Value, whole: &Value) {
    let preserves = CustomResourceDefinition::new(whole).spec().preserve_unknown_fields().get();
    let mut violations: Vec<_> = structural_errors(whole).iter().map(ToString::to_string).collect();
    violations.extend(preserves.then(|| "spec.preserveUnknownFields: must be false".to_owned()));
    if violations.is_empty() {
        conditions::remove(definition, NON_STRUCTURAL);
    } else {
        conditions::set(definition, NON_STRUCTURAL, true, "Violations", &violations.join(", "));
    }
}
