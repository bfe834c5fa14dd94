//! Finds out who sent a request, trying each kind of credential in stock's order.

mod bearer;
mod bootstrap_token;
mod certificate;
mod file;
mod front_proxy;
pub(crate) mod headers;
mod oidc;
mod peer;
#[cfg(test)]
mod tests;
mod token_file;
mod webhook;

use std::collections::HashSet;
use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use keelson_config::{Live, Reloader};
use keelson_kinds::Gate;
use keelson_object::{Status, Str};
use keelson_registry::{Objects, UserInfo, Warnings};
use rustls_pki_types::CertificateDer;

use self::bootstrap_token::BootstrapTokens;
pub use self::certificate::requested_user;
use self::file::Anonymous;
use self::front_proxy::FrontProxy;
use self::oidc::Providers;
pub use self::oidc::signing_algorithms;
use self::peer::Standing;
pub use self::peer::{ClientTrust, Peer};
use self::token_file::TokenFile;
use self::webhook::TokenWebhook;
use crate::identity::{ANONYMOUS, UNAUTHENTICATED};
use crate::memo::{Digest, digest};
use crate::service_account::{Issuer, Verifier};
use crate::{AuthenticationConfig, ConfigError, IssuerDocuments};

pub struct Authenticator {
    front_proxy: FrontProxy,
    client_trust: Live<ClientTrust>,
    token_file: Option<Live<TokenFile>>,
    service_accounts: Verifier,
    bootstrap_tokens: Option<BootstrapTokens>,
    oidc: Option<Live<Providers>>,
    webhook: Option<Live<TokenWebhook>>,
    pub(crate) issuer: Option<Issuer>,
    /// The audiences for which a token must be meant, to be used with this server.
    pub(crate) audiences: Vec<Str>,
    anonymous: Anonymous,
    anonymous_user: Arc<UserInfo>,
}

/// Why a credential is not accepted. It never quotes a secret.
pub(crate) type Rejection = std::borrow::Cow<'static, str>;

/// The outcome of one way to authenticate. `Ok(None)` means that the request does not use that way.
type Outcome = Result<Option<Arc<UserInfo>>, Rejection>;

impl Authenticator {
    pub fn new(
        config: &AuthenticationConfig,
        objects: &Objects,
        reloader: &Reloader,
    ) -> Result<Self, ConfigError> {
        let accounts = &config.service_accounts;
        let audiences = if config.audiences.is_empty() { &accounts.issuers } else { &config.audiences };
        let audiences: Vec<Str> = audiences.iter().map(Str::from).collect();
        let (oidc, anonymous) = file::follow(config, objects, reloader)?;
        let token_file =
            config.token_file.clone().map(|path| reloader.load(move |files| TokenFile::load(files, &path)));
        let anonymous_user =
            UserInfo { name: ANONYMOUS.into(), groups: vec![UNAUTHENTICATED.into()], ..UserInfo::default() };
        Ok(Self {
            front_proxy: FrontProxy::new(&config.front_proxy)?,
            client_trust: ClientTrust::follow(
                config,
                objects.gates().is_on(Gate::AllowParsingUserUIDFromCertAuth),
                reloader,
            )?,
            token_file: token_file.transpose()?,
            issuer: Issuer::new(accounts, &audiences, objects, &mut reloader.files())?,
            service_accounts: Verifier::new(accounts, &audiences, objects, &mut reloader.files())?,
            bootstrap_tokens: config.bootstrap_tokens.then(|| BootstrapTokens::new(objects)),
            oidc,
            webhook: TokenWebhook::follow(&config.webhook, config.egress.clone(), reloader)?,
            audiences,
            anonymous,
            anonymous_user: Arc::new(anonymous_user),
        })
    }

    pub fn client_trust(&self) -> Live<ClientTrust> {
        self.client_trust.clone()
    }

    /// `None` if the issuer cannot be discovered. The URL is where this server publishes the keys.
    pub fn issuer_documents(&self, own_key_set_url: &str) -> Option<IssuerDocuments> {
        self.service_accounts.documents(own_key_set_url)
    }

