//! The flags for finding out who is asking.

use keelson_auth::{ReviewVersion, signing_algorithms};

use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, duration, list, path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "anonymous-auth" "",
        "Take a request without credentials as the user system:anonymous. If unset, on. AlwaysAllow turns it off.",
        |o, text| o.config.authentication.anonymous = Some(switch(text)?);
    "client-ca-file" "FILE", "The CAs whose client certificates name a user (CN) and groups (O).",
        |o, text| o.config.authentication.client_ca_files = Vec::from_iter(path(text));
    "client-crl-file" "FILE", "Revocation lists for client certificates. Connections that show a revoked one are closed.",
        |o, text| o.config.authentication.client_crl_file = path(text);
    "token-auth-file" "FILE", "Bearer tokens, as CSV lines of token,user,uid,\"group,group\".",
        |o, text| o.config.authentication.token_file = path(text);
    "enable-bootstrap-token-auth" "", "Accept the tokens that bootstrap-token-* Secrets in kube-system describe.",
        |o, text| o.config.authentication.bootstrap_tokens = switch(text)?;
    "requestheader-client-ca-file" "FILE", "The CAs of front proxies, which may name the user in headers.",
        |o, text| o.config.authentication.front_proxy.client_ca_file = path(text);
    "requestheader-allowed-names" "LIST", "The common names of front proxies. If unset, any.",
        |o, text| o.config.authentication.front_proxy.allowed_names.extend(list(text)?);
    "requestheader-username-headers" "LIST", "The headers in which a front proxy names the user.",
        |o, text| o.config.authentication.front_proxy.username_headers.extend(list(text)?);
    "requestheader-uid-headers" "LIST", "The headers in which a front proxy gives the user's UID.",
        |o, text| o.config.authentication.front_proxy.uid_headers.extend(list(text)?);
    "requestheader-group-headers" "LIST", "The headers in which a front proxy names groups.",
        |o, text| o.config.authentication.front_proxy.group_headers.extend(list(text)?);
    "requestheader-extra-headers-prefix" "LIST", "The prefixes of the headers in which a front proxy gives extra attributes.",
        |o, text| o.config.authentication.front_proxy.extra_header_prefixes.extend(list(text)?);
    "authentication-config" "FILE", "An AuthenticationConfiguration, with OIDC issuers and limits on anonymous requests.",
        |o, text| o.config.authentication.config_file = path(text);
    "authentication-token-webhook-config-file" "FILE", "A kubeconfig file for a webhook that reviews the tokens that nothing else accepts.",
        |o, text| o.config.authentication.webhook.config_file = path(text);
    "authentication-token-webhook-version" "VERSION" = "v1beta1", "The version of TokenReview that the webhook gets: v1 or v1beta1.",
        |o, text| o.config.authentication.webhook.version = choice(text, &ReviewVersion::ALL)?;
    "authentication-token-webhook-cache-ttl" "DURATION" = "2m0s", "How long the webhook's answers are remembered.",
        |o, text| o.config.authentication.webhook.cache_ttl = duration(text)?;
    "oidc-issuer-url" "URL", "The HTTPS URL of an OpenID Connect issuer whose ID tokens are accepted.",
        |o, text| o.config.authentication.oidc.issuer_url = text.into();
    "oidc-client-id" "TEXT", "The audience that an ID token must name.",
        |o, text| o.config.authentication.oidc.client_id = text.into();
    "oidc-ca-file" "FILE", "The CAs of the issuer's certificate. If unset, this machine's.",
        |o, text| o.config.authentication.oidc.ca_file = path(text);
    "oidc-username-claim" "CLAIM" = "sub", "The claim that names the user.",
        |o, text| o.config.authentication.oidc.username_claim = text.into();
    "oidc-username-prefix" "TEXT", "Goes before each username, or - for nothing. If unset, the issuer's URL and #, but nothing for the claim email.",
        |o, text| o.config.authentication.oidc.username_prefix = text.into();
    "oidc-groups-claim" "CLAIM", "The claim that names the user's groups.",
        |o, text| o.config.authentication.oidc.groups_claim = text.into();
    "oidc-groups-prefix" "TEXT", "Goes before each group.",
        |o, text| o.config.authentication.oidc.groups_prefix = text.into();
    "oidc-required-claim" "CLAIM=VALUE", "A claim that an ID token must have, with this value. It may be repeated.",
        |o, text| o.config.authentication.oidc.required_claims.extend(required_claim(text)?);
    "oidc-signing-algs" "LIST", "The algorithms that may sign an ID token, among RS, PS and ES with 256, 384 or 512. If unset, RS256.",
        |o, text| o.config.authentication.oidc.signing_algorithms.extend(algorithms(text)?);
};

fn required_claim(text: &str) -> Result<Option<(String, String)>, &'static str> {
    let pair = text.split_once('=').map(|(claim, value)| (claim.trim().into(), value.trim().into()));
    if pair.is_some() || text.is_empty() {
        Ok(pair)
    } else {
        Err("give a claim and its value, as in hd=example.org")
    }
}

fn algorithms(text: &str) -> Result<Vec<String>, String> {
    let known: Vec<_> = signing_algorithms().map(|name| (name, name)).collect();
    list(text)?.iter().map(|name| choice(name, &known).map(String::from)).collect()
}
