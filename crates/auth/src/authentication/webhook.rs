//! Asks a webhook whose token this is.

use std::sync::Arc;
use std::time::Duration;

use keelson_config::{ConfigError, Files, Live, Reloader};
use keelson_object::{Map, Str, Value, json, value};
use keelson_registry::UserInfo;
use keelson_timeline::Purpose;

use super::Rejection;
use crate::TokenWebhookConfig;
use crate::identity::authenticated;
use crate::memo::{Digest, Memo, digest};
use crate::webhook::{MAX_TIMEOUT, Reviewer, is_true, omit_empty, text};

const FLAG: &str = "authentication-token-webhook-config-file";

pub(super) struct TokenWebhook {
    reviewer: Reviewer,
    lifetime: Duration,
    answers: Memo<Verdict>,
}

type Verdict = Result<Option<Arc<Holder>>, Rejection>;

pub(super) struct Holder {
    pub(super) user: Arc<UserInfo>,
    /// If empty, those of this server.
    pub(super) audiences: Vec<Str>,
}

impl TokenWebhook {
    pub(super) fn follow(
        config: &TokenWebhookConfig,
        egress: keelson_client::Egress,
        reloader: &Reloader,
    ) -> Result<Option<Live<Self>>, ConfigError> {
        let TokenWebhookConfig { config_file: Some(path), version, cache_ttl } = config.clone() else {
            return Ok(None);
        };
        let load = move |files: &mut Files| {
            let reviewer = Reviewer::load(files, FLAG, &path, version, MAX_TIMEOUT, &egress)?;
            Ok(Self { reviewer, lifetime: cache_ttl, answers: Memo::default() })
        };
        reloader.load(load).map(Some)
    }

    /// `Ok(None)` if the webhook does not know the token. That is remembered too, but an error is not.
    pub(super) async fn holder(&self, token: &[u8], token_digest: &Digest, wanted: &[Str]) -> Verdict {
        let Some(token) = str::from_utf8(token).ok().filter(|token| !token.is_empty()) else {
            return Ok(None);
        };
        let audiences: Value = wanted.iter().collect();
        let key = digest(&[&token_digest[..], &json::to_vec(&audiences)].concat());
        let ask = async {
            let verdict = self.ask(value!({"token": token, "audiences": audiences})).await;
            let lifetime = if verdict.is_ok() { self.lifetime } else { Duration::ZERO };
            // The reason is logged, and a webhook may quote what it was sent.
            (verdict.map_err(|why| why.replace(token, "[token]").into()), lifetime)
        };
        self.answers.get_or(key, ask).await
    }

    async fn ask(&self, mut spec: Value) -> Result<Option<Arc<Holder>>, String> {
        omit_empty(&mut spec);
        let blank = value!({"user": Map::default()});
        let review = self.reviewer.review("authentication.k8s.io", "TokenReview", spec, blank);
        let status = keelson_timeline::call(Purpose::Authentication, "webhook", review).await?;
        if !is_true(&status, "authenticated") {
            let error = text(&status, "error");
            return if error.is_empty() { Ok(None) } else { Err(error.into()) };
        }
        let user = status.get("user").unwrap_or(&Value::Null);
        let extra = user.get("extra").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let extra = extra.map(|(key, values)| Ok((key.clone(), texts(Some(values))?)));
        let user = UserInfo {
            name: text(user, "username"),
            uid: text(user, "uid"),
            groups: texts(user.get("groups"))?,
            extra: extra.collect::<Result<_, String>>()?,
        };
        let audiences = texts(status.get("audiences"))?;
        Ok(Some(Arc::new(Holder { user: Arc::new(authenticated(user)), audiences })))
    }
}

fn texts(list: Option<&Value>) -> Result<Vec<Str>, String> {
    let Some(list) = list.filter(|list| !list.is_null()) else { return Ok(Vec::new()) };
    let texts =
        list.as_list().and_then(|items| items.iter().map(|item| item.as_str().map(Str::from)).collect());
    texts.ok_or_else(|| "the TokenReview webhook's answer has something else for a list of strings".into())
}
