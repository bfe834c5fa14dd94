//! A request's patch, and the refusals that are particular to patching.

use keelson_object::ownership::Ownership;
use keelson_object::patch::{self, JsonPatch};
use keelson_object::{FieldError, FieldPath, Qualified, Status, Value, json, yaml};

use crate::{Request, WriteOptions};

/// A parsed patch, which can be applied again when a write is retried.
pub struct Patch {
    document: Document,
    /// The keys that it repeats.
    duplicates: Vec<String>,
}

enum Document {
    Json(JsonPatch),
    Merge(Value),
    Strategic(Value),
    Apply(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchType {
    Json,
    Merge,
    Strategic,
    Apply,
}

impl PatchType {
    pub const MEDIA_TYPES: [(&str, Self); 4] = [
        ("application/json-patch+json", Self::Json),
        ("application/merge-patch+json", Self::Merge),
        ("application/strategic-merge-patch+json", Self::Strategic),
        ("application/apply-patch+yaml", Self::Apply),
    ];
}

impl Patch {
    pub fn parse(patch_type: PatchType, body: &[u8]) -> Result<Self, Status> {
        let parsed = if patch_type == PatchType::Apply {
            yaml::parse_with_findings(body)
        } else {
            json::parse_with_findings(body)
        };
        let parsed =
            parsed.map_err(|error| Status::bad_request(format_args!("error decoding patch: {error}")))?;
        let duplicates = parsed.findings.iter().map(ToString::to_string).collect();
        Ok(Self { duplicates, ..Self::new(patch_type, parsed.value)? })
    }

    pub fn new(patch_type: PatchType, patch: Value) -> Result<Self, Status> {
        let document = match patch_type {
            PatchType::Json => Document::Json(JsonPatch::parse(&patch)?),
            _ if patch.as_map().is_none() => {
                let found = patch.type_name();
                return Err(Status::bad_request(format_args!(
                    "error decoding patch: want an object, not {found}"
                )));
            }
            PatchType::Merge => Document::Merge(patch),
            PatchType::Strategic => Document::Strategic(patch),
            PatchType::Apply => Document::Apply(patch),
        };
        Ok(Self { document, duplicates: Vec::new() })
    }

    /// The configuration, if this is an apply.
    pub(super) fn configuration(&self) -> Option<&Value> {
        if let Document::Apply(configuration) = &self.document { Some(configuration) } else { None }
    }

    /// Gives the patched object in normal form. Only an apply may have no `live` one.
    pub(super) async fn apply(
        &self,
        request: &Request,
        live: Option<&Value>,
        ownership: &Ownership<'_>,
        options: &WriteOptions,
    ) -> Result<Value, Status> {
        let mut object = live.cloned().unwrap_or_default();
        match &self.document {
            Document::Json(operations) => operations.apply(&mut object)?,
            Document::Merge(document) => patch::merge(&mut object, document)?,
            Document::Strategic(document) => patch::strategic(&mut object, document, ownership.schema)?,
            Document::Apply(configuration) => {
                object = ownership.apply(live, configuration, options.force).await?
            }
        }

        let refuse = |why: String| match self.document {
            Document::Apply(_) => Status::bad_request(why),
            _ => Status::invalid(
                Qualified::default(),
                "",
                &[FieldError::invalid(FieldPath::new("patch"), "", why)],
            ),
        };
        if !request.has_protobuf() {
            if object.get("kind").is_none() {
                return Err(refuse("kind may not be removed".into()));
            }
            ["kind", "apiVersion"]
                .into_iter()
                .try_for_each(|field| request.check_custom_type(&object, field))?;
        } else if !matches!(self.document, Document::Strategic(_)) {
            for (field, wanted) in [("apiVersion", ownership.api_version), ("kind", ownership.kind)] {
                if object
                    .get(field)
                    .and_then(Value::as_str)
                    .is_some_and(|found| !found.is_empty() && found != wanted)
                {
                    return Err(refuse(format!("{field} must stay {wanted}")));
                }
            }
        }
        let unknown = keelson_object::normalize(&mut object, ownership.schema)
            .map_err(|error| refuse(error.to_string()))?;
        // An apply has been held to the schema already. What it still loses is pruned in silence.
        let reported = unknown.iter().filter(|_| self.configuration().is_none());
        let findings = self.duplicates.iter().cloned().chain(reported.map(ToString::to_string));
        options.validation.judge(findings, &request.warnings).map_err(refuse)?;
        request.note_sent_empty(unknown.sent_empty);
        Ok(object)
    }
}
