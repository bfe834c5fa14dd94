//! The options of create, update and patch.

use std::fmt::Display;

use keelson_object::{FieldErrorKind, Str, Value, value};

use super::{Faults, Query, Status};
use crate::Warnings;

const MAX_MANAGER_BYTES: usize = 128;

#[derive(Clone, Debug)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// Who comes to own the fields that are written.
    pub manager: Str,
    pub validation: FieldValidation,
    /// An apply takes over the fields in which it conflicts.
    pub force: bool,
    /// `fieldManager` and `fieldValidation`, where the client gave them.
    explicit: [Option<Str>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    Create,
    Update,
    Patch,
    Apply,
}

/// What to do about unknown and duplicate fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    Warn,
    Strict,
}

/// The options of the server's own writes.
impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            dry_run: false,
            manager: "keelson".into(),
            validation: FieldValidation::Strict,
            force: false,
            explicit: [None, None],
        }
    }
}

impl WriteOptions {
    pub fn from_query(query: &dyn Query, kind: WriteKind, user_agent: &str) -> Result<Self, Status> {
        let mut faults = Faults::default();
        let manager = query.text("fieldManager");
        let force = query.flag("force");
        if kind == WriteKind::Apply && manager.is_empty() {
            faults.add(FieldErrorKind::Required, "fieldManager", "an apply must name its manager");
        }
        if kind == WriteKind::Patch && force.is_some() {
            faults.forbid("force", "only an apply can be forced");
        }
        if manager.len() > MAX_MANAGER_BYTES {
            faults.add(FieldErrorKind::TooLong, "fieldManager", "may not be more than 128 bytes");
        }
        if !manager.chars().all(is_printable) {
            faults.add(FieldErrorKind::Invalid, "fieldManager", "may hold only printable characters");
        }
        let dry_run = faults.dry_run(query.all("dryRun"));
        let validation = match query.text("fieldValidation") {
            "Ignore" => FieldValidation::Ignore,
            "" | "Warn" => FieldValidation::Warn,
            "Strict" => FieldValidation::Strict,
            other => {
                faults.unsupported("fieldValidation", other, &["", "Ignore", "Strict", "Warn"]);
                FieldValidation::Warn
            }
        };
        faults.finish(match kind {
            WriteKind::Create => "CreateOptions",
            WriteKind::Update => "UpdateOptions",
            WriteKind::Patch | WriteKind::Apply => "PatchOptions",
        })?;
        let explicit =
            [manager, query.text("fieldValidation")].map(|text| (!text.is_empty()).then(|| text.into()));
        let manager = if manager.is_empty() { program_name(user_agent) } else { manager.into() };
        Ok(Self { dry_run, manager, validation, force: force.unwrap_or_default(), explicit })
    }

    /// The fields that `CreateOptions` and `UpdateOptions` have besides `dryRun`. Those not given are null.
    pub(crate) fn to_value(&self) -> Value {
        let [manager, validation] = self.explicit.clone();
        value!({"fieldManager": manager, "fieldValidation": validation})
    }
}

impl FieldValidation {
    /// Warns of each finding or, when strict, gives the reason to refuse the request.
    pub fn judge(
        self,
        findings: impl IntoIterator<Item: Display>,
        warnings: &Warnings,
    ) -> Result<(), String> {
        let findings = findings.into_iter().map(|finding| finding.to_string());
        match self {
            Self::Ignore => {}
            Self::Warn => findings.for_each(|finding| warnings.add(finding)),
            Self::Strict => {
                let findings: Vec<_> = findings.collect();
                if !findings.is_empty() {
                    return Err(format!("strict decoding error: {}", findings.join(", ")));
                }
            }
        }
        Ok(())
    }
}

/// `kubectl`, of `kubectl/v1.34.3 (linux/amd64)`.
fn program_name(user_agent: &str) -> Str {
    let mut bytes = 0;
    let printable = user_agent.chars().take_while(|c| *c != '/').filter(|c| is_printable(*c));
    printable
        .take_while(|c| {
            bytes += c.len_utf8();
            bytes <= MAX_MANAGER_BYTES
        })
        .collect()
}

fn is_printable(c: char) -> bool {
    c == ' ' || !(c.is_control() || c.is_whitespace())
}
