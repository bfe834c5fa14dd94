//! The options of delete and deletecollection.

use keelson_object::{FieldErrorKind, Map, Qualified, Status, Str, Value, value};
use keelson_types::meta::v1 as meta;
use keelson_types::view::View;

use super::{Faults, Query};

#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    pub dry_run: bool,
    pub grace_period_seconds: Option<i64>,
    pub preconditions: Preconditions,
    pub propagation: Option<Propagation>,
    /// The request set the deprecated `orphanDependents` to false, which is answered with 202 while
    /// the object lingers.
    pub legacy_cascade: bool,
}

/// What becomes of an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Orphan,
    Background,
    Foreground,
}

#[derive(Clone, Debug, Default)]
pub struct Preconditions {
    pub uid: Option<Str>,
    pub resource_version: Option<Str>,
}

impl DeleteOptions {
    /// The options of a request that has no body.
    pub fn from_query(query: &dyn Query) -> Result<Self, Status> {
        Self::from_body(&value!({
            "dryRun": query.all("dryRun"),
            "gracePeriodSeconds": query.integer("gracePeriodSeconds")?,
            "orphanDependents": query.flag("orphanDependents"),
            "propagationPolicy": query.get("propagationPolicy"),
            "preconditions": {"uid": query.get("uid"), "resourceVersion": query.get("resourceVersion")},
        }))
    }

    /// Reads a decoded `DeleteOptions` object.
    pub fn from_body(body: &Value) -> Result<Self, Status> {
        let body = meta::DeleteOptions::new(body);
        let mut faults = Faults::default();
        let orphan = body.orphan_dependents().option();
        if orphan.is_some() && body.propagation_policy().is_set() {
            faults.add(
                FieldErrorKind::Invalid,
                "propagationPolicy",
                "may not be set together with orphanDependents",
            );
        }
        let propagation = match body.propagation_policy().option() {
            None => orphan.map(|orphan| if orphan { Propagation::Orphan } else { Propagation::Background }),
            Some("Orphan") => Some(Propagation::Orphan),
            Some("Background") => Some(Propagation::Background),
            Some("Foreground") => Some(Propagation::Foreground),
            Some(other) => {
                faults.unsupported("propagationPolicy", other, &["Foreground", "Background", "Orphan"]);
                None
            }
        };
        let dry_run = faults.dry_run(body.dry_run().strings().collect());
        faults.finish("DeleteOptions")?;
        Ok(Self {
            dry_run,
            grace_period_seconds: body.grace_period_seconds().option(),
            preconditions: Preconditions {
                uid: body.preconditions().uid().option().map(Str::from),
                resource_version: body.preconditions().resource_version().option().map(Str::from),
            },
            propagation,
            legacy_cascade: orphan == Some(false),
        })
    }

    /// The fields that the API's `DeleteOptions` has besides `dryRun`. Those not given are null.
    pub(crate) fn to_value(&self) -> Value {
        let Preconditions { uid, resource_version } = &self.preconditions;
        let given = [("uid", uid), ("resourceVersion", resource_version)].into_iter();
        let given: Map = given.filter_map(|(field, text)| Some((field, text.clone()?))).collect();
        let propagation = self.propagation.filter(|_| !self.legacy_cascade);
        value!({
            "gracePeriodSeconds": self.grace_period_seconds,
            "preconditions": (!given.is_empty()).then_some(given),
            "propagationPolicy": propagation.map(|policy| format!("{policy:?}")),
            "orphanDependents": self.legacy_cascade.then_some(false),
        })
    }
}

impl Propagation {
    /// The finalizers that tell the garbage collector what to do.
    pub const ORPHAN: &str = "orphan";
    pub const FOREGROUND: &str = "foregroundDeletion";

    pub fn asked_by(finalizer: &str) -> Option<Self> {
        [Self::Orphan, Self::Foreground].into_iter().find(|it| it.finalizer() == Some(finalizer))
    }

    pub(crate) fn finalizer(self) -> Option<&'static str> {
        match self {
            Self::Orphan => Some(Self::ORPHAN),
            Self::Foreground => Some(Self::FOREGROUND),
            Self::Background => None,
        }
    }
}

impl Preconditions {
    /// Requires what `metadata` says of the object's identity and version, where it says anything.
    pub fn of(metadata: meta::ObjectMeta<'_>) -> Self {
        Self {
            uid: metadata.uid().non_empty().map(Str::from),
            resource_version: metadata.resource_version().non_empty().map(Str::from),
        }
    }

    /// Fails with a conflict about the object `name` of `subject`.
    pub(crate) fn check(
        &self,
        live: meta::ObjectMeta<'_>,
        subject: Qualified<'_>,
        name: &str,
    ) -> Result<(), Status> {
        let conditions = [
            ("UID", &self.uid, live.uid()),
            ("ResourceVersion", &self.resource_version, live.resource_version()),
        ];
        for (field, wanted, found) in conditions {
            if let Some(wanted) = wanted.as_deref().filter(|wanted| found != *wanted) {
                let why = format!(
                    "Precondition failed: {field} in precondition: {wanted}, {field} in object meta: {found}"
                );
                return Err(Status::conflict(subject, name, why));
            }
        }
        Ok(())
    }
}
