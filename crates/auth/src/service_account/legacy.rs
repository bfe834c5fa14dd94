//! Tracks the tokens that are kept in Secrets, so that the controller manager can retire unused ones.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use keelson_object::{Status, value};
use keelson_registry::{Objects, Patch, PatchType, Stored, Warnings, WriteOptions};
use keelson_types::core::v1::ServiceAccount;
use keelson_types::view::View;

use crate::authentication::Rejection;

const LAST_USED: &str = "kubernetes.io/legacy-token-last-used";
const INVALID_SINCE: &str = "kubernetes.io/legacy-token-invalid-since";

/// The use of a retired token is recorded too, which keeps its Secret from being deleted.
pub(super) async fn track_use(
    objects: &Objects,
    account: &Stored,
    secret: &Stored,
    warnings: &Warnings,
) -> Result<(), Rejection> {
    let today = Offset::UTC.to_datetime(Timestamp::now()).date();
    // Another server's clock may already be in the next day.
    let is_current = |day: Date| day == today || today.tomorrow().is_ok_and(|tomorrow| day == tomorrow);
    if !secret.label(LAST_USED).and_then(|day| day.parse().ok()).is_some_and(is_current)
        && let Err(status) = mark_used(objects, secret, today).await
    {
        tracing::warn!(reason = ?status.message, "cannot label the Secret {}/{} as used", secret.namespace(), secret.name());
    }

    if secret.label(INVALID_SINCE).is_some_and(|day| !day.is_empty()) {
        let (namespace, name) = (secret.namespace(), secret.name());
        return Err(format!(
            "the token in Secret {namespace}/{name} has been marked invalid; use a TokenRequest, or remove the \
             label {INVALID_SINCE}"
        )
        .into());
    }
    if ServiceAccount::new(&account.to_value()).secrets().iter().any(|listed| listed.name() == secret.name())
    {
        warnings.add(
            "Use tokens from the TokenRequest API or manually created secret-based tokens instead of \
             auto-generated secret-based tokens.",
        );
    }
    Ok(())
}

async fn mark_used(objects: &Objects, secret: &Stored, day: Date) -> Result<(), Status> {
    let mut metadata = value!({"uid": secret.metadata().get("uid").cloned().unwrap_or_default()});
    metadata.ensure_map().entry("labels").ensure_map().insert(LAST_USED, day.to_string());
    let patch = Patch::new(PatchType::Merge, value!({"metadata": metadata}))?;
    objects.registry()?.patch(&secret.request(), patch, &WriteOptions::default()).await.map(drop)
}
