//! How a definition's versions are converted into each other.

use keelson_object::{FieldPath, value};
use keelson_types::apiextensions::v1::{
    CustomResourceDefinition as Definition, CustomResourceDefinitionSpec as Spec,
    CustomResourceDefinitionSpecMut as SpecMut,
};
use keelson_types::view::{Binary, ListOf, Text, View};
use x509_parser::pem::Pem;

use crate::validation::url::validate_client;
use crate::validation::{Errors, Place, Seen, dns1035_label, must};

const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

pub(super) fn default(spec: &mut SpecMut) {
    spec.conversion().or_default(value!({"strategy": "None"}));
    let conversion = spec.conversion().ensure();
    let Some(webhook) = conversion.webhook().get() else { return };
    if let Some(service) = webhook.client_config().get().and_then(|client| client.service().get()) {
        service.port().or_default(443);
    }
    if !webhook.client_config().is_set() && !webhook.conversion_review_versions().is_set() {
        conversion.webhook().clear();
    }
}

/// Errors name the fields as `v1beta1` had them.
pub(super) fn validate(spec: Spec<'_>, old: Option<Definition<'_>>, errors: &mut Errors) {
    let (strategy, webhook) = (spec.conversion().strategy(), spec.conversion().webhook());
    errors.require_one_of(strategy, &["None", "Webhook"]);
    if spec.preserve_unknown_fields().get() && strategy != "None" {
        errors.invalid(strategy, "must be None if spec.preserveUnknownFields is true");
    }
    let paths = ["webhookClientConfig", "conversionReviewVersions"]
        .map(|name| FieldPath::new("spec.conversion").child(name));
    let [client, versions] = &paths;
    let client = webhook.client_config().reported_at(client);
    let versions = webhook.conversion_review_versions().reported_at(versions);
    if strategy != "Webhook" {
        let rule = "should not be set when strategy is not set to Webhook";
        errors.unset(client, rule);
        if !versions.is_empty() {
            errors.forbidden(versions, rule);
        }
        return;
    }

    if errors.set(client) {
        validate_client(client.cast(), errors);
    }
    // An operator may install its definition with a placeholder, and fill in the bundle later.
    let old_webhook = old.map_or_else(View::unset, |old| old.spec().conversion().webhook());
    let guards_bundle =
        old.is_some_and(super::is_established) && is_usable(old_webhook.client_config().ca_bundle());
    if guards_bundle && !is_usable(client.ca_bundle()) {
        errors.invalid(client.ca_bundle().redacted(), "must hold a PEM certificate");
    }
    if errors.present(versions) {
        let mut seen = Seen::default();
        for version in versions.iter() {
            errors
                .check(version, |name| must(seen.insert(name), "duplicate version").and(dns1035_label(name)));
        }
        if has_only_unknown(versions) && !has_only_unknown(old_webhook.conversion_review_versions()) {
            errors.invalid(versions, "must include at least one of v1, v1beta1");
        }
    }
}

fn has_only_unknown<'a>(versions: ListOf<'a, Text<'a>>) -> bool {
    !versions.is_empty() && !REVIEW_VERSIONS.iter().any(|known| versions.contains(known))
}

fn is_usable(bundle: Binary<'_>) -> bool {
    let is_certificate = |block: Pem| block.label == "CERTIFICATE" && block.parse_x509().is_ok();
    bundle.is_empty() || Pem::iter_from_buffer(&bundle.decode()).map_while(Result::ok).any(is_certificate)
}
