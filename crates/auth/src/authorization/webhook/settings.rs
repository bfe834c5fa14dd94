//! One authorization webhook's settings.

use std::path::PathBuf;
use std::time::Duration;

use keelson_cel::Environment;
use keelson_config::Setting;
use keelson_object::Str;

use super::question::{REQUEST, request_type};
use crate::config::check_distinct;
use crate::expression::Expression;
use crate::webhook::MAX_TIMEOUT;
use crate::{AccessWebhookConfig, ReviewVersion};

const MAX_CONDITIONS: usize = 64;

pub(in crate::authorization) struct Settings {
    pub(super) name: Str,
    pub(super) kubeconfig: PathBuf,
    pub(super) version: ReviewVersion,
    pub(super) timeout: Duration,
    pub(super) authorized_ttl: Duration,
    pub(super) unauthorized_ttl: Duration,
    pub(super) denies_on_failure: bool,
    pub(super) conditions: Vec<Expression>,
}

impl Settings {
    pub(in crate::authorization) fn of_flags(flags: &AccessWebhookConfig) -> Option<Self> {
        Some(Self {
            name: "default".into(),
            kubeconfig: flags.config_file.clone()?,
            version: flags.version,
            timeout: MAX_TIMEOUT,
            authorized_ttl: flags.authorized_ttl,
            unauthorized_ttl: flags.unauthorized_ttl,
            denies_on_failure: false,
            conditions: Vec::new(),
        })
    }

    pub(in crate::authorization) fn read(name: &str, webhook: &Setting<'_>) -> Result<Self, String> {
        let [
            timeout,
            yes_ttl,
            caches_yes,
            no_ttl,
            caches_no,
            version,
            condition_version,
            policy,
            connection,
            conditions,
        ] = webhook.members([
            "timeout",
            "authorizedTTL",
            "cacheAuthorizedRequests",
            "unauthorizedTTL",
            "cacheUnauthorizedRequests",
            "subjectAccessReviewVersion",
            "matchConditionSubjectAccessReviewVersion",
            "failurePolicy",
            "connectionInfo",
            "matchConditions",
        ])?;
        let [kind, kubeconfig] = connection.members(["type", "kubeConfigFile"])?;
        kind.one_of(&[("KubeConfigFile", ())])?;
        if !kubeconfig.required()?.starts_with('/') {
            return Err(kubeconfig.error("must be an absolute path"));
        }
        let conditions = read_conditions(&conditions)?;
        if !conditions.is_empty() || !condition_version.text()?.is_empty() {
            condition_version.one_of(&[("v1", ())])?;
        }
        let defaults = AccessWebhookConfig::default();
        Ok(Self {
            name: name.into(),
            kubeconfig: kubeconfig.text()?.into(),
            version: version.one_of(&ReviewVersion::ALL)?,
            timeout: timeout
                .duration()?
                .filter(|limit| !limit.is_zero() && *limit <= MAX_TIMEOUT)
                .ok_or_else(|| timeout.error("must be more than 0s and at most 30s"))?,
            authorized_ttl: lifetime(&yes_ttl, &caches_yes, defaults.authorized_ttl)?,
            unauthorized_ttl: lifetime(&no_ttl, &caches_no, defaults.unauthorized_ttl)?,
            denies_on_failure: policy.one_of(&[("NoOpinion", false), ("Deny", true)])?,
            conditions,
        })
    }
}

/// In the file, unlike in the flags, zero stands for the default.
fn lifetime(ttl: &Setting<'_>, caches: &Setting<'_>, default: Duration) -> Result<Duration, String> {
    let ttl = ttl.duration()?.filter(|ttl| !ttl.is_zero()).unwrap_or(default);
    Ok(if caches.optional(Setting::flag)? == Some(false) { Duration::ZERO } else { ttl })
}

fn read_conditions(list: &Setting<'_>) -> Result<Vec<Expression>, String> {
    let items = list.items()?;
    if items.len() > MAX_CONDITIONS {
        return Err(list.error(format_args!("may have at most {MAX_CONDITIONS} items")));
    }
    check_distinct(items.iter().map(|item| item.member("expression")))?;
    let environment = Environment::new().variable(REQUEST, request_type());
    let compile = |item: &Setting<'_>| {
        let [expression] = item.members(["expression"])?;
        Expression::condition(&environment, &expression)
    };
    items.iter().map(compile).collect()
}
