//! Finds out who sent a request, trying each kind of credential in stock's order.

mod bearer;
mod bootstrap_token;
mod certificate;
mod front_proxy;
pub(crate) mod headers;
#[cfg(test)]
mod tests;
mod token_file;

use std::collections::HashSet;
use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use jiff::Timestamp;
use keelson_object::{Status, Str};
use keelson_registry::{Objects, UserInfo, Warnings};
use rustls_pki_types::CertificateDer;

use self::bootstrap_token::BootstrapTokens;
pub use self::certificate::requested_user;
use self::certificate::{Authorities, Verified};
use self::front_proxy::FrontProxy;
use self::token_file::TokenFile;
use crate::identity::{ANONYMOUS, UNAUTHENTICATED};
use crate::service_account::{Issuer, Verifier};
use crate::{AuthenticationConfig, ConfigError, IssuerDocuments};

pub struct Authenticator {
    front_proxy: FrontProxy,
    client_authorities: Option<Authorities>,
    token_file: TokenFile,
    service_accounts: Verifier,
    bootstrap_tokens: Option<BootstrapTokens>,
    pub(crate) issuer: Option<Issuer>,
    /// The audiences for which a token must be meant, to be used with this server.
    pub(crate) audiences: Vec<Str>,
    pub(crate) anonymous: Option<Arc<UserInfo>>,
}

/// What a connection's client certificate proves. The default is a connection without one.
#[derive(Clone, Default)]
pub struct Peer {
    front_proxy: Option<Result<Verified<()>, Rejection>>,
    client: Option<Result<Verified<Option<Arc<UserInfo>>>, Rejection>>,
}

/// Why a credential is not accepted. It never quotes a secret.
pub(crate) type Rejection = std::borrow::Cow<'static, str>;

/// The outcome of one way to authenticate. `Ok(None)` means that the request does not use that way.
type Outcome = Result<Option<Arc<UserInfo>>, Rejection>;

/// A token's SHA-256. Tokens are found by it, so the time that a lookup takes tells nothing of them.
pub(crate) type TokenDigest = [u8; 32];

impl Authenticator {
    pub fn new(config: &AuthenticationConfig, objects: &Objects) -> Result<Self, ConfigError> {
        let accounts = &config.service_accounts;
        let audiences = if config.audiences.is_empty() { &accounts.issuers } else { &config.audiences };
        let audiences: Vec<Str> = audiences.iter().map(Str::from).collect();
        let client_ca_file = config.client_ca_file.as_deref();
        let anonymous =
            UserInfo { name: ANONYMOUS.into(), groups: vec![UNAUTHENTICATED.into()], ..UserInfo::default() };
        Ok(Self {
            front_proxy: FrontProxy::new(&config.front_proxy)?,
            client_authorities: client_ca_file
                .map(|path| Authorities::load("client-ca-file", path))
                .transpose()?,
            token_file: config.token_file.as_deref().map(TokenFile::load).transpose()?.unwrap_or_default(),
            issuer: Issuer::new(accounts, &audiences, objects)?,
            service_accounts: Verifier::new(accounts, &audiences, objects)?,
            bootstrap_tokens: config.bootstrap_tokens.then(|| BootstrapTokens::new(objects)),
            audiences,
            anonymous: config.anonymous.then(|| Arc::new(anonymous)),
        })
    }

    /// The DER subjects of the trusted CAs, for the TLS handshake. If there is none, no client
    /// certificate should be asked for.
    pub fn certificate_authorities(&self) -> Vec<Vec<u8>> {
        let all = self.client_authorities.iter().chain(self.front_proxy.authorities());
        all.flat_map(Authorities::subjects).collect()
    }

    /// `None` if the issuer cannot be discovered. The URL is where this server publishes the keys.
    pub fn issuer_documents(&self, own_key_set_url: &str) -> Option<IssuerDocuments> {
        self.service_accounts.documents(own_key_set_url)
    }

    /// Verifies a connection's certificates, leaf first, once for all of its requests. The TLS layer
    /// must have checked that the leaf's key signed the handshake.
    pub fn peer(&self, chain: &[CertificateDer<'_>]) -> Peer {
        if chain.is_empty() {
            return Peer::default();
        }
        let now = Timestamp::now().as_second();
        Peer {
            front_proxy: self.front_proxy.verify(chain, now),
            client: self
                .client_authorities
                .as_ref()
                .map(|trusted| trusted.verify(chain, now, certificate::user)),
        }
    }

    /// Names the sender, or fails with a 401. On success no credential or front-proxy header is left
    /// in `headers`.
    pub async fn authenticate(
        &self,
        peer: &Peer,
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
        let mut user =
            settle(self.by_front_proxy(peer, headers)).or_else(|| settle(Self::by_certificate(peer)));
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
            (None, None) => self.anonymous.clone().ok_or_else(Status::unauthorized),
            (None, Some(why)) => {
                tracing::info!(reason = ?why, "a request's credentials were refused");
                Err(Status::unauthorized())
            }
        }
    }

    fn by_front_proxy(&self, peer: &Peer, headers: &HeaderMap) -> Outcome {
        let Some(proxy) = &peer.front_proxy else { return Ok(None) };
        proxy.as_ref().map_err(Clone::clone)?.current()?;
        Ok(self.front_proxy.user(headers))
    }

    fn by_certificate(peer: &Peer) -> Outcome {
        let Some(client) = &peer.client else { return Ok(None) };
        client.as_ref().map_err(Clone::clone)?.current().cloned()
    }

    async fn by_token(&self, token: Option<&[u8]>, warnings: &Warnings) -> Outcome {
        let Some(token) = token else { return Ok(None) };
        self.check_token(token, &self.audiences, warnings, |user, _| Some(user.clone())).await
    }

    /// Checks a token that must be meant for one of the `wanted` audiences, and shows `accept` its
    /// user and all its audiences.
    pub(crate) async fn check_token<T>(
        &self,
        token: &[u8],
        wanted: &[Str],
        warnings: &Warnings,
        accept: impl FnOnce(&Arc<UserInfo>, &[Str]) -> T,
    ) -> Result<T, Rejection> {
        let digest = token_digest(token);
        let meant_for = |audiences: &[Str]| wanted.is_empty() || overlap(audiences, wanted);
        if let Some(user) = self.token_file.user(&digest).filter(|_| meant_for(&self.audiences)) {
            return Ok(accept(user, &self.audiences));
        }
        if let Some(tokens) = self.bootstrap_tokens.as_ref().filter(|_| meant_for(&self.audiences))
            && let Some(user) = tokens.user(token)?
        {
            return Ok(accept(&user, &self.audiences));
        }
        let account =
            self.service_accounts.verify(token, &digest, warnings).await?.ok_or("invalid bearer token")?;
        if !meant_for(&account.audiences) {
            let audiences = &account.audiences;
            return Err(format!(
                "token audiences {audiences:?} is invalid for the target audiences {wanted:?}"
            )
            .into());
        }
        Ok(accept(&account.user, &account.audiences))
    }
}

/// Both lists can be long in a TokenReview, but one is short in any other request.
fn overlap(a: &[Str], b: &[Str]) -> bool {
    if a.len().min(b.len()) <= 8 {
        return a.iter().any(|item| b.contains(item));
    }
    !a.iter().collect::<HashSet<_>>().is_disjoint(&b.iter().collect())
}

pub(crate) fn token_digest(token: &[u8]) -> TokenDigest {
    let mut digest = TokenDigest::default();
    digest.copy_from_slice(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, token).as_ref());
    digest
}