    /// Verifies a connection's certificates, leaf first, once for all of its requests. The TLS layer
    /// must have checked that the leaf's key signed the handshake.
    pub fn peer(&self, chain: &[CertificateDer<'_>]) -> Peer {
        Peer::new(chain, &self.client_trust)
    }

    /// Names the sender, or fails with a 401. On success no credential or front-proxy header is left
    /// in `headers`.
    pub async fn authenticate(
        &self,
        peer: &Peer,
        path: &str,
        headers: &mut HeaderMap,
        warnings: &Warnings,
    ) -> Result<Arc<UserInfo>, Status> {
        let mut rejection = None;
        let mut settle = |outcome: Outcome| {
            outcome.unwrap_or_else(|why| {
                rejection = Some(why);
                None
            })
        };
        let by_certificate = |standing: &Standing| {
            settle(self.by_front_proxy(standing, headers)).or_else(|| settle(Self::by_certificate(standing)))
        };
        let mut user = peer.read(by_certificate).flatten();
        if user.is_none() {
            user = settle(self.by_token(bearer::from_authorization(headers), warnings).await);
        }
        // Taken even if it is not needed, or a WebSocket's handshake would echo it.
        let offered = bearer::take_from_subprotocols(headers);
        if user.is_none() {
            user = settle(match offered {
                Ok(token) => self.by_token(token.as_deref(), warnings).await,
                Err(why) => Err(why),
            });
        }
        headers.remove(AUTHORIZATION);
        self.front_proxy.strip(headers);
        match (user, rejection) {
            (Some(user), _) => Ok(user),
            (None, None) => self.anonymous_at(path).cloned().ok_or_else(Status::unauthorized),
            (None, Some(why)) => {
                tracing::info!(reason = ?why, "a request's credentials were refused");
                Err(Status::unauthorized())
            }
        }
    }

    pub(crate) fn anonymous_at(&self, path: &str) -> Option<&Arc<UserInfo>> {
        self.anonymous.is_allowed_at(path).then_some(&self.anonymous_user)
    }

    fn by_front_proxy(&self, peer: &Standing, headers: &HeaderMap) -> Outcome {
        let Some(proxy) = &peer.front_proxy else { return Ok(None) };
        proxy.as_ref().map_err(Clone::clone)?.current()?;
        Ok(self.front_proxy.user(headers))
    }

    fn by_certificate(peer: &Standing) -> Outcome {
        let Some(client) = &peer.client else { return Ok(None) };
        client.as_ref().map_err(Clone::clone)?.current().cloned()
    }

    async fn by_token(&self, token: Option<&[u8]>, warnings: &Warnings) -> Outcome {
        let Some(token) = token else { return Ok(None) };
        self.check_token(token, &self.audiences, warnings, |user, _| Some(user.clone())).await
    }

    /// Checks a token that must be meant for one of the `wanted` audiences, and shows `accept` its
    /// user and all its audiences. One that is refused here may still be known to the webhook.
    pub(crate) async fn check_token<T>(
        &self,
        token: &[u8],
        wanted: &[Str],
        warnings: &Warnings,
        accept: impl FnOnce(&Arc<UserInfo>, &[Str]) -> T,
    ) -> Result<T, Rejection> {
        let digest = digest(token);
        let meant_for = |audiences: &[Str]| wanted.is_empty() || overlap(audiences, wanted);
        let mut rejection = None;
        // These name no audience, so they are good for this server's.
        let is_for_here = meant_for(&self.audiences);
        if is_for_here {
            match self.known_user(token, &digest) {
                Ok(Some(user)) => return Ok(accept(&user, &self.audiences)),
                other => rejection = other.err(),
            }
        }
        match self.service_accounts.verify(token, &digest, warnings).await {
            Ok(Some(account)) if meant_for(&account.audiences) => {
                return Ok(accept(&account.user, &account.audiences));
            }
            Ok(Some(account)) => {
                let audiences = &account.audiences;
                let why =
                    format!("token audiences {audiences:?} is invalid for the target audiences {wanted:?}");
                rejection = Some(why.into());
            }
            other => rejection = other.err().or(rejection),
        }
        // Boxed, or every request would carry room for a call to another server.
        if let Some(providers) = self.oidc.as_ref().filter(|_| is_for_here).map(Live::current) {
            match Box::pin(providers.user(token, &digest)).await {
                Ok(Some(user)) => return Ok(accept(&user, &self.audiences)),
                other => rejection = other.err().or(rejection),
            }
        }
        if let Some(webhook) = self.webhook.as_ref().map(Live::current) {
            match Box::pin(webhook.holder(token, &digest, wanted)).await {
                Ok(Some(holder)) => {
                    let audiences =
                        if holder.audiences.is_empty() { &self.audiences } else { &holder.audiences };
                    if meant_for(audiences) {
                        return Ok(accept(&holder.user, audiences));
                    }
                }
                other => rejection = rejection.or(other.err()),
            }
        }
        Err(rejection.unwrap_or("invalid bearer token".into()))
    }

    /// What can be told without parsing a JWT or asking anyone.
    fn known_user(&self, token: &[u8], digest: &Digest) -> Outcome {
        let listed = self.token_file.as_ref().and_then(|file| file.get().user(digest).cloned());
        match (listed.or_else(|| self.oidc.as_ref()?.get().remembered(digest)), &self.bootstrap_tokens) {
            (None, Some(tokens)) => tokens.user(token),
            (user, _) => Ok(user),
        }
    }
}

/// Both lists can be long in a TokenReview, but one is short in any other request.
fn overlap(a: &[Str], b: &[Str]) -> bool {
    if a.len().min(b.len()) <= 8 {
        return a.iter().any(|item| b.contains(item));
    }
    !a.iter().collect::<HashSet<_>>().is_disjoint(&b.iter().collect())
}
