//! Moving custom resources between versions: by relabelling them, or through a webhook.

use std::sync::Arc;
use std::time::Duration;

use keelson_kinds::{Resource, label_and_annotation_errors};
use keelson_object::{Reason, Status, Value, json, normalize, value};
use keelson_timeline::Purpose;
use keelson_types::apiextensions::v1::WebhookConversion;

use super::Definition;
use crate::{Registry, Webhook, codec, metadata, metadata_mut, version};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 64 << 20;

/// A definition's conversion webhook.
pub(super) struct Converter {
    webhook: Webhook,
    /// The first version of `ConversionReview` that both sides know.
    review_version: Option<&'static str>,
}

impl Converter {
    pub(super) fn new(settings: WebhookConversion<'_>) -> Self {
        let known = |wanted| ["v1", "v1beta1"].into_iter().find(|known| *known == wanted);
        Self {
            webhook: Webhook::new(settings.client_config().value().unwrap_or(&Value::Null)),
            review_version: settings.conversion_review_versions().strings().find_map(known),
        }
    }
}

impl Registry {
    /// An object in another version of its resource. A custom resource may take a webhook call.
    pub async fn convert(&self, object: Value, target: &Arc<Resource>) -> Result<Value, Status> {
        let api_version = codec::type_meta_of(&object).api_version;
        if target.api_version == api_version {
            return Ok(object);
        }
        if target.custom().is_some() {
            let mut objects = [object];
            Box::pin(self.convert_all(&*self.definition(target)?, &mut objects, target)).await?;
            let [converted] = objects;
            return Ok(converted);
        }
        let versions = self.objects().catalog().versions_of(target);
        let source = versions.iter().find(|version| version.api_version == api_version);
        let source = source.ok_or_else(|| Status::internal(format_args!("no version {api_version:?}")))?;
        version::from_stored(target, version::to_stored(source, object)?)
    }

    /// The object as it is to be stored, from the version of `resource`.
    pub(crate) async fn in_storage_version(
        &self,
        resource: &Resource,
        object: Value,
    ) -> Result<Value, Status> {
        match self.definition(resource)?.storage_version() {
            Some(stored) => self.convert(object, stored).await,
            None => Ok(object),
        }
    }

    pub(crate) fn definition(&self, resource: &Resource) -> Result<Arc<Definition>, Status> {
        let definition = self.objects().catalog().definition(&resource.group, &resource.plural);
        definition.ok_or_else(|| Status::not_found(resource.qualified(), ""))
    }

    pub(super) async fn convert_all(
        &self,
        definition: &Definition,
        objects: &mut [Value],
        target: &Resource,
    ) -> Result<(), Status> {
        let is_foreign = |object: &&mut Value| codec::type_meta_of(object).api_version != target.api_version;
        let mut foreign: Vec<_> = objects.iter_mut().filter(is_foreign).collect();
        let failure = |why: String| {
            let (kind, version) = (target.qualified_kind(), &target.version);
            Status::new(
                Reason::Unknown,
                format_args!("conversion webhook for {kind} to {version} failed: {why}"),
            )
        };
        match &definition.converter {
            _ if foreign.is_empty() => {}
            Some(converter) => {
                let converted = self.review(converter, &foreign, target).await.map_err(failure)?;
                for (object, converted) in foreign.iter_mut().zip(converted) {
                    **object = accept(object, converted, target).map_err(failure)?;
                }
            }
            None => {
                for object in foreign {
                    object.ensure_map().insert("apiVersion", &target.api_version);
                    normalize(object, &target.schema).map_err(Status::internal)?;
                    target.rules.drop_stray_nulls(object);
                }
            }
        }
        Ok(())
    }

    /// What the webhook makes of `objects`, one for one.
    async fn review(
        &self,
        converter: &Converter,
        objects: &[&mut Value],
        target: &Resource,
    ) -> Result<Vec<Value>, String> {
        let version =
            converter.review_version.ok_or("it takes no version of ConversionReview that this server has")?;
        let (api_version, uid) = (format!("{}/{version}", super::GROUP), uuid::Uuid::new_v4().to_string());
        let mut sent: Vec<_> = objects.iter().map(|object| Value::clone(object)).collect();
        // Stock converts what is stored, which has none.
        sent.iter_mut().for_each(|object| metadata_mut(object).resource_version().clear());
        let review = value!({
            "apiVersion": api_version.as_str(),
            "kind": "ConversionReview",
            "request": {"uid": uid.as_str(), "desiredAPIVersion": &target.api_version, "objects": sent},
            "response": {"uid": "", "convertedObjects": Value::Null, "result": {"metadata": {}}},
        });
        let post = converter.webhook.post(self, json::to_vec(&review).into(), TIMEOUT, MAX_ANSWER_BYTES);
        let answer =
            keelson_timeline::call(Purpose::Conversion, &target.qualified().to_string(), post).await?;
        let answer = json::parse(&answer).map_err(|error| format!("its answer is not JSON: {error}"))?;

        let text =
            |path: &[&str]| answer.at(path.iter().copied()).and_then(Value::as_str).unwrap_or_default();
        if version == "v1" {
            let expected: [(&[&str], &str); 3] = [
                (&["apiVersion"], &api_version),
                (&["kind"], "ConversionReview"),
                (&["response", "uid"], &uid),
            ];
            if let Some((path, wanted)) = expected.iter().find(|(path, wanted)| text(path) != *wanted) {
                return Err(format!(
                    "its answer's {} must be {wanted:?}, not {:?}",
                    path.join("."),
                    text(path)
                ));
            }
        }
        match (text(&["response", "result", "status"]), text(&["response", "result", "message"])) {
            ("Success", _) => {}
            (status, "") => return Err(format!("response.result.status is {status:?}, not \"Success\"")),
            (_, message) => return Err(message.to_owned()),
        }
        let converted =
            answer.at(["response", "convertedObjects"]).and_then(Value::as_list).unwrap_or_default();
        if converted.len() != objects.len() {
            return Err(format!("it returned {} objects for {}", converted.len(), objects.len()));
        }
        Ok(converted.to_vec())
    }
}

/// Of the metadata, a webhook may change only labels and annotations. The rest is put back.
fn accept(original: &Value, mut converted: Value, target: &Resource) -> Result<Value, String> {
    normalize(&mut converted, &target.schema)
        .map_err(|error| format!("it returned a bad object: {error}"))?;
    target.rules.drop_stray_nulls(&mut converted);
    if codec::type_meta_of(&converted).api_version != target.api_version {
        return Err(format!("it returned an object that is not of {}", target.api_version));
    }
    for path in [&["kind"][..], &["metadata", "name"], &["metadata", "namespace"], &["metadata", "uid"]] {
        if converted.at(path.iter().copied()) != original.at(path.iter().copied()) {
            return Err(format!("it changed an object's {}", path.join(".")));
        }
    }
    let returned = converted.clone();
    converted.ensure_map().assign("metadata", original.get("metadata").cloned());
    metadata_mut(&mut converted).labels().copy_from(metadata(&returned).labels());
    metadata_mut(&mut converted).annotations().copy_from(metadata(&returned).annotations());
    if converted.get("metadata") != original.get("metadata")
        && let Some(error) = label_and_annotation_errors(&converted).first()
    {
        return Err(format!("it returned bad metadata: {error}"));
    }
    Ok(converted)
}
