//! One call of a webhook: the AdmissionReview that is sent, and the checks on the one that comes back.

use keelson_object::{Cause, Details, Status, Value, json, names};
use keelson_registry::{Attempt, Objects};
use keelson_timeline::Purpose;
use keelson_types::admission::v1::{ADMISSION_REVIEW, AdmissionResponse, AdmissionReview};
use keelson_types::meta::v1 as meta;
use keelson_types::view::View;
use uuid::Uuid;

use super::Hook;
use crate::dynamic::subject::Subject;
use crate::plugin::Phase;

/// Room for a patch, in base64, that is as large as the largest request, and for that request echoed.
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    V1,
    V1Beta1,
}

pub(super) enum Fault {
    /// The webhook gave no verdict, so its failure policy decides.
    Call(String),
    Refusal(Status),
}

impl Version {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "v1" => Some(Self::V1),
            "v1beta1" => Some(Self::V1Beta1),
            _ => None,
        }
    }

    fn api_version(self) -> &'static str {
        match self {
            Self::V1 => "admission.k8s.io/v1",
            Self::V1Beta1 => "admission.k8s.io/v1beta1",
        }
    }
}

impl Hook {
    /// Gives the patch of a webhook that allows the request. It is empty if there is none.
    pub(super) async fn review(
        &self,
        objects: &Objects,
        subject: &Subject<'_>,
        phase: Phase,
    ) -> Result<Vec<u8>, Fault> {
        if subject.attempt.dry_run && !self.takes_dry_runs {
            let why = format!("admission webhook {:?} does not support dry run", self.name);
            return Err(Fault::Refusal(Status::bad_request(why)));
        }
        let purpose = if phase == Phase::Validating { Purpose::Validation } else { Purpose::Mutation };
        let exchange = self.exchange(objects, subject, phase);
        let answer = keelson_timeline::call(purpose, &self.name, exchange).await.map_err(Fault::Call)?;
        let response = AdmissionReview::new(&answer).response();
        self.pass_on_remarks(subject.attempt, response);
        if !response.allowed().get() {
            return Err(Fault::Refusal(self.denial(response.status())));
        }
        Ok(response.patch().decode())
    }

    async fn exchange(
        &self,
        objects: &Objects,
        subject: &Subject<'_>,
        phase: Phase,
    ) -> Result<Value, String> {
        let version = self.review_version.ok_or("it takes neither v1 nor v1beta1 of AdmissionReview")?;
        let registry = objects.registry().map_err(|status| status.message.clone())?;
        let (uid, api_version) = (Uuid::new_v4().to_string(), version.api_version());
        let head =
            format!(r#"{{"kind":"AdmissionReview","apiVersion":"{api_version}","request":{{"uid":"{uid}","#);
        let members = subject.encoded().get(1..).unwrap_or_default();
        let body = [head.as_bytes(), members, b"}\n"].concat();

        let answer = self.server.post(&registry, body.into(), self.timeout, MAX_ANSWER_BYTES).await?;
        let answer = json::decode(&answer, &ADMISSION_REVIEW)
            .map_err(|error| format!("the answer is not an AdmissionReview: {:?}", error.to_string()))?;
        check(&answer.value, version, &uid, phase)
            .map_err(|why| format!("received invalid webhook response: {why}"))?;
        Ok(answer.value)
    }

    fn pass_on_remarks(&self, attempt: &Attempt<'_>, response: AdmissionResponse<'_>) {
        let request = attempt.request;
        response.warnings().strings().for_each(|warning| request.warnings.add(warning));
        if request.audit.are_kept() {
            for (key, text) in response.audit_annotations().strings() {
                let key = format!("{}/{key}", self.name);
                match names::qualified_name(&key) {
                    Ok(()) => request.audit.add(key, text),
                    Err(_) => tracing::warn!(
                        "the audit annotation {key:?} is dropped: its key is not a qualified name"
                    ),
                }
            }
        }
    }

    fn denial(&self, status: meta::Status<'_>) -> Status {
        let denied = format!("admission webhook {:?} denied the request", self.name);
        let message = match status.message().non_empty().or(status.reason().non_empty()) {
            Some(why) => format!("{denied}: {why}"),
            None => format!("{denied} without explanation"),
        };
        let code = u16::try_from(status.code().get()).ok().filter(|code| (400..1000).contains(code));
        Status::relayed(
            code.unwrap_or(400),
            status.reason().get(),
            message,
            status.details().if_set().map(details),
        )
    }
}

/// v1beta1 asks only that there be a response.
fn check(answer: &Value, version: Version, uid: &str, phase: Phase) -> Result<(), &'static str> {
    let response = AdmissionReview::new(answer).response().if_set().ok_or("webhook response was absent")?;
    let text = |field| answer.get(field).and_then(Value::as_str).unwrap_or_default();
    match (!response.patch().is_empty(), response.patch_type().option()) {
        _ if version == Version::V1Beta1 => Ok(()),
        _ if response.uid() != uid => Err("response.uid is not that of the request"),
        _ if (text("apiVersion"), text("kind")) != (version.api_version(), "AdmissionReview") => {
            Err("apiVersion and kind must be admission.k8s.io/v1 and AdmissionReview")
        }
        (false, None) => Ok(()),
        _ if phase == Phase::Validating => {
            Err("a validating webhook may not return response.patch or response.patchType")
        }
        (true, Some("JSONPatch")) => Ok(()),
        (true, _) => Err("response.patchType must be JSONPatch"),
        (false, Some(_)) => Err("response.patchType is given without response.patch"),
    }
}

fn details(given: meta::StatusDetails<'_>) -> Details {
    let cause = |cause: meta::StatusCause<'_>| Cause {
        reason: cause.reason().get().into(),
        message: cause.message().get().into(),
        field: cause.field().get().into(),
    };
    Details {
        name: given.name().get().into(),
        group: given.group().get().into(),
        kind: given.kind().get().into(),
        uid: given.uid().get().into(),
        causes: given.causes().iter().map(cause).collect(),
        retry_after_seconds: given.retry_after_seconds().get().try_into().unwrap_or_default(),
    }
}
